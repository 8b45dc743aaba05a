import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kohlab.cli.export import Overwrite, check_target
from kohlab.cli.options import SimulatorProblem
from kohlab.cli.terminal import say


def command(
    folders: Annotated[list[Path], Argument(metavar="RUN...", help="One run, or several.")],
    out: Annotated[Path, Option(metavar="FILE.html", help="The report.")],
    problem: SimulatorProblem = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one HTML file that works offline: results, figures, data, model and priors."""
    check_target(out, overwrite)
    from kohlab.figures.catalogue import as_runs
    from kohlab.figures.view import View
    from kohlab.publish.reporting import report

    with redirect_stdout(sys.stderr):  # a simulator may print
        report(folders, out, problem=problem)
    for message in (*View(as_runs(folders)).warnings, f"Wrote {out}."):
        say(message)
