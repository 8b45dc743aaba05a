"""A sweep's results side by side."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from kohlab.errors import InputError
from kohlab.run import Run
from kohlab.runs.describe import figure, share
from kohlab.runs.quote import cautions_among, cautions_of, quotes_of
from kohlab.runs.summary import RunSummary, Scores, Summary, has_result, no_result
from kohlab.runs.text import Block, Bullets, Grid, as_html, as_text
from kohlab.sweep.plan import Fit

__all__ = ["Comparison"]

_UNSCORED: Scores = {
    "test_rmse": None,
    "test_coverage_90": None,
    "loo_rmse": None,
    "loo_coverage_90": None,
}


@dataclass(frozen=True)
class Comparison:
    """By the fits' names. One that was refused has no run, and its summary says why."""

    runs: dict[str, Run]
    summaries: dict[str, RunSummary]

    @classmethod
    def of(cls, fits: list[Fit]) -> Self:
        return cls(
            {fit.name: fit.run for fit in fits if fit.run},
            {fit.name: _summary(fit) for fit in fits},
        )

    def __str__(self) -> str:
        return as_text(self.described())

    def _repr_html_(self) -> str:
        return as_html(self.described())

    @property
    def statuses(self) -> dict[str, str]:
        return {name: summary["status"] for name, summary in self.summaries.items()}

    def table(self) -> pd.DataFrame:
        """One row for each fit. A fixed parameter has its value as the mean, and an sd of 0."""
        rows = []
        for name, summary in self.summaries.items():
            row: dict[str, object] = {"fit": name, "status": summary["status"]}
            for key in self._parameters:
                row[f"mean.{key}"], row[f"sd.{key}"] = _estimate(summary, key)
            for key in self._observables:
                scores = summary["observables"].get(key) or _UNSCORED
                row |= {
                    f"{kind}.{key}": score for kind, score in scores.items() if kind in _UNSCORED
                }
            result = self._results.get(name)
            row |= {
                "elpd_loo": result["diagnostics"].get("elpd_loo") if result else None,
                "elpd_loo_se": result["diagnostics"].get("elpd_loo_se") if result else None,
                "seconds": result["seconds"] if result else None,
                "verdict": result["verdict"]["level"] if result else None,
                "message": _message(summary),
                "caveat": result["caveat"] if result else None,
                "run": self.runs[name].folder.name if name in self.runs else None,
            }
            row |= {f"quote.{key}": str(quote) for key, quote in quotes_of(summary).items()}
            row |= {f"unit.{key}": unit for key, unit in self._units().items()}
            row["cautions"] = " ".join(cautions_of(summary)) if result else None
            rows.append(row)
        return pd.DataFrame(rows)

    def described(self) -> list[Block]:
        parameters, observables = self._parameters, self._observables
        header = ["fit", "status", "verdict"]
        units = self._units()
        header += [f"{name} ({units[name]})" if name in units else name for name in parameters]
        header += [text for name in observables for text in (f"{name} test RMSE", "in 90%")]
        header += ["LOO elpd", "seconds"]
        rows = []
        for name, summary in self.summaries.items():
            if not has_result(summary):
                rows.append([name, summary["status"], *[""] * (len(header) - 2)])
                continue
            row = [name, summary["status"], summary["verdict"]["level"]]
            quotes = quotes_of(summary)
            row += [str(quotes.get(key, "")) for key in parameters]
            for key in observables:
                scores = summary["observables"].get(key) or _UNSCORED
                row += [figure(scores["test_rmse"]), share(scores["test_coverage_90"])]
            elpd = summary["diagnostics"].get("elpd_loo")
            rows.append([*row, figure(elpd, ".1f"), figure(summary["seconds"], ".1f")])
        blocks: list[Block] = [Grid(header, rows)]
        if cautions := cautions_among(self._results):
            blocks.append(Bullets("Cautions", cautions, "caution"))
        faults = [
            f"{k}: {s['message']}"
            for k, s in self.summaries.items()
            if not has_result(s) and s["message"]
        ]
        return blocks + ([Bullets("Fits without a result", faults, "bad")] if faults else [])

    def _units(self) -> dict[str, str]:
        names = self._parameters
        known = (summary.get("units", {}) for summary in self._results.values())
        return {name: units[name] for units in known for name in names if name in units}

    @cached_property
    def _results(self) -> dict[str, Summary]:
        return {name: summary for name, summary in self.summaries.items() if has_result(summary)}

    @cached_property
    def _parameters(self) -> list[str]:
        results = self._results.values()
        return _distinct(name for own in results for name in (*own["parameters"], *own["fixed"]))

    @cached_property
    def _observables(self) -> list[str]:
        return _distinct(name for own in self._results.values() for name in own["observables"])


def _summary(fit: Fit) -> RunSummary:
    message = fit.failure if fit.run else fit.refusal
    try:
        # A worker can be lost after its fit has finished.
        if fit.run and not (fit.failure and fit.run.resumable):
            return fit.run.summary()
    except InputError as error:
        message = str(error)
    return no_result("failed" if fit.run else "refused", message)


def _message(summary: RunSummary) -> str | None:
    return summary["verdict"]["headline"] if has_result(summary) else summary["message"]


def _estimate(summary: RunSummary, name: str) -> tuple[float | None, float | None]:
    if has_result(summary) and name in summary["fixed"]:
        return summary["fixed"][name], 0.0
    moments = summary["parameters"].get(name)
    return (moments["mean"], moments["sd"]) if moments else (None, None)


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(text for text in texts if text))
