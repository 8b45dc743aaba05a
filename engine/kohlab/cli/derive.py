from typing import Annotated

from typer import Argument, Option

from kohlab.cli.options import RunArgument, setting
from kohlab.cli.terminal import show


def command(
    folder: RunArgument,
    name: Annotated[str, Argument(metavar="NAME", help="Of the quantity.")],
    formula: Annotated[
        str, Argument(metavar="FORMULA", help='Of the parameters. "" removes the quantity.')
    ],
    over: Annotated[
        tuple[str, float, float] | None,
        Option(metavar="VARIABLE LOW HIGH", help="Make it a function, with a band."),
    ] = None,
    symbol: Annotated[str | None, setting("TEXT", "For figures and tables.")] = None,
    unit: Annotated[str | None, setting("TEXT", "For figures and tables.")] = None,
) -> None:
    """Add a derived quantity to a finished run, without a refit."""
    from kohlab.run import Run

    run = Run(folder)
    run.derive(name, formula or None, over=over and {over[0]: over[1:]}, symbol=symbol, unit=unit)
    show(run.described())
