"""A run's summary as people read it, for a terminal and a notebook alike."""

from collections.abc import Mapping, Sequence

from kohlab.methods import METHODS
from kohlab.rounding import ends_of
from kohlab.runs.quote import WITHOUT_RESULT, quotes_of
from kohlab.runs.summary import (
    Moments,
    ObservableFigures,
    RunSummary,
    Summary,
    has_result,
    quantities_of,
)
from kohlab.runs.text import Block, Bullets, Grid

__all__ = ["describe", "figure", "mixing_cells", "share"]


def describe(summary: RunSummary, name: str, note: str = "") -> list[Block]:
    status = summary["status"]
    if not has_result(summary):
        details = [text for text in (summary["message"], note) if text]
        return [Bullets(f"{name}: {status}. {WITHOUT_RESULT[status]}", details)]
    method, verdict = summary["method"], summary["verdict"]
    how = METHODS[method].title or f"variant {summary['variant']} by {METHODS[method].label}"
    title = summary["title"] + (f" ({name})" if name != summary["title"] else "")
    heading = f"{title}: {how}, seed {summary['seed']}, {summary['seconds']:.1f} s, {status}"
    blocks: list[Block] = [
        Bullets(heading, [text for text in (summary["caveat"], note) if text]),
        Bullets(verdict["headline"], verdict["reasons"], verdict["level"]),
    ]
    grids = [
        _moments("parameter", summary),
        _moments("hyperparameter", summary),
        _scores(summary["observables"]),
    ]
    blocks += [grid for grid in grids if grid.rows]
    blocks.append(Bullets("What was run", [summary["what_was_run"]]))
    return blocks + ([Bullets("Notes", summary["notes"])] if summary["notes"] else [])


def figure(value: float | None, style: str = ".3g") -> str:
    return "" if value is None else format(value, style)


def share(value: float | None) -> str:
    return figure(value, ".0%")


def mixing_cells(moments: Moments | None) -> tuple[str, str]:
    """The effective draws and R-hat. A fixed parameter has no moments."""
    if moments is None:
        return "", ""
    return figure(moments["ess_bulk"], ",.0f"), figure(moments["r_hat"], ".3f")


def _moments(kind: str, summary: Summary) -> Grid:
    rows, units, minor = [], summary.get("units", {}), kind == "hyperparameter"
    section = summary["hyperparameters"] if minor else quantities_of(summary)
    for name, quote in quotes_of(summary, hyperparameters=minor).items():
        row = section.get(name)
        rows.append([name, str(quote), units.get(name, ""), *_quantiles(row), *mixing_cells(row)])
    return Grid([kind, "value", "unit", "5%", "median", "95%", "ESS", "R-hat"], rows)


def _quantiles(row: Moments | None) -> Sequence[str]:
    if row and row["sd"]:
        ends = [end for end in (row["q05"], row["q50"], row["q95"]) if end is not None]
        if len(ends) == 3:
            return ends_of(ends, row["sd"])
    return [""] * 3


def _scores(observables: Mapping[str, ObservableFigures]) -> Grid:
    header = [
        text for kind in ("test", "left-out", "emulator") for text in (f"{kind} RMSE", "in 90%")
    ]
    rows = [
        [
            name,
            *(figure(row["test_rmse"]), share(row["test_coverage_90"])),
            *(figure(row["loo_rmse"]), share(row["loo_coverage_90"])),
            *(figure(row["emulator_rmse"]), share(row["emulator_coverage_90"])),
        ]
        for name, row in observables.items()
    ]
    return Grid(["observable", *header], rows)
