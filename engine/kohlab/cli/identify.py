import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Option

from kohlab.cli.options import RunArgument, SimulatorProblem
from kohlab.cli.terminal import say, show_csv, warn_about


def command(
    folder: RunArgument,
    levels: Annotated[
        bool, Option("--levels", help="Give the KO objective of each level against φ instead.")
    ] = False,
    problem: SimulatorProblem = None,
) -> None:
    """Set the KO estimate at each φ beside the L2 projection and the posterior, as CSV."""
    from kohlab.analysis.identifiability import identifiability
    from kohlab.errors import InputError
    from kohlab.run import Run

    run = Run(folder)
    if levels and not any(parameter.levels for parameter in run.problem.parameters.values()):
        raise InputError("--levels needs a parameter with levels, and this run has none.")
    with redirect_stdout(sys.stderr):  # a simulator may print
        found = identifiability(run, problem=problem)
    warn_about(run)
    say(found.sentence)
    show_csv(found.ranking if levels and found.ranking is not None else found.side_by_side())
