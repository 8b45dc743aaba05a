import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Argument, Option

from kohlab.cli.options import RunArgument, SimulatorProblem
from kohlab.cli.terminal import show_csv, warn_about


def command(
    folder: RunArgument,
    first: Annotated[str, Argument(metavar="FIRST", help="A free parameter.")],
    second: Annotated[str, Argument(metavar="SECOND", help="Another.")],
    valleys: Annotated[
        bool, Option("--valleys", help="Let the grid follow a narrow valley, not step over it.")
    ] = False,
    problem: SimulatorProblem = None,
) -> None:
    """Give Δχ² over two parameters, with the others profiled, as CSV on standard output."""
    from kohlab.analysis.surface import chi2_surface
    from kohlab.run import Run

    run = Run(folder)
    with redirect_stdout(sys.stderr):  # a simulator may print
        surface = chi2_surface(run, first, second, valleys=valleys, problem=problem)
    warn_about(run)
    show_csv(surface)
