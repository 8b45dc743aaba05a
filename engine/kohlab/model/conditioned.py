"""Kernels of a process, given that some weighted sums of it over the inputs are zero.

With the process at quadrature nodes m, and A the weights of those sums:

    k′ = k − k(·, m) A (Aᵀ k(m, m) A + slack)⁻¹ Aᵀ k(m, ·)
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.emulators.base import mean_at, mean_cost
from kohlab.model.kernels import Kernel
from kohlab.model.region import Region
from kohlab.model.response import Bordered, Moments, Response
from kohlab.model.site import Site
from kohlab.model.terms import Border
from kohlab.priors.marginal import spread_of

__all__ = ["Orthogonal", "Shrunk"]

_JITTER = 1e-9  # of each sum's variance, since two parameters may have one effect
_STEP = 1e-3  # of a prior's spread. The secant over it is the slope, and has an exact gradient.

# A [batch or 1, nodes, sums], and the way from its adjoint to the gradient by θ.
_Sums = tuple[Array, Callable[[Array], Array | float]]


class _Conditioned(Kernel):
    def __init__(self, kernel: Kernel, region: Region, slack: Array | float) -> None:
        self._kernel, self._nodes, self._slack = kernel, region.nodes, slack
        self.unknowns = kernel.unknowns

    @abstractmethod
    def _sums(self, theta: Array, gradient: bool) -> _Sums: ...

    def extra_cost(self, count: int) -> float:
        nodes, size = len(self._nodes), len(self._nodes) + count
        own = linalg.seconds(4 * nodes * size**2, 1.5 * size**2 - 0.8 * count**2, calls=3)
        return own + self._kernel.extra_cost(size)

    def at(self, inputs: pd.DataFrame) -> Response:
        nodes = len(self._nodes)
        respond = self._kernel.at(pd.concat([self._nodes, inputs], ignore_index=True))

        def moments(theta: Array, own: Array | None, gradient: bool) -> Moments:
            prior, (sums, pull) = respond(theta, own, gradient), self._sums(theta, gradient)
            whole = linalg.symmetric(np.asarray(prior.covariance))
            factor, rows = self._whitened(whole[..., :nodes], sums)

            def pullback(_: Array, adjoint: Array | None) -> tuple[Array, Array | None]:
                assert adjoint is not None
                # k′ = T k Tᵀ, where T = [−P Aᵀ, I] and P are the sums' regression coefficients.
                coefficients = linalg.solve(factor, rows.copy(), transposed=True)
                by_cross = -linalg.symmetric(adjoint) @ coefficients
                by_sums = np.concatenate([-sums @ coefficients.mT @ by_cross, by_cross], 1)
                by_whole = np.zeros_like(whole)
                by_whole[..., :nodes], by_whole[:, nodes:, nodes:] = by_sums @ sums.mT, adjoint
                by_theta, by_own = prior.pullback(np.zeros(whole.shape[:2]), by_whole)
                return by_theta + pull(2 * whole[:, :nodes] @ by_sums), by_own

            return Moments(
                prior.mean[:, nodes:], whole[:, nodes:, nodes:] - rows @ rows.mT, pullback
            )

        return moments

    def bordered_at(self, inputs: pd.DataFrame, size: int) -> Border:
        nodes, together = len(self._nodes), pd.concat([self._nodes, inputs], ignore_index=True)
        bordered = self._kernel.bordered_at(together, nodes + size)

        def moments(theta: Array, own: Array) -> Bordered:
            mean, variances, border = bordered(theta, own)
            _, rows = self._whitened(border[..., :nodes], self._sums(theta, False)[0])
            return Bordered(
                mean[:, nodes:],
                np.maximum(variances[:, nodes:] - np.vecdot(rows, rows), 0),
                border[:, nodes:, nodes:] - rows @ rows[:, :size].mT,
            )

        return moments

    def _whitened(self, with_nodes: Array, sums: Array) -> tuple[Array, Array]:
        """The factor L of the sums' covariance, and k(inputs, m) A L⁻ᵀ."""
        nodes, with_sums = len(self._nodes), with_nodes @ sums
        factor = sums.mT @ with_sums[:, :nodes]
        linalg.diagonal(factor)[:] += _JITTER * linalg.diagonal(factor) + self._slack
        linalg.cholesky(factor)
        return factor, linalg.solve(factor, with_sums[:, nodes:].copy())


class Shrunk(_Conditioned):
    """The process's density gains the factor exp(−penalty × its mean square / 2)."""

    def __init__(self, kernel: Kernel, region: Region, penalty: float) -> None:
        super().__init__(kernel, region, 1 / (penalty * region.weights))

    def _sums(self, theta: Array, gradient: bool) -> _Sums:
        return np.eye(len(self._nodes))[None], lambda _: 0.0


class Orthogonal(_Conditioned):
    """∫ δ ∂f/∂θ dx = 0 for each free parameter. Kinds of point count in units of their spreads."""

    def __init__(self, kernel: Kernel, site: Site, region: Region) -> None:
        super().__init__(kernel, region, np.finfo(float).tiny ** 0.5)
        given = [site.dataset.parameters[name] for name in site.data.parameters]
        steps = np.diag([_STEP * spread_of(own) * (own.fixed is None) for own in given])
        # Without a free parameter, one sum of zeros is left.
        moved = steps[steps.any(1)] if steps.any() else np.zeros((1, len(given)))
        self._shifts = np.vstack([np.zeros(len(given)), moved])
        self._weights = region.weights / site.spreading(region.nodes).sum(0) ** 2 / _STEP
        self._source, self._simulate = site.source, mean_at(site.source, region.nodes)

    def extra_cost(self, count: int) -> float:
        slopes = len(self._shifts) * mean_cost(self._source, len(self._nodes))
        return super().extra_cost(count) + slopes

    def _sums(self, theta: Array, gradient: bool) -> _Sums:
        near = theta[:, None] + self._shifts
        rows = near.reshape(len(theta) * len(self._shifts), theta.shape[1])
        simulated = self._simulate(rows, None, gradient)
        means = simulated.mean.reshape(*near.shape[:2], -1)

        def pullback(by_sums: Array) -> Array:
            by_shifted = by_sums.mT * self._weights
            by_means = np.concatenate([-by_shifted.sum(1, keepdims=True), by_shifted], 1)
            by_rows = simulated.pullback(by_means.reshape(simulated.mean.shape), None)[0]
            return by_rows.reshape(near.shape).sum(1)

        return ((means[:, 1:] - means[:, :1]) * self._weights).mT, pullback
