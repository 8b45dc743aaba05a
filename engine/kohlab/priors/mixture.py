"""A joint prior as a mixture of normals, mapped from normal scores by Rosenblatt's transform."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.cluster.vq import kmeans2

from kohlab.arrays import Array
from kohlab.priors.families import log_normal_density

__all__ = ["NormalMixture", "fitted_mixture"]

_NEWTON_STEPS, _EXACT = 60, 1e-11  # at most, and the error in a score at which they end
_COUNTS = 1, 2, 3, 5, 8, 12, 18  # of components, tried until two in a row predict no better
_EM_STEPS, _RIDGE = 60, 1e-8  # the latter in units of the draws' own covariance
_FOLD = 50  # consecutive draws that are held out together, since a chain's are alike


@dataclass(frozen=True, eq=False)
class NormalMixture:
    weights: Array  # [components]
    means: Array  # [components, dimension]
    roots: Array  # [components, dimension, dimension] lower triangular

    @cached_property
    def _inverses(self) -> Array:
        return np.linalg.inv(self.roots).astype(float)

    @cached_property
    def _sds(self) -> Array:
        """Of each coordinate, given those before it."""
        return np.einsum("kii->ki", self.roots)

    def marginal(self, axis: int) -> NormalMixture:
        sds = np.linalg.norm(self.roots[:, axis], axis=1)
        return NormalMixture(self.weights, self.means[:, [axis]], sds[:, None, None])

    def log_components(self, points: Array) -> Array:
        """[points, components]"""
        return np.log(self.weights) + self._log_terms(self._whitened(points)).sum(2)

    def __call__(self, scores: Array) -> tuple[Array, Array]:
        """The points [batch, dimension], and ∂ point / ∂ score."""
        if len(self.weights) == 1:
            return self.means + scores @ self.roots[0].T, self.roots.repeat(len(scores), 0)
        points = np.zeros_like(scores)
        whitened = np.zeros((len(scores), *self.means.shape))
        log_shares = np.tile(np.log(self.weights), (len(scores), 1))
        for axis, wanted in enumerate(scores.T):
            centres = self.means[:, axis] + np.vecdot(whitened, self.roots[:, axis])
            sds, log_shares = self._sds[:, axis], special.log_softmax(log_shares, 1)
            points[:, axis] = _quantile(log_shares, centres, sds, wanted)
            whitened[..., axis] = (points[:, axis, None] - centres) / sds
            log_shares += log_normal_density(whitened[..., axis]) - np.log(sds)
        slopes = np.nan_to_num(self.scores(points)[1]) + 1e-100 * np.eye(scores.shape[1])
        return points, np.linalg.inv(slopes).astype(float)

    def scores(self, points: Array) -> tuple[Array, Array]:
        """The inverse, and ∂ score / ∂ point."""
        whitened = self._whitened(points)
        terms = self._log_terms(whitened)
        log_shares = special.log_softmax(np.log(self.weights)[:, None] + terms.cumsum(2) - terms, 1)
        scores, signs = _scores(log_shares, whitened)
        relative = log_shares - log_normal_density(scores)[:, None]
        direct = np.exp(relative + log_normal_density(whitened))[..., None] * self._inverses
        # The components' shares also move, with the coordinates before.
        tails = np.exp(relative + special.log_ndtr(signs[:, None] * whitened))
        tails -= np.exp(log_shares) * tails.sum(1, keepdims=True)
        pulls = -whitened[..., None] * self._inverses
        shifting = (signs[:, None] * tails)[..., None] * (pulls.cumsum(2) - pulls)
        return scores, (direct + shifting).sum(1)

    def _whitened(self, points: Array) -> Array:
        return np.matvec(self._inverses, points[:, None] - self.means)

    def _log_terms(self, whitened: Array) -> Array:
        return log_normal_density(whitened) - np.log(self._sds)


def _scores(log_shares: Array, whitened: Array) -> tuple[Array, Array]:
    """Of mixtures over axis 1, each from its nearer tail, which keeps its digits."""
    below, above = (
        np.logaddexp.reduce(log_shares + special.log_ndtr(sign * whitened), 1) for sign in (1, -1)
    )
    signs = np.where(below < above, 1.0, -1.0)
    return signs * special.ndtri_exp(np.minimum(below, above)), signs


def _quantile(log_shares: Array, centres: Array, sds: Array, wanted: Array) -> Array:
    """By Newton's steps on the score, which bisect where they would leave their bracket."""
    own = centres + sds * wanted[:, None]
    low, high, points = own.min(1), own.max(1), np.vecdot(np.exp(log_shares), own)
    rows, last = np.flatnonzero(np.isfinite(points)), np.full(len(points), np.inf)
    for _ in range(_NEWTON_STEPS):
        here, shares = points[rows], log_shares[rows]
        whitened = (here[:, None] - centres[rows]) / sds
        scores = _scores(shares, whitened)[0]
        gaps = scores - wanted[rows]
        low[rows], high[rows] = np.where(gaps < 0, [here, high[rows]], [low[rows], here])
        log_slopes = shares + log_normal_density(whitened) - log_normal_density(scores)[:, None]
        newton = here - gaps / (np.exp(log_slopes) @ (1 / sds) + 1e-300)
        sound = (low[rows] <= newton) & (newton <= high[rows]) & (np.abs(gaps) < last[rows] / 2)
        going, last[rows] = np.abs(gaps) > _EXACT, np.abs(gaps)
        points[rows[going]] = np.where(sound, newton, (low[rows] + high[rows]) / 2)[going]
        if not len(rows := rows[going]):
            break
    return points


def fitted_mixture(draws: Array) -> NormalMixture:
    """By expectation-maximisation, with as many components as held-out draws ask for."""
    centre, root = draws.mean(0), np.linalg.cholesky(np.atleast_2d(np.cov(draws.T)))
    whitened = np.linalg.solve(root, (draws - centre).T).T
    held, scores = (
        np.arange(len(draws)) // min(_FOLD, len(draws) // 10) % 3 == 0,
        dict[int, float](),
    )
    for count in _COUNTS:
        trial = _maximised(whitened[~held], count)
        scores[count] = np.logaddexp.reduce(trial.log_components(whitened[held]), 1).sum()
        if (best := max(scores, key=scores.__getitem__)) not in list(scores)[-2:]:
            break
    found = _maximised(whitened, best)
    return NormalMixture(found.weights, centre + found.means @ root.T, root @ found.roots)


def _maximised(points: Array, count: int) -> NormalMixture:
    count, dimension = min(count, len(np.unique(points, axis=0))), points.shape[1]
    shares = np.eye(count)[kmeans2(points, count, minit="++", rng=0, missing="warn")[1]]
    for _ in range(_EM_STEPS if count > 1 else 1):
        shares = shares[:, shares.sum(0) > dimension + 1]
        totals = shares.sum(0)
        means = shares.T @ points / totals[:, None]
        offsets = points - means[:, None]
        scatters = (offsets * shares.T[..., None]).mT @ offsets
        # A few draws of the mean shape keep a light component from collapsing.
        scatters += dimension * scatters.sum(0) / len(points)
        covariances = scatters / (totals + dimension)[:, None, None] + _RIDGE * np.eye(dimension)
        mixture = NormalMixture(totals / totals.sum(), means, np.linalg.cholesky(covariances))
        shares = special.softmax(mixture.log_components(points), 1)
    return mixture
