import json
from typing import Annotated

import typer

from kohlab.cli.options import RunArgument
from kohlab.cli.terminal import show


def command(
    folder: RunArgument,
    as_json: Annotated[bool, typer.Option("--json", help="Every figure, for programs.")] = False,
) -> None:
    """Show a run's result, and whether to trust it."""
    from kohlab.run import Run

    run = Run(folder)
    if as_json:
        typer.echo(json.dumps(run.summary(), indent=2))
    else:
        show(run.described())
