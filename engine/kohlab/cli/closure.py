import json
from typing import Annotated

from typer import Argument, Option

from kohlab.cli.options import SimulatorProblem
from kohlab.cli.terminal import counting, show


def command(
    source: Annotated[
        str, Argument(metavar="PROBLEM_OR_RUN", help="A problem file, an example, or a run.")
    ],
    cases: Annotated[int, Option(metavar="N", help="At most one for each design point.")] = 50,
    as_json: Annotated[bool, Option("--json", help="Print every case, as JSON.")] = False,
    problem: SimulatorProblem = None,
) -> None:
    """Fit the simulator's own output at known parameters, and see whether the truth is held."""
    from kohlab.closure_test.running import closure

    with counting("Closure test") as count:
        found = closure(
            source, cases, problem=problem, on_progress=lambda now: count(now.done, now.planned)
        )
    if as_json:
        print(json.dumps(found.summary(), indent=1))
    else:
        show(found.described())
