"""Monte Carlo noise that the simulations do not state, or state by their own noisy values.

A nugget may be noise, which must stay out of the comparison with data, or structure too fine for
the design, which must stay in. Taking it for noise narrows the result, and needs clear evidence.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kohlab.arrays import Array
from kohlab.data.rows import group_means
from kohlab.model.emulators.base import Emulator
from kohlab.model.emulators.kinds import build
from kohlab.model.emulators.noise_levels import separate_levels
from kohlab.model.training import leave_one_out
from kohlab.priors import families

__all__ = ["fitted_noise", "plainly_noisy", "steadied_errors"]

_ROUGH = "matern32"  # a kernel that follows kinks and thresholds without a nugget
_NO_NUGGET = families.log_normal(np.log(1e-5), 0.1)
_STRONG_EVIDENCE = 5.0  # in the log of a Bayes factor (Kass and Raftery 1995)
_NEGLIGIBLE = 1e-3  # as a share of the outputs' spread
_CLEAR_SLOPE = 3.0  # standard errors
_MOST_CHANGE = 3.0  # between a simulation and its expectation, beyond which that is not believed
_ROUNDS = 6
_PRIOR_DOF = 2.0  # how many points the common noise counts for at each design point


def plainly_noisy(emulator: Emulator, tick: Callable[[], None]) -> bool:
    """Whether the nugget is most of the error, is white across a campaign's points, and is needed
    even by a rough kernel. The emulator has one part."""
    if not _nugget_dominates(emulator) or not _white(leave_one_out(emulator.held)[0][0]):
        return False
    recipe = replace(emulator.recipe, form=emulator.recipe.form._replace(kernel=_ROUGH))
    exact = replace(recipe, priors={**recipe.priors, "nugget_sd": _NO_NUGGET})
    rough, interpolating = (build(emulator.simulations, each) for each in (recipe, exact))
    rough.train(tick)
    if not _nugget_dominates(rough):
        return False
    interpolating.train(tick)
    gain = rough.held.log_evidence[0] - interpolating.held.log_evidence[0]
    return bool(gain / np.sqrt(emulator.outputs.shape[1]) > _STRONG_EVIDENCE)


def fitted_noise(emulator: Emulator, tick: Callable[[], None]) -> Array:
    """Each simulation's sd, stated noise included, for a `shared`, `dense` or `sparse` emulator.

    In a campaign it is a design point's factor times a point's, each scaled in turn until the
    left-out errors have their expected size (MacKay 1992).
    """
    simulations, recipe = emulator.simulations, emulator.recipe
    sizes = np.abs(emulator.validation.predicted) if recipe.form.logged else 1.0
    recipe = replace(recipe, priors={**recipe.priors, "nugget_sd": _NO_NUGGET})
    if emulator.outputs.shape[1] == 1 or simulations.campaign is None:
        errors = np.hypot(simulations.error, emulator.nugget_sd * sizes)
        common = build(replace(simulations, error=errors), recipe)
        common.train(tick)
        return np.maximum(separate_levels(common, tick), simulations.error)
    check, point = emulator.validation, np.nonzero(np.isfinite(simulations.campaign.output))[1]
    errors, start = np.sqrt(group_means((check.sd / sizes) ** 2, point)) * sizes, None
    for _ in range(_ROUNDS):
        noisy = build(replace(simulations, error=errors), recipe)
        noisy.train(tick, start)
        check, start = noisy.validation, noisy.saved()
        squares = np.maximum(((check.actual - check.predicted) / check.sd) ** 2, 1e-12)
        errors = errors * _correction(simulations.design_point, point, squares, errors / sizes)
    return np.maximum(errors, simulations.error)


def steadied_errors(emulator: Emulator) -> Array:
    """The errors as they would be at each simulation's expectation.

    An error such as √N, or any error of a logarithm, follows its own noise. As a weight it would
    favour the simulations that happened to come out low, or high (Neyman's bias).
    """
    check, decades = emulator.validation, emulator.recipe.settings.transform == "log10"
    noisy = check.noise > 0
    expected = check.actual - (check.noise / check.sd) ** 2 * (check.actual - check.predicted)
    if decades:
        sizes, excess = expected * np.log(10), (check.actual - expected) * np.log(10)
    else:
        sizes, own = (np.log(np.hypot(v, check.noise) + 1e-300) for v in (expected, check.actual))
        excess = own - sizes
    excess = np.clip(np.nan_to_num(excess), *np.log([1 / _MOST_CHANGE, _MOST_CHANGE]))
    # ln error = a + b ln size + slope × the logarithm of the simulation over its expectation.
    design = np.column_stack([np.ones_like(sizes), np.nan_to_num(sizes), excess])[noisy]
    logs, inverse = np.log(check.noise[noisy]), np.linalg.pinv(design.T @ design)
    fitted = inverse @ design.T @ logs
    chance = np.sqrt(inverse[2, 2] * np.sum((logs - design @ fitted) ** 2) / max(len(logs) - 3, 1))
    # Unless the errors show otherwise, they are taken not to follow the outputs themselves.
    slope = -float(decades)
    if abs(fitted[2] - slope) > _CLEAR_SLOPE * chance:
        slope = float(np.clip(fitted[2], slope, slope + 1))
    return check.noise * np.exp((emulator.recipe.form.logged - slope) * excess)


def _correction(row: np.ndarray, point: np.ndarray, squares: Array, errors: Array) -> Array:
    """The factors on the errors that bring the standardised `squares` to 1."""
    by_point = group_means(squares, point)
    present = group_means(errors**2 / group_means(errors**2, point), row)
    found, counts = present * group_means(squares / by_point, row), np.bincount(row)[row]
    # Shrunk in the logarithm, so that a precise design point can still stand out.
    trust = counts / (counts + _PRIOR_DOF)
    return np.sqrt(found**trust * found.mean() ** (1 - trust) / present * by_point)


def _nugget_dominates(emulator: Emulator) -> bool:
    errors, variances = leave_one_out(emulator.held)
    known = 0.0 if emulator.process.noise is None else emulator.process.noise
    nugget = emulator.hyperparameters[0, -1] ** 2
    return bool(nugget > np.median(variances - known) / 2 and errors.std() > _NEGLIGIBLE)


def _white(errors: Array) -> bool:
    """Whether errors [points, design points] span at least half as many directions as noise."""
    errors = errors[errors.std(1) > 1e-9]
    errors = errors / np.linalg.norm(errors, axis=1, keepdims=True)
    errors /= np.linalg.norm(errors, axis=0) + 1e-300
    shares, (points, count) = np.linalg.svd(errors, compute_uv=False) ** 2, errors.shape
    return bool(shares.sum() ** 2 / (shares @ shares) > points * count / (points + count) / 2)
