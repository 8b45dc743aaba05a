"""What a closure test found, and what that means."""

import json
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self, TypedDict

import numpy as np
import pandas as pd
from scipy import special, stats

from kohlab.phrases import counted, listed
from kohlab.runs.summary import Level
from kohlab.runs.summary import Verdict as SavedVerdict
from kohlab.runs.text import Block, Bullets, Grid, as_html, as_text

__all__ = ["CASES", "FEW_CASES", "MOST_CASES", "TABLE", "Closure", "ClosureSummary", "Verdict"]

CASES, MOST_CASES = 50, 2000
TABLE = "closure"

_FALSE_ALARMS = 0.01  # the chance that one check fails a sound model, over all its parameters
_FAR = 4.0  # sds; a normal posterior misses by more once in 16,000 cases
FEW_CASES = 20  # with fewer cases, even intervals half as wide as they should be often pass
_LEAST_COVERAGE = 0.8  # over all parameters, below which closure is never said to hold
_MOST_FAILED = 0.1
_LEAST_BIAS = 0.5  # in sds, below which a shift is of no consequence however certain


@dataclass(frozen=True)
class Verdict:
    level: Level
    headline: str
    reasons: list[str]


class ParameterClosure(TypedDict):
    cases: int
    coverage_68: float
    coverage_90: float
    mean_pull: float | None
    sd_pull: float | None
    worst_pull: float | None
    median_sd: float | None


class Case(TypedDict):
    """One parameter in one case. A fit that failed has no numbers."""

    case: int
    parameter: str
    truth: float
    mean: float | None
    sd: float | None
    q05: float | None
    q50: float | None
    q95: float | None
    pull: float | None
    rank: float | None
    converged: bool
    log_axis: bool


class ClosureSummary(TypedDict):
    verdict: SavedVerdict
    notes: list[str]
    parameters: dict[str, ParameterClosure]
    cases: list[Case]


@dataclass(frozen=True, repr=False)
class Closure:
    cases: pd.DataFrame  # a row for each case and parameter
    parameters: pd.DataFrame  # a row for each parameter
    verdict: Verdict
    planned: int
    notes: list[str]

    @classmethod
    def of(cls, cases: pd.DataFrame, planned: int, notes: list[str]) -> Self:
        table = cases.dropna(subset="mean")
        off_centre = (table["rank"] - 0.5).abs()
        groups = table.assign(
            in_68=off_centre <= 0.34, in_90=off_centre <= 0.45, miss=table["pull"].abs()
        ).groupby("parameter", sort=False)
        parameters = groups.agg(
            cases=("pull", "size"),
            coverage_68=("in_68", "mean"),
            coverage_90=("in_90", "mean"),
            mean_pull=("pull", "mean"),
            sd_pull=("pull", "std"),
            worst_pull=("miss", "max"),
            median_sd=("sd", "median"),
        )
        return cls(cases, parameters, _verdict(cases, parameters), planned, notes)

    @classmethod
    def restored(cls, saved: pd.DataFrame) -> Self:
        return cls.of(saved, saved["case"].nunique(), list(saved.attrs.get("notes", [])))

    def saved(self) -> pd.DataFrame:
        table = self.cases.copy()
        table.attrs["notes"] = self.notes
        return table

    @property
    def done(self) -> int:
        return int(self.cases["case"].nunique())

    @property
    def finished(self) -> bool:
        return self.done == self.planned

    def summary(self) -> ClosureSummary:
        """Everything, in the types of JSON."""
        verdict = self.verdict
        return {
            "verdict": {
                "level": verdict.level,
                "headline": verdict.headline,
                "reasons": verdict.reasons,
            },
            "notes": self.notes,
            "parameters": json.loads(self.parameters.to_json(orient="index", double_precision=15)),
            "cases": self.cases.astype(object).where(self.cases.notna(), None).to_dict("records"),
        }

    def grid(self) -> Grid:
        rows = [
            [
                str(row.Index),
                f"{row.coverage_68:.0%}",
                f"{row.coverage_90:.0%}",
                _number(row.mean_pull, "+.2f"),
                _number(row.sd_pull, ".2f"),
                _number(row.worst_pull, ".1f"),
            ]
            for row in self.parameters.itertuples()
        ]
        return Grid(["parameter", "in 68%", "in 90%", "mean pull", "sd of pulls", "worst"], rows)

    def described(self) -> list[Block]:
        verdict = Bullets(self.verdict.headline, self.verdict.reasons)
        return [verdict, self.grid(), Bullets("Notes", self.notes)]

    def figure(self) -> Any:
        """Truth against estimate, pulls, ranks and coverage, as a HoloViews layout."""
        return import_module("kohlab.figures.closure").layout(self)

    def __repr__(self) -> str:
        return as_text(self.described())

    def _repr_html_(self) -> str:
        return as_html(self.described())


def _number(value: float, form: str) -> str:
    return "" if np.isnan(value) else format(value, form).replace("-", "−")


def _verdict(cases: pd.DataFrame, parameters: pd.DataFrame) -> Verdict:
    count, failed = cases["case"].nunique(), cases.loc[~cases["converged"], "case"].nunique()
    if parameters.empty:
        return Verdict("bad", f"None of the {count} cases could be fitted.", [])
    chance, faults, doubts = _FALSE_ALARMS / len(parameters), [], []
    for name, row in parameters.iterrows():
        size, inside = int(row["cases"]), round(row["cases"] * row["coverage_90"])
        if special.bdtr(inside, size, 0.9) < chance:
            faults.append(
                f"The 90% intervals of {name} hold the truth in only {inside} of {size} cases."
            )
        shift, error = row["mean_pull"], np.fmax(row["sd_pull"], 1.0) / np.sqrt(size)
        if abs(shift) > max(_LEAST_BIAS, stats.norm.isf(chance / 2) * error):
            side = "high" if shift > 0 else "low"
            faults.append(f"{name} comes out {abs(shift):.1f} sd too {side} on average.")
    # A long tail or a second peak can hold a truth that is many sd from the mean.
    far = cases[(cases["pull"].abs() > _FAR) & ((cases["rank"] - 0.5).abs() > 0.495)]
    if len(far):
        worst = far.loc[far["pull"].abs().idxmax()]
        doubts.append(
            f"The truth is over {_FAR:g} sd away in {counted(far['case'].nunique(), 'case')}, at "
            f"worst {abs(worst['pull']):.1f} sd, for {worst['parameter']} = {worst['truth']:.4g}."
        )
    if failed > _MOST_FAILED * count:
        doubts.append(f"The fits of {failed} cases did not converge, so their figures are rough.")
    if count < FEW_CASES:
        doubts.append(f"With fewer than {FEW_CASES} cases, only a gross fault would show.")
    coverage = np.average(parameters["coverage_90"], weights=parameters["cases"])
    if coverage < _LEAST_COVERAGE and not faults:
        doubts.insert(
            0,
            "The intervals may be too narrow, though chance could explain it.",
        )
    held = f"90% intervals hold the truth {coverage:.0%} of the time, in {counted(count, 'case')}."
    if faults:
        advice = "Do not quote this problem's intervals. More design points are the usual cure."
        return Verdict("bad", f"Closure fails: {held}", [*faults, *doubts, advice])
    wide = [
        str(name)
        for name, row in parameters.iterrows()
        if special.bdtrc(round(row["cases"] * row["coverage_68"]) - 1, int(row["cases"]), 0.68)
        < chance
    ]
    remarks = [
        f"The intervals of {listed(wide)} are wider than these cases need. That is safe, and usual "
        "where the model allows for a discrepancy or scatter that the cases lack."
    ] * bool(wide)
    if doubts:
        return Verdict("caution", f"Closure is in doubt: {held}", doubts + remarks)
    return Verdict("good", f"Closure holds: {held}", remarks)
