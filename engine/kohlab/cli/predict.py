import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from kohlab.cli.options import RunArgument, SimulatorProblem
from kohlab.cli.terminal import say, show_csv, warn_about

if TYPE_CHECKING:
    from kohlab.runs.run import Run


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
    problem: SimulatorProblem = None,
) -> None:
    """Predict at the inputs in a table, as CSV on standard output."""
    from kohlab.runs.run import Run

    run = Run(folder)
    with redirect_stdout(sys.stderr):  # a simulator may print
        name = observable or _likeliest(run, table)
        if draws is None:
            predicted = run.predict(table, name, part=part, problem=problem)
        else:
            predicted = run.predict_draws(table, name, draws=draws, part=part, problem=problem)
    warn_about(run)
    show_csv(predicted)


def _likeliest(run: "Run", path: Path) -> str:
    """The only observable whose inputs the table has. Failing that, say which was taken."""
    from kohlab.problem.wording import listed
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
