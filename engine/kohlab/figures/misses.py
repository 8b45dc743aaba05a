"""The ways to show how predictions miss the measurements."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.errors import InputError
from kohlab.figures.style import axis_label
from kohlab.phrases import quoted, suggestion
from kohlab.problem.schema import Observable

__all__ = ["Misses", "misses_of", "ways_to_show"]

_UNEVEN = 30.0  # the ratio of two errors at which a residual plot hides the smaller


class Misses(NamedTuple):
    values: Array
    sds: Array
    label: str
    level: float  # of a perfect prediction
    logx: bool  # whether the measured values need a logarithmic axis


def ways_to_show(rows: pd.DataFrame, observable: Observable) -> list[str]:
    """For an observable's rows of `predictions`, the one that suits them first."""
    if observable.transform == "log10":
        return ["residuals", "pulls"]
    sizes = np.abs(rows["observed"]) + rows["sd_measurement"]
    uneven = all(_spans(own) for own in (sizes, rows["sd_measurement"]))
    return ["pulls", "ratios", "residuals"] if uneven else ["residuals", "pulls", "ratios"]


def misses_of(
    rows: pd.DataFrame, observable: Observable, way: str, *, whole: bool = True, symbol: str = ""
) -> Misses:
    """Of ζ, or else of the simulator alone."""
    if way not in (ways := ways_to_show(rows, observable)):
        raise InputError(f"Misses cannot be shown as {quoted(way)}. {suggestion(way, ways)}")
    columns = ["mean", "sd_measurement"] if whole else ["simulator_mean", "simulator_sd"]
    observed, unit, means, sds = rows[["observed", "sd_measurement", *columns]].to_numpy(float).T
    calc, exp = f"{symbol} calc".strip(), f"{symbol} exp".strip()
    logged = observable.transform == "log10"
    logx = logged or (ways[0] == "pulls" and bool((observed > 0).all()))
    with np.errstate(all="ignore"):
        if way == "pulls":
            return Misses((means - observed) / unit, sds / unit, f"({calc} − {exp}) / sd", 0, logx)
        if way == "ratios":
            observed = np.where(observed == 0, np.nan, observed)
            return Misses(means / observed, sds / np.abs(observed), f"{calc} / {exp}", 1, logx)
    label = f"lg({calc} / {exp})" if logged else axis_label(f"{calc} − {exp}", unit=observable.unit)
    return Misses(means - observed, sds, label, 0, logx)


def _spans(values: pd.Series) -> bool:
    return bool(values.quantile(0.9) > _UNEVEN * values.quantile(0.1))
