"""A run's summary as people read it, for a terminal and a notebook alike."""

from collections.abc import Mapping
from typing import Any

from kohlab.analysis.wording import with_error
from kohlab.runs.text import Block, Bullets, Grid

__all__ = ["describe", "figure", "share", "value_of", "warnings_for"]

Summary = Mapping[str, Any]

_METHODS = {"hmc": "HMC", "vi": "VI", "map": "MAP"}
_CLASSICAL = {"chi2": "χ² fit", "l2": "L2 projection", "ko": "Kennedy-O'Hagan estimate"}
_WITHOUT_RESULT = {
    "queued": "The fit has not started.",
    "running": "The fit is running.",
    "stopped": "The fit was stopped before it had a result. Resume it to go on.",
    "interrupted": "The fit was interrupted. Resume it to go on.",
    "failed": "The fit failed.",
}


def describe(summary: Summary, name: str, note: str = "") -> list[Block]:
    status = summary["status"]
    if status in _WITHOUT_RESULT:
        details = [text for text in (summary["message"], note) if text]
        return [Bullets(f"{name}: {status}. {_WITHOUT_RESULT[status]}", details)]
    method, verdict = summary["method"], summary["verdict"]
    how = (
        _CLASSICAL.get(method) or f"variant {summary['variant']} by {_METHODS.get(method, method)}"
    )
    title = summary["title"] + (f" ({name})" if name != summary["title"] else "")
    heading = f"{title}: {how}, seed {summary['seed']}, {summary['seconds']:.1f} s, {status}"
    blocks: list[Block] = [
        Bullets(heading, [text for text in (summary["caveat"], note) if text]),
        Bullets(verdict["headline"], verdict["reasons"], verdict["level"]),
    ]
    grids = [
        _moments("parameter", summary["parameters"], summary["fixed"]),
        _moments("hyperparameter", summary["hyperparameters"], {}),
        _scores(summary["observables"]),
    ]
    blocks += [grid for grid in grids if grid.rows]
    return blocks + ([Bullets("Notes", summary["notes"])] if summary["notes"] else [])


def warnings_for(summary: Summary) -> list[str]:
    """What must be said wherever a run's numbers are shown without its summary."""
    status = summary["status"]
    if status in _WITHOUT_RESULT:
        return [f"{status}: {_WITHOUT_RESULT[status]} These numbers are not final."]
    unsafe = [] if status == "converged" else [f"{status}: {summary['verdict']['headline']}"]
    return unsafe + ([summary["caveat"]] if summary["caveat"] else [])


def value_of(value: float | None, sd: float | None) -> str:
    return "" if value is None else " ± ".join(filter(None, with_error(value, sd)))


def figure(value: float | None, style: str = ".3g") -> str:
    return "" if value is None else format(value, style)


def share(value: float | None) -> str:
    return figure(value, ".0%")


def _moments(kind: str, moments: Mapping[str, Summary], fixed: Mapping[str, float]) -> Grid:
    rows = []
    for name, row in moments.items():
        sd = row["sd"]
        mean, low, median, high = (
            "" if row[key] is None else with_error(row[key], sd)[0]
            for key in ("mean", "q05", "q50", "q95")
        )
        mixing = figure(row["ess_bulk"], ",.0f"), figure(row["r_hat"], ".3f")
        rows.append([name, mean, with_error(0, sd)[1], low, median, high, *mixing])
    rows += [[name, f"{value:.10g}", "fixed", *[""] * 5] for name, value in fixed.items()]
    return Grid([kind, "mean", "sd", "5%", "median", "95%", "ESS", "R-hat"], rows)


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
