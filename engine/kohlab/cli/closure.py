import json
import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Argument, Option

from kohlab.cli.options import SimulatorProblem
from kohlab.cli.terminal import show


def command(
    source: Annotated[
        str, Argument(metavar="PROBLEM_OR_RUN", help="A problem file, an example, or a run.")
    ],
    cases: Annotated[int, Option(metavar="N", help="At most one for each design point.")] = 50,
    as_json: Annotated[bool, Option("--json", help="Print every case, as JSON.")] = False,
    problem: SimulatorProblem = None,
) -> None:
    """Fit the simulator's own output at known parameters, and see whether the truth is held."""
    from rich.console import Console
    from rich.progress import Progress

    from kohlab.closure_test.running import closure

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with bar, redirect_stdout(sys.stderr):  # a simulator may print
        task = bar.add_task("Closure test", total=None)
        found = closure(
            source,
            cases,
            problem=problem,
            on_progress=lambda now: bar.update(task, completed=now.done, total=now.planned),
        )
    if as_json:
        print(json.dumps(found.summary(), indent=1))
    else:
        show(found.described())
