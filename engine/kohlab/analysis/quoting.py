"""Choosing how an unknown is quoted: by mean ± sd, a median and an interval, a limit, or peaks."""

from typing import Literal

import numpy as np
from scipy import special

from kohlab.analysis.peaks import valleys
from kohlab.analysis.scales import is_logarithmic, scaled
from kohlab.arrays import Array
from kohlab.priors import quantile
from kohlab.problem.schema import Parameter
from kohlab.runs.quote import LIMIT_LEVEL, Peak, Quote

__all__ = ["bound_reached", "choose_quote"]

Side = Literal["lower", "upper"]

_ONE_SD = float(special.erf(0.5**0.5))  # 68.3%, so that an interval compares with ± sd
_SEPARATE = 0.5  # peaks are separate if the density between them falls to this share of the lower
# The nearest tenth of the draws is within this share of the median's distance from a bound if the
# density there is e^(-1/2) of its peak. That is where GetDist (Lewis 2019) turns to a limit.
_DENSE_AT_BOUND = 0.25
_PRIOR_SHARE = 0.2  # a posterior is the prior's own shape unless the data exclude this much of it
_ROUNDING = 1e-6  # an optimiser stops this near a bound, as a share of the prior's width


def choose_quote(draws: Array, parameter: Parameter, *, several_modes: bool = False) -> Quote:
    """`several_modes` says that the search found peaks, which the draws may not all show."""
    values = draws.ravel()
    if not np.isfinite(values).all():
        return Quote("mean")
    side = bound_reached(values, parameter)
    if np.ptp(values) <= 1e-14 * abs(values[0]):  # an estimate without an error
        return Quote("at_bound" if side else "mean", float(values[0]))
    sd = float(values.std())
    if (peaks := _peaks(values, parameter))[1:] or several_modes:
        low, high = np.quantile(values, [0.05, 0.95]).tolist()
        return Quote("peaks", None, sd, low, high, 0.9, peaks if peaks[1:] else ())
    if side:
        return _limit(values, parameter, side)
    ends = np.quantile(values, [(1 - _ONE_SD) / 2, 0.5, (1 + _ONE_SD) / 2])
    return Quote.central(float(values.mean()), sd, tuple(ends.tolist()), _ONE_SD)


def bound_reached(values: Array, parameter: Parameter) -> Side | None:
    """The bound of the prior at which the draws are dense, if the data push them towards it."""
    if not parameter.prior:
        return None
    bounds = _natural(np.array(parameter.support), parameter)
    inner = _natural(quantile(parameter, [_PRIOR_SHARE, 1 - _PRIOR_SHARE]), parameter)
    sides: tuple[Side, Side] = ("lower", "upper")
    for side, bound, sign in zip(sides, bounds, (1, -1), strict=True):
        if not np.isfinite(bound):
            continue
        near, median, far = np.quantile(
            sign * (_natural(values, parameter) - bound), [0.1, 0.5, LIMIT_LEVEL]
        )
        prior_near, prior_far = np.sort(sign * (inner - bound))
        dense = near <= max(_DENSE_AT_BOUND * median, _ROUNDING * prior_far)
        if dense and (median < prior_near or far < prior_far):
            return side
    return None


def _limit(values: Array, parameter: Parameter, side: Side) -> Quote:
    low, high = parameter.support
    limit = float(np.quantile(values, LIMIT_LEVEL if side == "lower" else 1 - LIMIT_LEVEL))
    # The sd sets the rounding, and must not round a small limit of a wide range to nothing.
    sd = min(float(values.std()), abs(limit) or np.inf)
    if side == "lower":
        return Quote("upper_limit", limit, sd, low, limit, LIMIT_LEVEL)
    return Quote("lower_limit", limit, sd, limit, high, LIMIT_LEVEL)


def _natural(values: Array, parameter: Parameter) -> Array:
    """A value without a logarithm counts as lying on the lower bound."""
    logarithmic = is_logarithmic(parameter)
    return scaled(np.maximum(values, parameter.support[0]) if logarithmic else values, logarithmic)


def _peaks(values: Array, parameter: Parameter) -> tuple[Peak, ...]:
    if parameter.levels:
        levels, counts = np.unique(values, return_counts=True)
        shares = (counts / len(values)).tolist()
        return tuple(Peak(v, None, share) for v, share in zip(levels.tolist(), shares, strict=True))
    natural = _natural(values, parameter) if values.min() >= parameter.support[0] else values
    places = np.searchsorted(valleys(natural, _SEPARATE), natural)
    groups = (values[places == place] for place in np.unique(places))
    return tuple(Peak(float(g.mean()), float(g.std()), len(g) / len(values)) for g in groups)
