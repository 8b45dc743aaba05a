"""A sweep's results side by side."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from kohlab.errors import InputError
from kohlab.run import Run
from kohlab.runs.describe import figure, share
from kohlab.runs.quote import cautions_among, cautions_of, quotes_of
from kohlab.runs.text import Block, Bullets, Grid, as_html, as_text
from kohlab.sweep.plan import Fit

__all__ = ["Comparison"]

_SCORES = ("test_rmse", "test_coverage_90", "loo_rmse", "loo_coverage_90")


@dataclass(frozen=True)
class Comparison:
    """By the fits' names. One that was refused has no run, and its summary says why."""

    runs: dict[str, Run]
    summaries: dict[str, dict[str, Any]]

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
            row: dict[str, Any] = {"fit": name, "status": summary["status"]}
            for key in self._names("parameters", "fixed"):
                row[f"mean.{key}"], row[f"sd.{key}"] = _estimate(summary, key)
            for key in self._names("observables"):
                scores = summary["observables"].get(key, {})
                row |= {f"{score}.{key}": scores.get(score) for score in _SCORES}
            row |= {
                key: summary.get("diagnostics", {}).get(key) for key in ("elpd_loo", "elpd_loo_se")
            }
            row |= {
                "seconds": summary.get("seconds"),
                "verdict": summary.get("verdict", {}).get("level"),
                "message": summary.get("message") or summary.get("verdict", {}).get("headline"),
                "caveat": summary.get("caveat"),
                "run": self.runs[name].folder.name if name in self.runs else None,
            }
            row |= {f"quote.{key}": str(quote) for key, quote in quotes_of(summary).items()}
            row |= {f"unit.{key}": unit for key, unit in self._units().items()}
            row["cautions"] = " ".join(cautions_of(summary)) if "verdict" in summary else None
            rows.append(row)
        return pd.DataFrame(rows)

    def described(self) -> list[Block]:
        parameters, observables = self._names("parameters", "fixed"), self._names("observables")
        header = ["fit", "status", "verdict"]
        units = self._units()
        header += [f"{name} ({units[name]})" if name in units else name for name in parameters]
        header += [text for name in observables for text in (f"{name} test RMSE", "in 90%")]
        rows = []
        for name, summary in self.summaries.items():
            row = [name, summary["status"], summary.get("verdict", {}).get("level", "")]
            quotes = quotes_of(summary)
            row += [str(quotes.get(key, "")) for key in parameters]
            for key in observables:
                scores = summary["observables"].get(key, {})
                row += [figure(scores.get("test_rmse")), share(scores.get("test_coverage_90"))]
            elpd = summary.get("diagnostics", {}).get("elpd_loo")
            rows.append([*row, figure(elpd, ".1f"), figure(summary.get("seconds"), ".1f")])
        blocks: list[Block] = [Grid([*header, "LOO elpd", "seconds"], rows)]
        if cautions := cautions_among({k: s for k, s in self.summaries.items() if "verdict" in s}):
            blocks.append(Bullets("Cautions", cautions, "caution"))
        faults = [f"{k}: {s['message']}" for k, s in self.summaries.items() if s.get("message")]
        return blocks + ([Bullets("Fits without a result", faults, "bad")] if faults else [])

    def _units(self) -> dict[str, str]:
        names = self._names("parameters", "fixed")
        known = (summary.get("units", {}) for summary in self.summaries.values())
        return {name: units[name] for units in known for name in names if name in units}

    def _names(self, *sections: str) -> list[str]:
        summaries = self.summaries.values()
        return _distinct(name for s in summaries for part in sections for name in s.get(part, {}))


def _summary(fit: Fit) -> dict[str, Any]:
    status, message = ("failed", fit.failure) if fit.run else ("refused", fit.refusal)
    try:
        # A worker can be lost after its fit has finished.
        if fit.run and not (fit.failure and fit.run.resumable):
            return fit.run.summary()
    except InputError as error:
        message = str(error)
    return {"status": status, "message": message, "parameters": {}, "observables": {}}


def _estimate(summary: dict[str, Any], name: str) -> tuple[float | None, float | None]:
    if name in summary.get("fixed", {}):
        return summary["fixed"][name], 0.0
    moments = summary["parameters"].get(name, {})
    return moments.get("mean"), moments.get("sd")


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(text for text in texts if text))
