"""The shapes of a run's JSON files, so that a damaged one is noticed when it is read."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from kohlab.methods import MethodName
from kohlab.runs import files
from kohlab.runs.quote import Kind

__all__ = ["check_record"]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class _Info(_Record):
    format_version: int
    name: str
    note: str
    created: str
    seed: int
    versions: dict[str, str]
    checksums: dict[str, str] = {}


class _Progress(_Record, extra="forbid"):
    state: files.State
    stage: str
    fraction: float
    seconds: float
    seconds_left: float | None
    message: str | None
    revision: int


class _Verdict(_Record):
    level: Literal["good", "caution", "bad"]
    headline: str
    reasons: list[str]


class _Moments(_Record):
    mean: float | None
    sd: float | None
    q05: float | None
    q50: float | None
    q95: float | None
    ess_bulk: float | None
    r_hat: float | None
    estimate: float | None = None


class _Peak(_Record):
    mean: float
    sd: float | None
    share: float


class _Quote(_Record):
    kind: Kind
    value: float | None
    sd: float | None
    low: float | None
    high: float | None
    level: float | None
    peaks: list[_Peak]


class _Scores(_Record):
    test_rmse: float | None
    test_coverage_90: float | None
    loo_rmse: float | None
    loo_coverage_90: float | None
    emulator: str | None
    emulator_rmse: float | None
    emulator_coverage_90: float | None


class _Summary(_Record):
    status: Literal["converged", "not_converged"]
    title: str
    caveat: str | None
    variant: str
    method: MethodName
    what_was_run: str = ""  # release 0.1 lacks it
    seed: int
    seconds: float
    verdict: _Verdict
    notes: list[str]
    parameters: dict[str, _Moments]
    fixed: dict[str, float]
    hyperparameters: dict[str, _Moments]
    quotes: dict[str, _Quote] = {}  # release 0.1 has neither of these
    units: dict[str, str] = {}
    observables: dict[str, _Scores]
    diagnostics: dict[str, Any]


_SHAPES: dict[str, type[_Record]] = {
    files.INFO: _Info,
    files.PROGRESS: _Progress,
    files.SUMMARY: _Summary,
}


def check_record(name: str, content: Any) -> None:
    """Raise ValueError, with the first fault, unless `content` is what the file `name` holds."""
    try:
        _SHAPES[name].model_validate(content, strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"])) or "the content"
        raise ValueError(
            f"{key} is {'missing' if fault['type'] == 'missing' else 'wrong'}"
        ) from None
