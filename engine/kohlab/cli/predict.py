import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from kohlab.cli.options import RunArgument, SimulatorProblem
from kohlab.cli.terminal import say, show_csv, warn_about

if TYPE_CHECKING:
    from kohlab.run import Run


def command(
    folder: RunArgument,
    table: Annotated[Path, Argument(metavar="TABLE", help="A column for each input.")],
    observable: Annotated[str | None, Option(metavar="NAME", help="What to predict.")] = None,
    part: Annotated[
        Literal["process", "simulator", "discrepancy"],
        Option(help="The process is the simulator plus the discrepancy."),
    ] = "process",
    draws: Annotated[
        int | None, Option(metavar="N", help="Give N joint draws, which keep the correlations.")
    ] = None,
    scatter: Annotated[
        bool, Option("--scatter", help="Add the fitted scatter of single points to the draws.")
    ] = False,
    problem: SimulatorProblem = None,
) -> None:
    """Predict at the inputs in a table, as CSV on standard output."""
    from kohlab.analysis.joint_draws import predict_draws
    from kohlab.analysis.new_inputs import WARNING, warnings_in
    from kohlab.errors import InputError
    from kohlab.publish.predicted import for_a_file
    from kohlab.run import Run

    if scatter and draws is None:
        raise InputError("--scatter goes with --draws. Without draws, value_q05 to q95 has it.")
    run = Run(folder)
    with redirect_stdout(sys.stderr):  # a simulator may print
        name = observable or _likeliest(run, table)
        if draws is None:
            predicted = for_a_file(run.predict(table, name, part=part, problem=problem), run, name)
        else:
            predicted = predict_draws(
                run, table, name, draws=draws, scatter=scatter, part=part, problem=problem
            )
    warn_about(run)
    for warning in warnings_in(predicted):
        say(warning)
    # A downstream code takes every column after the inputs for a draw.
    show_csv(predicted if draws is None else predicted.drop(columns=WARNING, errors="ignore"))


def _likeliest(run: Run, path: Path) -> str:
    """The only observable whose inputs the table has. Failing that, say which was taken."""
    from kohlab.phrases import listed
    from kohlab.tables import read_table

    observables, table = run.problem.observables, read_table(path)
    suited = [
        name
        for name, observable in observables.items()
        if all(table.candidates(column, observable.inputs) for column in observable.inputs)
    ]
    names = suited or list(observables)
    if len(names) > 1:
        # A table that also holds one observable's output is most likely about that one.
        names.sort(key=lambda name: not table.candidates(observables[name].output))
        say(f"Predicting {names[0]}. Use --observable for {listed(names[1:])}.")
    return names[0]
