"""Telling precise simulations from noisy ones, in a scattered design that states no errors.

Simulations are run in batches, so the noise is first taken to change along the rows of the table.
Where the rows are shuffled, it is a mixture of two normals, and which row is of which is inferred.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage, optimize, special
from scipy.linalg import blas

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.emulators.base import Emulator
from kohlab.model.training import precision

__all__ = ["separate_levels"]

Tick = Callable[[], None]

_BATCH_ROUNDS = 8  # each can lower a batch's noise about threefold
_LEAST_BATCH = 8  # rows, from which an sd is known to a quarter
_DOUBTFUL_ROWS = 2  # beside a change, which may be noisy ones that came out close by luck
_PENALTY = 1.5  # times ln(rows): Schwarz's, for a new batch's level and, twice, for its place
_LEAST_HINT = 3.0  # in log likelihood, which chance gives a second level one time in twenty
_MOST_MIXED = 1000  # rows, since a sweep costs their cube
_MIXTURE_ROUNDS, _BURN_IN, _SWEEPS = 20, 6, 10  # a round trains the kernel, and then sweeps


def separate_levels(common: Emulator, tick: Tick) -> Array:
    """Each simulation's sd, given a trained emulator whose errors are all of one level."""
    factors, emulator = np.ones(len(common.simulations.error)), common
    for _ in range(_BATCH_ROUNDS):
        misses, variances = emulator.cavities()
        found = np.sqrt(_batch_means((factors * misses) ** 2 / (1 + variances)))
        if not np.ptp(found):
            factors = _mixed_levels(common, tick)
            break
        factors = ndimage.maximum_filter1d(found, 2 * _DOUBTFUL_ROWS + 1)
        emulator = _with_factors(common, factors, emulator, tick)
    return common.simulations.error * factors


def _with_factors(common: Emulator, factors: Array, like: Emulator, tick: Tick) -> Emulator:
    simulations = replace(common.simulations, error=common.simulations.error * factors)
    emulator = type(common)(simulations, common.recipe)
    emulator.train(tick, like.saved())
    return emulator


def _batch_means(squares: Array, rows: int = 0) -> Array:
    """Of each row's batch, by binary segmentation."""
    count, sums = len(squares), np.cumsum(squares + 1e-300)
    cuts = np.arange(_LEAST_BATCH, count - _LEAST_BATCH + 1)
    if len(cuts):
        rest = np.cumsum(squares[::-1] + 1e-300)[::-1][cuts] / (count - cuts)
        split = cuts * np.log(sums[cuts - 1] / cuts) + (count - cuts) * np.log(rest)
        if count * np.log(sums[-1] / count) - split.min() > 2 * _PENALTY * np.log(rows or count):
            parts = np.split(squares, [cuts[split.argmin()]])
            return np.concatenate([_batch_means(part, rows or count) for part in parts])
    return np.full(count, sums[-1] / count)


def _mixed_levels(common: Emulator, tick: Tick) -> Array:
    """Factors on the errors, from a Gibbs sampler over the rows' levels.

    No one labelling may be believed: in each, some noisy rows are precise by luck. So a row's
    variance is its expected squared noise, raised by the doubt that it is precise.
    """
    misses, variances = common.cavities()
    count, rng, emulator = len(misses), np.random.default_rng(0), common
    if count > _MOST_MIXED or common.process.points.shape[0] < count:
        return np.ones(count)
    levels, gain = _fitted_levels(misses, variances)
    if gain < _LEAST_HINT:
        return np.ones(count)
    noisy = (rng.uniform(size=count) > _shares(levels, misses, variances)[:, 0]).astype(int)
    kept = []
    for number in range(_MIXTURE_ROUNDS):
        sds = np.exp(levels[1:])
        emulator = _with_factors(common, sds[noisy], emulator, tick)
        assert emulator.held.weights is not None and common.process.noise is not None
        unit = np.sqrt(common.process.noise[0])
        inverse = np.asfortranarray(linalg.symmetric(precision(emulator.held)[0]))
        inverse *= np.outer(unit, unit)
        weights = emulator.held.weights[0, 0] * unit
        for _ in range(_SWEEPS):
            misses, variances = _sweep(inverse, weights, noisy, levels, rng)
            shares, own = _shares(levels, misses, variances), sds**2 / (variances[:, None] + sds**2)
            squares = np.vecdot(shares, (own * misses[:, None]) ** 2 + own * variances[:, None])
            if number >= _BURN_IN:
                kept.append([shares[:, 0], squares, *np.outer(sds**2, np.ones(count))])
        levels = _fitted_levels(misses, variances)[0]
    precise, squares, least, most = np.mean(kept, axis=0)
    return np.sqrt(np.clip(squares / (precise**2 + 1e-12), least, most))


def _sweep(
    inverse: Array, weights: Array, noisy: np.ndarray, levels: Array, rng: np.random.Generator
) -> Array:
    """Redraw each row's level with the process integrated out, keeping K⁻¹ and K⁻¹z up to date.

    Returns the miss and the variance that each row was judged by.
    """
    squares, cavities = np.exp(2 * levels[1:]), np.empty((2, len(noisy)))
    for row, chance in enumerate(rng.logistic(size=len(noisy))):
        own = inverse[row, row]
        miss, variance = weights[row] / own, max(1 / own - squares[noisy[row]], 0.0)
        cavities[:, row], (low, high) = (miss, variance), variance + squares
        drawn = int(chance > levels[0] - (miss**2 * (1 / low - 1 / high) + np.log(low / high)) / 2)
        if change := squares[drawn] - squares[noisy[row]]:
            column, step = inverse[:, row].copy(), change / (1 + change * own)
            weights -= step * weights[row] * column
            blas.dger(-step, column, column, a=inverse, overwrite_a=True)
            noisy[row] = drawn
    return cavities


def _log_joint(levels: Array, misses: Array, variances: Array) -> Array:
    """`levels` are the log odds that a row is precise, and the two log sds."""
    totals = variances[:, None] + np.exp(2 * levels[1:])
    priors = special.log_expit([levels[0], -levels[0]])
    return priors - (misses[:, None] ** 2 / totals + np.log(totals)) / 2


def _shares(levels: Array, misses: Array, variances: Array) -> Array:
    return special.softmax(_log_joint(levels, misses, variances), 1)


def _fitted_levels(misses: Array, variances: Array) -> tuple[Array, float]:
    """The likeliest two levels, and how much likelier they are than one."""

    def loss(levels: Array) -> float:
        return -np.logaddexp.reduce(_log_joint(levels, misses, variances), 1).sum()

    # Noise below the process's own sd cannot be measured, and is not taken for less.
    least = np.log(np.median(variances) + 1e-12) / 2
    bounds = [(-4, 4), (least, None), (max(least, 0.0), None)]
    best = optimize.minimize(loss, np.array([0.0, least, max(least, 0.0) + 0.2]), bounds=bounds)
    return best.x, loss(np.zeros(3)) - best.fun
