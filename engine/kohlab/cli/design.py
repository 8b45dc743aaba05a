import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kohlab.cli.options import SimulatorProblem, given, setting
from kohlab.cli.terminal import show_csv, warn_about
from kohlab.errors import InputError
from kohlab.runs import files


def command(
    source: Annotated[
        str, Argument(metavar="PROBLEM|RUN", help="A problem file, an example's name, or a run.")
    ],
    points: Annotated[int, Option(metavar="N", help="How many design points.")],
    seed: Annotated[int | None, setting("N", "Another seed gives another hypercube.")] = None,
    problem: SimulatorProblem = None,
) -> None:
    """Choose where to run the simulator, as CSV on standard output.

    For a problem, a Latin hypercube from the priors. For a run, the next points: those where the
    emulator's error matters most to the posterior.
    """
    from kohlab.planning import first_design, next_design
    from kohlab.problem.file import as_problem
    from kohlab.run import Run

    if not (Path(source) / files.INFO).is_file():
        show_csv(first_design(as_problem(source, **given(seed=seed)), points))
        return
    if seed is not None:
        raise InputError("--seed is for a problem. A run's proposals use the run's own seed.")
    run = Run(source)
    with redirect_stdout(sys.stderr):  # a simulator may print
        table = next_design(run, points, problem=problem)
    warn_about(run)
    show_csv(table)
