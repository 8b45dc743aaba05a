"""Settings that replace those under `[fit]`, as keyword arguments."""

from typing import Literal, TypedDict

from kohlab.methods import MethodName
from kohlab.problem.schema import Discrepancy, Scheme

__all__ = ["FitOverrides"]


class FitOverrides(TypedDict, total=False):
    """The fields of `FitSettings`, which checks their values."""

    scheme: Scheme
    discrepancy: Discrepancy
    method: MethodName
    seed: int
    chains: int
    min_ess: int
    max_seconds: float
    hyperpriors: Literal["default", "son"]
    emulator_uncertainty: bool
    family: Literal["auto", "full_rank", "mean_field"]
    predict_at: Literal["draws", "mean"]
    phi: float | None
