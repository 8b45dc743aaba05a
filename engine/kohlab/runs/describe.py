"""A run's summary as people read it, for a terminal and a notebook alike."""

from collections.abc import Mapping
from typing import Any

from kohlab.methods import METHODS
from kohlab.rounding import ends_of
from kohlab.runs.quote import WITHOUT_RESULT, quotes_of
from kohlab.runs.text import Block, Bullets, Grid

__all__ = ["describe", "figure", "share"]

Summary = Mapping[str, Any]

_CLASSICAL = {"chi2": "χ² fit", "l2": "L2 projection", "ko": "Kennedy-O'Hagan estimate"}


def describe(summary: Summary, name: str, note: str = "") -> list[Block]:
    status = summary["status"]
    if status in WITHOUT_RESULT:
        details = [text for text in (summary["message"], note) if text]
        return [Bullets(f"{name}: {status}. {WITHOUT_RESULT[status]}", details)]
    method, verdict = summary["method"], summary["verdict"]
    how = _CLASSICAL.get(method) or f"variant {summary['variant']} by {METHODS[method].label}"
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


def _moments(kind: str, summary: Summary) -> Grid:
    rows, units = [], summary.get("units", {})
    for name, quote in quotes_of(summary, hyperparameters=kind == "hyperparameter").items():
        row = summary[f"{kind}s"].get(name, {})
        ends = [row.get(key) for key in ("q05", "q50", "q95")]
        spread = ends_of(ends, row["sd"]) if row.get("sd") and None not in ends else [""] * 3
        mixing = figure(row.get("ess_bulk"), ",.0f"), figure(row.get("r_hat"), ".3f")
        rows.append([name, str(quote), units.get(name, ""), *spread, *mixing])
    return Grid([kind, "value", "unit", "5%", "median", "95%", "ESS", "R-hat"], rows)


def _scores(observables: Mapping[str, Summary]) -> Grid:
    kinds = {"test": "test", "loo": "left-out", "emulator": "emulator"}
    header = [text for label in kinds.values() for text in (f"{label} RMSE", "in 90%")]
    rows = [
        [name]
        + [
            cell
            for kind in kinds
            for cell in (figure(row[f"{kind}_rmse"]), share(row[f"{kind}_coverage_90"]))
        ]
        for name, row in observables.items()
    ]
    return Grid(["observable", *header], rows)
