"""A run's numbers as they are to be quoted, and the cautions that go with them.

Whatever shows a parameter takes its text from `quotes_of`, and shows `cautions_of` beside it. Both
only read a summary, so they cost nothing. `analysis/quoting.py` chooses each quote.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

from kohlab.methods import METHODS
from kohlab.rounding import ends_of, value_of, with_error
from kohlab.runs.summary import (
    Kind,
    Moments,
    RunSummary,
    SavedQuote,
    Summary,
    has_result,
    quantities_of,
)

__all__ = [
    "LIMIT_LEVEL",
    "WITHOUT_RESULT",
    "Peak",
    "Quote",
    "cautions_among",
    "cautions_of",
    "quotes_of",
    "stamps_of",
]


LIMIT_LEVEL = 0.95
# A longer side, or an sd, this many times the shorter one is three times what the noise of 400
# effective draws gives a normal posterior.
_LOPSIDED = 1.5
_MOST_UNEVEN = 5.0  # beyond this ratio, two errors cannot be rounded to one decimal place
_MOST_PEAKS = 3  # that are listed one by one

WITHOUT_RESULT = {
    "queued": "The fit has not started.",
    "running": "The fit is running.",
    "stopped": "The fit was stopped before it had a result. Resume it to go on.",
    "interrupted": "The fit was interrupted. Resume it to go on.",
    "failed": "The fit failed.",
}


@dataclass(frozen=True)
class Peak:
    mean: float
    sd: float | None
    share: float


@dataclass(frozen=True)
class Quote:
    """`str(quote)` is the text, without the unit:

    mean          7.59 ± 0.53, or 7.59 for an estimate without an error
    median        7.43 +0.62 −0.31, or 0.0012 (68%: 3.1e-5 to 0.045)
    upper_limit   < 8.66 (95%)
    lower_limit   > 7.03 (95%)
    peaks         -1.20 ± 0.05 (48%) or 1.21 ± 0.05 (52%)
    at_bound      7 (at its bound)
    fixed         9.81 (fixed)
    """

    kind: Kind
    value: float | None = None  # the mean, the median or the limit
    sd: float | None = None
    low: float | None = None  # of the interval, which for a limit ends at the bound
    high: float | None = None
    level: float | None = None  # the probability within the interval or the limit
    peaks: tuple[Peak, ...] = ()

    @classmethod
    def central(cls, mean: float, sd: float, ends: tuple[float, ...], level: float) -> Self:
        """Of one peak clear of the bounds. `ends` are an interval's, with the median between."""
        low, median, high = ends
        shorter, longer = sorted((median - low, high - median))
        reach = sd * NormalDist().inv_cdf((1 + level) / 2)
        if shorter > 0 and max(longer, reach) > _LOPSIDED * shorter:
            return cls("median", median, sd, low, high, level)
        return cls("mean", mean, sd)

    def intervals(self) -> list[tuple[float, float | None, float]]:
        """What the text says, for drawing: the ends of each interval, and any centre."""
        if self.peaks:
            return [(p.mean - (p.sd or 0), p.mean, p.mean + (p.sd or 0)) for p in self.peaks]
        if self.low is not None and self.high is not None:
            return [(self.low, self.value if self.kind == "median" else None, self.high)]
        value, sd = self.value, self.sd or 0
        return [] if value is None else [(value - sd, value, value + sd)]

    def saved(self) -> SavedQuote:
        return {
            "kind": self.kind,
            "value": self.value,
            "sd": self.sd,
            "low": self.low,
            "high": self.high,
            "level": self.level,
            "peaks": [{"mean": p.mean, "sd": p.sd, "share": p.share} for p in self.peaks],
            "text": str(self),
        }

    def __str__(self) -> str:
        if self.kind == "peaks":
            return self._peaks()
        if self.value is None:
            return ""
        match self.kind:
            case "mean":
                return value_of(self.value, self.sd)
            case "median":
                return self._median(self.value)
            case "upper_limit" | "lower_limit":
                sign = "<" if self.kind == "upper_limit" else ">"
                return f"{sign} {with_error(self.value, self.sd)[0]} ({self.level:.0%})"
            case "at_bound":
                return f"{self.value:.6g} (at its bound)"
        return f"{self.value:.10g} (fixed)"

    def _median(self, median: float) -> str:
        assert self.low is not None and self.high is not None
        down, up = median - self.low, self.high - median
        if round(self.level or 0, 2) == 0.68 and max(up, down) < _MOST_UNEVEN * min(up, down):
            centre, plus, minus = (with_error(x, min(up, down))[0] for x in (median, up, down))
            return f"{centre} +{plus} −{minus}"
        low, centre, high = ends_of((self.low, median, self.high), self.sd)
        return f"{centre} ({self.level:.0%}: {low} to {high})"

    def _peaks(self) -> str:
        if 1 < len(self.peaks) <= _MOST_PEAKS:
            return " or ".join(f"{value_of(p.mean, p.sd)} ({p.share:.0%})" for p in self.peaks)
        low, high = ends_of((self.low or 0.0, self.high or 0.0), self.sd)
        return f"{len(self.peaks) or 'several'} peaks ({self.level:.0%}: {low} to {high})"


def quotes_of(summary: RunSummary, *, hyperparameters: bool = False) -> dict[str, Quote]:
    """How to quote each parameter of `run.summary()`, by name: the free, the derived, the fixed.

    `str(quote)` is plain text without the unit, such as "< 8.66 (95%)". A run without a result
    has none. With `hyperparameters`, these are given instead.
    """
    if not has_result(summary):
        return {}
    section = summary["hyperparameters"] if hyperparameters else quantities_of(summary)
    saved = summary.get("quotes", {})
    found = {
        name: _restored(saved[name]) if name in saved else _from_moments(name, moments, summary)
        for name, moments in section.items()
    }
    fixed = {} if hyperparameters else summary["fixed"]
    return found | {name: Quote("fixed", value) for name, value in fixed.items()}


def cautions_of(summary: RunSummary) -> list[str]:
    """The sentences that must stand beside the numbers of `run.summary()`, the gravest first.

    They are a failure to converge, the reasons of a verdict that is not good, and the problem's
    caveat. A run with nothing against it has none.
    """
    status = summary["status"]
    if not has_result(summary):
        return [f"{status}: {WITHOUT_RESULT.get(status, '')} These numbers are not final."]
    verdict, first = summary["verdict"], []
    if status != "converged":
        first = [f"{status}: {verdict['headline']}"]
    elif verdict["level"] != "good" and (
        METHODS[summary["method"]].rough or not verdict["reasons"]
    ):
        first = [verdict["headline"]]
    reasons = verdict["reasons"] * (verdict["level"] != "good")
    return [*first, *reasons, *filter(None, [summary["caveat"]])]


def stamps_of(summary: RunSummary) -> list[str]:
    """The cautions that void every number of a run: a failure to converge, and the caveat."""
    failure = cautions_of(summary)[:1] if summary["status"] != "converged" else []
    caveat = summary["caveat"] if has_result(summary) else None
    return [*failure, *filter(None, [caveat])]


def cautions_among(
    summaries: Mapping[str, RunSummary], of: Callable[[RunSummary], list[str]] = cautions_of
) -> list[str]:
    """Of several runs, by label. Each is given once, after its runs unless it concerns them all."""
    concerned: dict[str, list[str]] = {}
    for label, summary in summaries.items():
        for caution in of(summary):
            concerned.setdefault(caution, []).append(label)
    return [
        caution if len(labels) == len(summaries) else f"{', '.join(labels)}: {caution}"
        for caution, labels in concerned.items()
    ]


def _restored(saved: SavedQuote) -> Quote:
    peaks = tuple(Peak(peak["mean"], peak["sd"], peak["share"]) for peak in saved["peaks"])
    return Quote(
        saved["kind"],
        saved["value"],
        saved["sd"],
        saved["low"],
        saved["high"],
        saved["level"],
        peaks,
    )


def _from_moments(name: str, moments: Moments, summary: Summary) -> Quote:
    """Release 0.1 saved no quotes. Its verdict names the bounds, and its quantiles are of 90%."""
    mean, sd = moments["mean"], moments["sd"]
    low, median, high = moments["q05"], moments["q50"], moments["q95"]
    lower, upper = (
        any(r.startswith(f"{name} piles up on its {side}") for r in summary["verdict"]["reasons"])
        for side in ("lower", "upper")
    )
    if not sd or mean is None or low is None or median is None or high is None:
        return Quote("at_bound" if lower or upper else "mean", mean)
    if name in (summary["diagnostics"].get("multimodal") or ()):
        return Quote("peaks", None, sd, low, high, 0.9)
    if lower:
        return Quote("upper_limit", high, sd, level=LIMIT_LEVEL)
    if upper:
        return Quote("lower_limit", low, sd, level=LIMIT_LEVEL)
    return Quote.central(mean, sd, (low, median, high), 0.9)
