import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from kohlab.cli.options import SimulatorProblem
from kohlab.cli.terminal import say, show_csv, warn_about


def command(
    folders: Annotated[list[Path], Argument(metavar="RUN...", help="Runs of the same data.")],
    table: Annotated[Path, Argument(metavar="TABLE", help="A column for each input.")],
    observable: Annotated[str | None, Option(metavar="NAME", help="What to predict.")] = None,
    by: Annotated[Literal["stacking", "evidence"], Option(help="The weights.")] = "stacking",
    problem: SimulatorProblem = None,
) -> None:
    """Predict with several runs together, as CSV on standard output."""
    from kohlab.analysis.averaging import average
    from kohlab.analysis.new_inputs import warnings_in
    from kohlab.run import Run

    runs = [Run(folder) for folder in folders]
    with redirect_stdout(sys.stderr):  # a simulator may print
        found = average(runs, table, observable, by=by, problem=problem)
    for run in runs:
        warn_about(run)
    for name, weight in found.weights.items():
        say(f"{name} has the weight {weight:.3f}.")
    for warning in warnings_in(found.predictions):
        say(warning)
    show_csv(found.predictions)
