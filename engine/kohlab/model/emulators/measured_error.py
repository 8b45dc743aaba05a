"""The covariance of an emulator's error, measured by leaving design points out.

At one θ the error is a curve over the points. Its covariance is τ² v(θ) Σ plus a floor, where v is
the Gaussian process's variance and τ is inferred. Few design points give a Σ whose small
eigenvalues are far too small, and precise data would lean on just those. So each eigenvalue is
measured on design points that had no part in its eigenvector (Abadir, Distaso and Žikeš 2014).
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.response import Bordered, Moments, Response

__all__ = ["ErrorCurves", "Spectrum", "bordered", "folds_of", "spectrum", "widened", "with_error"]

_MOST_FOLDS = 20


class Spectrum(NamedTuple):
    """Σ = curvesᵀ curves with curves = mixing × errors, whatever points the errors are taken at."""

    mixing: Array  # [curves, design points]
    unseen: float  # the share of a new error's variance that lies along none of the curves


class ErrorCurves(NamedTuple):
    curves: Array  # [curves, n] for v(θ) = τ = 1
    floor: Array  # [n, n] the same at every θ, so it can draw θ nowhere


def folds_of(count: int, most: int = _MOST_FOLDS) -> list[np.ndarray]:
    return np.array_split(np.random.default_rng(0).permutation(count), min(count, most))


def spectrum(errors: Array, splits: Iterable[tuple[Array, Array]], signal: float = 1.0) -> Spectrum:
    """From standardised errors [design points, points], and pairs of kept and held-out ones.

    Only the share `signal` of their variance is the emulator's. The rest is noise, of variance
    1 − signal at every point, and is taken out. The result is scaled back up by 1 / signal.
    """
    count, points = errors.shape
    left, singular, _ = np.linalg.svd(errors, full_matrices=False)
    rank = int(np.sum(singular > 1e-7 * singular[0]))
    along, total = np.zeros(rank), 0.0
    for kept, held in splits:
        axes = np.linalg.svd(kept, full_matrices=False)[2][:rank]
        along[: len(axes)] += ((held @ axes.T) ** 2).sum(0) / count
        total += (held**2).sum() / count
    if not rank or not total:
        return Spectrum(np.zeros((1, count)), 0.0)
    variances = optimize.isotonic_regression(along, increasing=False).x
    variances = np.maximum(variances, singular[:rank] ** 2 / count)
    # No direction holds less than its share of the signal, nor more than all of it.
    unmixed = (variances - (1 - signal)) / signal
    variances = np.clip(unmixed, variances, np.maximum(variances, points))
    mixing = (left[:, :rank] * np.sqrt(variances) / singular[:rank]).T
    return Spectrum(mixing, max(0.0, 1 - along.sum() / total))


def with_error(sized: Response, error: ErrorCurves) -> Response:
    """`sized` gives v(θ) in place of a covariance: [batch, n], or [batch, 1] if all points share
    it. The result takes τ before the unknowns of `sized`."""
    shape = error.curves.T @ error.curves

    def respond(theta: Array, own: Array | None, gradient: bool) -> Moments:
        moments, scale, sds = _sds(sized, theta, own, gradient)

        def pullback(by_mean: Array, by_covariance: Array | None) -> tuple[Array, Array | None]:
            assert by_covariance is not None
            weighted = linalg.symmetric(by_covariance * shape)
            by_logs = 2 * sds * (weighted * sds[:, None]).sum(2)
            by_logs = by_logs.reshape(*sds.shape, -1).sum(2)
            by_theta, by_rest = moments.pullback(by_mean, by_logs * (scale / sds) ** 2 / 2)
            by_scale = by_logs.sum(1, keepdims=True) / scale
            return by_theta, by_scale if by_rest is None else np.hstack([by_scale, by_rest])

        covariance = sds[:, :, None] * sds[:, None] * shape
        covariance += error.floor
        return Moments(moments.mean, covariance, pullback, moments.log_evidence)

    return respond


def widened(held: Response, factor: float) -> Response:
    """A held process's own covariance, with its sds multiplied by `factor` and by τ."""

    def respond(theta: Array, own: Array | None, gradient: bool) -> Moments:
        moments, scale = held(theta, None, gradient), np.ones((1, 1)) if own is None else own
        squares = (factor * scale[..., None]) ** 2
        covariance = np.asarray(moments.covariance)

        def pullback(by_mean: Array, by_covariance: Array | None) -> tuple[Array, Array | None]:
            assert by_covariance is not None
            by_own = squares * by_covariance
            by_scale = 2 * linalg.symmetric(by_own * covariance).sum((1, 2))[:, None] / scale
            return moments.pullback(by_mean, by_own)[0], by_scale

        return Moments(moments.mean, squares * covariance, pullback)

    return respond


def bordered(
    sized: Response, error: ErrorCurves, few: int
) -> Callable[[Array, Array | None], Bordered]:
    variances, border = (error.curves**2).sum(0), error.curves.T @ error.curves[:, :few]

    def respond(theta: Array, own: Array | None) -> Bordered:
        moments, _, sds = _sds(sized, theta, own, False)
        return Bordered(
            moments.mean,
            sds**2 * variances + np.diag(error.floor),
            sds[:, :, None] * sds[:, None, :few] * border + error.floor[:, :few],
        )

    return respond


def _sds(
    sized: Response, theta: Array, own: Array | None, gradient: bool
) -> tuple[Moments, Array, Array]:
    """The response, τ, and τ √v."""
    scale = np.ones((len(theta), 1)) if own is None else own[:, :1]
    moments = sized(theta, None if own is None or own.shape[1] == 1 else own[:, 1:], gradient)
    assert moments.covariance is not None
    return moments, scale, scale * np.sqrt(np.maximum(moments.covariance, 1e-30))
