import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument

from kohlab.cli.options import RunArgument, SimulatorProblem, setting
from kohlab.cli.terminal import show_csv, warn_about


def command(
    folder: RunArgument,
    table: Annotated[
        Path | None, Argument(metavar="[TABLE]", help="Candidates: inputs, and any `error`.")
    ] = None,
    target: Annotated[
        str | None, setting("NAME", "A parameter, a derived number, or an observable to predict.")
    ] = None,
    at: Annotated[list[str] | None, setting("INPUT=VALUE", "Where it is predicted.")] = None,
    observable: Annotated[str | None, setting("NAME", "What would be measured.")] = None,
    error: Annotated[str | None, setting("SD", "The expected error, such as 0.2 or 5%.")] = None,
    problem: SimulatorProblem = None,
) -> None:
    """Rank measurements by how much each would narrow a result, as CSV on standard output."""
    from kohlab.planning.measurements import measure_next
    from kohlab.run import Run

    run, where = Run(folder), dict(pair.partition("=")[::2] for pair in at or ())
    with redirect_stdout(sys.stderr):  # a simulator may print
        ranked = measure_next(
            run, table, observable, target=target, at=where, error=error, problem=problem
        )
    warn_about(run)
    show_csv(ranked)
