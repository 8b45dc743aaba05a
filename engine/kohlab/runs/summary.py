"""What `Run.summary()` holds: plain dictionaries, in which a number that is not finite is None."""

from typing import Literal, NotRequired, TypedDict, TypeIs

from pydantic import with_config

from kohlab.inference.figures import Figures
from kohlab.methods import MethodName
from kohlab.runs.files import State

__all__ = [
    "NO_EMULATOR",
    "Diagnostics",
    "EmulatorFigures",
    "Findings",
    "Kind",
    "Level",
    "Moments",
    "NoResult",
    "ObservableFigures",
    "Reliance",
    "RunSummary",
    "SavedQuote",
    "Scatter",
    "Scores",
    "Summary",
    "Verdict",
    "has_result",
    "no_result",
    "quantities_of",
]

Kind = Literal["mean", "median", "upper_limit", "lower_limit", "peaks", "at_bound", "fixed"]
Level = Literal["good", "caution", "bad"]


class Verdict(TypedDict):
    level: Level
    headline: str
    reasons: list[str]


class Moments(TypedDict):
    """Of one parameter or hyperparameter."""

    mean: float | None
    sd: float | None
    q05: float | None
    q50: float | None
    q95: float | None
    ess_bulk: float | None
    r_hat: float | None
    estimate: NotRequired[float | None]


class SavedPeak(TypedDict):
    mean: float
    sd: float | None
    share: float


class SavedQuote(TypedDict):
    kind: Kind
    value: float | None
    sd: float | None
    low: float | None
    high: float | None
    level: float | None
    peaks: list[SavedPeak]
    text: str


class Scores(TypedDict):
    """How well one observable is predicted, at its test points and at left-out ones."""

    test_rmse: float | None
    test_coverage_90: float | None
    loo_rmse: float | None
    loo_coverage_90: float | None


class EmulatorFigures(TypedDict):
    """All None for an observable without an emulator. Files of format 1 lack the optional ones."""

    emulator: str | None
    emulator_kernel: NotRequired[str | None]
    emulator_mean: NotRequired[str | None]
    emulator_transform: NotRequired[str | None]
    emulator_rmse: float | None
    emulator_coverage_90: float | None
    emulator_explained: NotRequired[float | None]


NO_EMULATOR: EmulatorFigures = {
    "emulator": None,
    "emulator_kernel": None,
    "emulator_mean": None,
    "emulator_transform": None,
    "emulator_rmse": None,
    "emulator_coverage_90": None,
    "emulator_explained": None,
}


class ObservableFigures(Scores, EmulatorFigures):
    pass


class BestAtLevel(TypedDict):
    level: dict[str, float]
    objective: float | None


class Scatter(TypedDict):
    ratio: float  # to the reported errors
    worst: list[str]  # the labels of some points
    pulls: list[float]  # and their misses, in reported errors


class Reliance(TypedDict):
    """What an answer rests on. Each part is empty where it does not hold."""

    misses: dict[str, float]  # by observable: the simulator's rms miss at its best fit, in errors
    best_fit: dict[str, float]
    scatter: dict[str, Scatter]
    without_discrepancy: dict[str, dict[str, float]]  # each parameter's mean and sd
    unlearnt: list[str]
    unfollowed: list[str]  # observables that an orthogonal or scaled δ predicts badly
    open_size: NotRequired[list[str]]  # parameters of δ's size, where the data leave that size open


class Diagnostics(Figures, total=False):
    """Each method gives those that it has."""

    draws: int
    elpd_loo: float | None
    elpd_loo_se: float | None
    grid_error: dict[str, float]  # by observable: the sd of the error in its log density
    emulator_share: dict[str, float | None]
    modes: int | None
    multimodal: list[str]
    search_saturated: bool
    loo_unreliable: int  # fitted points whose Pareto k is too high, and which were not refitted
    # The Bayesian methods
    log_evidence: float | None
    log_evidence_se: float | None
    pinned: list[str]  # the unknowns whose prior's width the evidence hangs on
    reliance: Reliance
    # The classical methods
    objective: float | None
    cautions: list[str]
    levels: list[BestAtLevel]
    chi2: float | None
    dof: int
    chi2_per_dof: float | None
    birge_factor: float | None
    covariance: dict[str, dict[str, float | None]]
    phi: float
    fill_distance: float | None


class Findings(TypedDict):
    """What a verdict is reached from. Files of format 1 lack the optional keys."""

    status: Literal["converged", "not_converged"]
    title: str
    caveat: str | None
    variant: str
    method: MethodName
    seed: int
    seconds: float
    notes: list[str]
    parameters: dict[str, Moments]
    derived: NotRequired[dict[str, Moments]]
    fixed: dict[str, float]
    hyperparameters: dict[str, Moments]
    quotes: NotRequired[dict[str, SavedQuote]]
    units: NotRequired[dict[str, str]]
    observables: dict[str, ObservableFigures]
    diagnostics: Diagnostics
    what_was_run: NotRequired[str]


@with_config(allow_inf_nan=False)
class Summary(Findings):
    verdict: Verdict


class NoResult(TypedDict):
    """In place of a summary. Its parameters and observables are empty."""

    status: State | Literal["refused"]
    message: str | None
    parameters: dict[str, Moments]
    observables: dict[str, ObservableFigures]


type RunSummary = Summary | NoResult


def has_result(summary: RunSummary) -> TypeIs[Summary]:
    return "verdict" in summary


def quantities_of(summary: RunSummary) -> dict[str, Moments]:
    """The free parameters, and then the numbers derived from them."""
    return summary["parameters"] | (summary.get("derived", {}) if has_result(summary) else {})


def no_result(status: State | Literal["refused"], message: str | None) -> NoResult:
    return {"status": status, "message": message, "parameters": {}, "observables": {}}
