"""Independent proposals from the mixture, screened by a cheap guide before the target sees them.

A draw of q survives with a probability s(x) that grows with the guide's importance weight
(Tierney 1994). Survivors are then draws of q(x) s(x), which is known, so all stays exact however
poor the guide is. It only saves evaluating the target where it is bound to be low.
"""

from dataclasses import dataclass

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.diagnostics import lesson_counts
from kohlab.inference.mixture import Mixture
from kohlab.inference.target import Target

__all__ = ["UNSCREENED", "Proposals", "log_proposal", "propose"]

UNSCREENED = -np.inf
_LOG_LEAST_SURVIVAL = np.log(0.05)
_MOST_GUIDE_ERROR = 0.6


@dataclass(frozen=True)
class Proposals:
    points: Array
    values: Array  # the target's log density
    log_weights: Array  # target over proposal
    merits: Array  # log of guide over mixture
    threshold: float  # the merit from which on all survive
    cost: float  # nominal seconds for each

    @property
    def guide_error(self) -> float:
        """The sd, over the target, of the log weights' departure from the merits."""
        counts = lesson_counts(self.log_weights)
        used = counts > 0
        gaps = (self.log_weights + _log_survival(self.merits, self.threshold))[used] - self.merits[
            used
        ]
        if counts.sum() < 10 or not np.isfinite(gaps).all():
            return np.inf
        return float(np.sqrt(np.cov(gaps, aweights=counts[used])))

    def best_threshold(self, target: Target) -> float:
        """The threshold with the most effective draws for the time, judging by these."""
        # A guide that sees only some coordinates is not to blame for the weights of the others.
        partial = target.guide is not None and len(target.guide.columns) < target.dimension
        if target.guide is None or self.guide_error > _MOST_GUIDE_ERROR * (1 + 0.7 * partial):
            return UNSCREENED
        undo = np.exp(-_log_survival(self.merits, self.threshold))
        weights, usable = lesson_counts(self.log_weights) / undo, np.isfinite(self.merits)

        def waste(threshold: float) -> float:
            assert target.guide is not None
            survival = np.exp(_log_survival(self.merits, threshold))
            each = target.guide.target.cost * (threshold > UNSCREENED) + survival * target.cost
            return float((undo @ (weights**2 / survival)) * (undo @ each))

        top = np.quantile(self.merits[usable], [0.3, 0.5, 0.7, 0.8, 0.9, 0.95])
        return float(min([UNSCREENED, *top, *(top[-1] + [0.4, 0.8])], key=waste))


def propose(
    target: Target,
    mixture: Mixture,
    threshold: float,
    count: int,
    rng: np.random.Generator,
    *,
    tuning: bool = False,
) -> Proposals:
    """`count` evaluated proposals. With `tuning`, they have merits even if unscreened."""
    points, merits, drawn = np.empty((0, target.dimension)), np.empty(0), 0
    while len(points) < count:
        wanted = (count - len(points)) * ((drawn + 1) / (len(points) + 1) if drawn else 1)
        candidates = mixture.heavy_draws(rng, int(np.ceil(wanted)))
        merit = _merits(target, mixture, candidates, tuning or threshold > UNSCREENED)
        kept = np.log(rng.uniform(size=len(merit))) < _log_survival(merit, threshold)
        points, merits = np.vstack([points, candidates[kept]]), np.r_[merits, merit[kept]]
        drawn += len(candidates)
    cost = target.cost
    if target.guide and threshold > UNSCREENED:
        cost += target.guide.target.cost * drawn / len(points)
    points, merits = points[:count], merits[:count]
    values = target.values(points)
    log_weights = values - mixture.log_density(points) - _log_survival(merits, threshold)
    return Proposals(points, values, log_weights, merits, threshold, cost)


def log_proposal(target: Target, mixture: Mixture, threshold: float, points: Array) -> Array:
    """The density that `propose` draws from, up to the constant that its weights leave out."""
    merits = _merits(target, mixture, points, threshold > UNSCREENED)
    return mixture.log_density(points) + _log_survival(merits, threshold)


def _merits(target: Target, mixture: Mixture, points: Array, needed: bool) -> Array:
    if target.guide is None or not needed:
        return np.zeros(len(points))
    columns = target.guide.columns
    seen = points[:, columns]
    return target.guide.target.values(seen) - mixture.marginal(columns).log_density(seen)


def _log_survival(merits: Array, threshold: float) -> Array:
    if threshold == UNSCREENED:
        return np.zeros(len(merits))
    return np.clip(merits - threshold, _LOG_LEAST_SURVIVAL, 0.0)
