"""Anything that runs offer, by its name and a format."""

from typing import Unpack

from kohlab.analysis.study import Trusted
from kohlab.errors import InputError
from kohlab.figures.catalogue import FIGURES, Runs, as_runs, figure
from kohlab.figures.images import KINDS
from kohlab.figures.view import FigureOptions
from kohlab.phrases import quoted, suggestion
from kohlab.publish.archive import pack_run
from kohlab.publish.draws import draws_csv, draws_netcdf
from kohlab.publish.tables import TABLES, table

__all__ = ["export"]


class ExportOptions(FigureOptions, total=False):
    width: float | None
    caption: bool


def export(
    what: str, runs: Runs, kind: str, *, problem: Trusted = None, **options: Unpack[ExportOptions]
) -> bytes:
    """A file's content. `options` are a figure's, its `width` and `caption`."""
    chosen = as_runs(runs)
    offers = {"draws": ["nc", "csv"], "run": ["zip"]} | {name: ["csv", "tex"] for name in TABLES}
    offers |= {name: [*KINDS, *offers.get(name, [])] for name in FIGURES}
    if what not in offers:
        raise InputError(f"There is no {quoted(what)} to export. {suggestion(what, list(offers))}")
    if kind not in offers[what]:
        raise InputError(f"{what} can be saved as {', '.join(offers[what])}, not {quoted(kind)}.")
    several = FIGURES[what].several if kind in KINDS else what in TABLES
    if len(chosen) > 1 and not several:
        raise InputError(f"{what} is of one run. Name only one.")
    if kind in KINDS:
        width, caption = options.pop("width", None), options.pop("caption", False)
        of_figure: FigureOptions = options
        return figure(what, chosen, problem=problem, **of_figure).export(
            kind, width=width, caption=caption
        )
    if options:
        raise InputError(f"{next(iter(options))} is an option of figures only.")
    if what in TABLES:
        made = table(what, chosen)
        return (made.csv() if kind == "csv" else made.latex()).encode()
    if kind == "csv":
        return draws_csv(chosen[0]).encode()
    return pack_run(chosen[0]) if what == "run" else draws_netcdf(chosen[0])
