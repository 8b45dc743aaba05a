"""Leaving each fitted point out, across the draws.

Within a draw that is exact. Across them it is Pareto-smoothed importance sampling (Vehtari, Gelman
and Gabry 2017), which fails at a point that moves the posterior much. Such a point is refitted.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.laplace import Laplace
from kohlab.inference.mixture import Mixture, softmax
from kohlab.inference.modes import mixture_of, settle
from kohlab.inference.state import Goal
from kohlab.inference.weighted import Weighted, weigh
from kohlab.model.likelihood import Likelihood
from kohlab.model.posterior import Posterior
from kohlab.model.prediction import Predictive, draw_cost, fitted_and_new

__all__ = ["in_closed_form", "moved", "refitted", "smoothed"]

_HARMLESS = 0.7  # effective draws for each draw, above which weights are left as they are
_COLLAPSED = 0.1  # and below which they have failed, whatever their k
_DOUBTFUL_K = 0.5  # from which weights converge slowly, and a refit is better if it is cheap
_WORK, _CHEAP_WORK = 3.0, 0.5  # nominal seconds for failed points, and for doubtful ones
_REFIT_WORK, _REFIT_VALUES = 0.15, 256  # for one: those seconds, or else so many values
_CLIMB = 40  # values that one climb costs, besides its curvature's
_PREDICTING, _LEAST_DRAWS = 0.05, 48  # nominal seconds, and draws, of a refit's predictions
_MOST_MODES = 8  # that a refit starts from
_STEP = 1e-6
_MOST_LEVERAGE = 1 - 1e-9


def smoothed(log_weights: Array) -> tuple[Array, Array]:
    """Weights [draws, points] that sum to 1, and each point's Pareto k.

    k is 0 where the weights are too even to matter, and infinite where a few draws have them all.
    """
    log_weights = np.nan_to_num(log_weights, nan=-1e300)
    weights, ks = softmax(log_weights.T).T, np.zeros(log_weights.shape[1])
    shares = 1 / (len(weights) * (weights**2).sum(0))
    for point in np.flatnonzero(shares < _HARMLESS):
        weights[:, point], ks[point] = diagnostics.smooth_weights(log_weights[:, point])
    return weights, np.where(shares < _COLLAPSED, np.maximum(ks, 1.0), ks)


def in_closed_form(own: Likelihood, predictive: Predictive) -> Predictive:
    """For normal draws of a linear model: they are moved to their places without the point."""
    pulls, unit = predictive.pulls.copy(), predictive.log_weights - predictive.pulls**2 / 2
    if own.faint:  # χ² weighs them on the linear scale, where they pull along their tangent
        rows, means = own.faint.rows, predictive.process_mean[:, : len(own.output)]
        here, near = (own.misses(means.mean(0, keepdims=True) + step) for step in (0, _STEP))
        misses = here + (near - here) / _STEP * (means - means.mean(0))
        variances = own.noise.reported + predictive.extra_variance[:, : len(own.output)]
        pulls[:, rows] = (misses / np.sqrt(variances))[:, rows]
    centre, offsets = pulls.mean(0), pulls - pulls.mean(0)
    leverage = np.minimum(pulls.var(0), _MOST_LEVERAGE)
    moved = centre / (1 - leverage) + offsets / np.sqrt(1 - leverage)
    slopes = (offsets * predictive.process_mean).mean(0) / np.maximum(pulls.var(0), 1e-300)
    score = -0.5 * (centre**2 / (1 - leverage) - np.log(1 - leverage)) - unit.mean(0)
    return replace(
        predictive,
        process_mean=predictive.process_mean + slopes * (moved - pulls),
        log_weights=np.broadcast_to(-score, pulls.shape),
    )


def moved(own: Likelihood, predictive: Predictive, shifts: Array) -> Predictive:
    """For one estimate, whose prediction of each fitted point shifts so much without it."""
    means, log_weights, size = (
        predictive.process_mean.copy(),
        predictive.log_weights.copy(),
        len(shifts),
    )
    means[:, :size] += shifts
    pulls = shifts / np.sqrt(own.noise.reported + predictive.extra_variance[:, :size])
    log_weights[:, :size] += pulls * (pulls / 2 - predictive.pulls[:, :size])
    return replace(predictive, process_mean=means, log_weights=log_weights)


def refitted(
    posterior: Posterior,
    name: str,
    predictive: Predictive,
    peaks: Mixture,
    whole: Weighted,
    tick: Callable[[], None],
) -> Predictive:
    """With the draws of a fit without the point, for the worst points that there is time for.

    `peaks` are the modes of the whole posterior, and `whole` is a weighted sample of it.
    """
    own, ks = posterior.likelihoods[name], smoothed(predictive.log_weights)[1]
    if own.noise.model.precision is None:  # then k is the pull's variance, which is less noisy
        ks = np.maximum(ks, predictive.pulls.var(0))
    cost, each = posterior.target().cost, draw_cost(own, 0)
    total, work = len(predictive.pulls), max(_REFIT_WORK, _REFIT_VALUES * cost)
    count = min(total, max(_LEAST_DRAWS, int(_PREDICTING / each)))
    starts, scales = peaks.means[:_MOST_MODES], peaks.scales[:_MOST_MODES]
    climbs = len(starts) * (_CLIMB + 3 * peaks.dimension) * cost
    changed = ("process_mean", "process_variance", "extra_variance", "log_weights")
    fields, spent = {key: getattr(predictive, key).copy() for key in changed}, 0.0
    for point in np.argsort(-ks, kind="stable"):
        failed = ks[point] > diagnostics.MOST_PARETO_K
        if ks[point] <= _DOUBTFUL_K or spent > (_WORK if failed else _CHEAP_WORK):
            break
        without, constant = posterior.leaving_out(name, int(point))
        target, goal = (
            without.target(tick),
            Goal(len(posterior.parameters.free) or peaks.dimension, seed=int(point)),
        )
        found = mixture_of(settle(target, starts, scales))
        if len(peaks.weights) > _MOST_MODES:
            found = found.beside(peaks)
        weighted = weigh(target, Laplace(mixture=found), goal, work)
        spent += climbs + min(work, 2 * len(weighted.proposals.values) * cost) + count * each
        if weighted.effective_draws < _LEAST_DRAWS:
            continue
        scores = weighted.draws(count, int(point))
        arguments = posterior.arguments(name, posterior.named(scores))
        again = fitted_and_new(own, *arguments, own.observed.inputs.iloc[:0])
        for key, values in fields.items():
            values[:, point] = np.resize(getattr(again, key)[:, point], total)
        # The mean of a narrow density over wide draws is noisy, and a ratio of evidences is not.
        score = np.logaddexp.reduce(-again.log_weights[:, point]) - np.log(count)
        if whole.reliable and weighted.reliable:
            score = whole.log_integral - (weighted.log_integral - constant)
        fields["log_weights"][:, point] = -score
    return replace(predictive, **fields)
