import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kohlab.cli.options import SimulatorProblem
from kohlab.cli.terminal import counting, show


def command(
    run: Annotated[Path, Argument(metavar="RUN", help="The folder of a run.")],
    as_json: Annotated[bool, Option("--json", help="Print every variation, as JSON.")] = False,
    problem: SimulatorProblem = None,
) -> None:
    """Show each parameter under other models, other priors, and with data left out."""
    from kohlab.robustness_test.running import robustness

    with counting("Robustness test") as count:
        found = robustness(
            run, problem=problem, on_progress=lambda now: count(now.done, now.planned)
        )
    if as_json:
        print(json.dumps(found.summary(), indent=1))
    else:
        show(found.described())
