"""The likelihood of very many observations, whose processes live on a grid."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.data.types import Dataset
from kohlab.model import linalg
from kohlab.model.anchor import ANCHORED_SHARE
from kohlab.model.emulators.base import Emulator
from kohlab.model.grid import Compressed, Grid, grid_of
from kohlab.model.likelihood import Likelihood
from kohlab.model.response import Moments, Source
from kohlab.model.terms import Term

__all__ = ["Gridded", "likelihood_of"]


def likelihood_of(dataset: Dataset, name: str, source: Source) -> Likelihood:
    grid = grid_of(dataset, name)
    return Gridded(dataset, name, source, grid) if grid else Likelihood(dataset, name, source)


class _Observed(NamedTuple):
    compressed: Compressed
    residuals: Array

    def condition(self, cross: Array) -> tuple[Array, Array]:
        """As `Normal.condition`, for covariances with the nodes."""
        weights = self.compressed.at_nodes(self.residuals[:, None])
        return np.vecdot(cross, weights), self.compressed.rows(cross)


class Gridded(Likelihood):
    """Processes and emulators are interpolated. A formula, which may have peaks, is not."""

    def __init__(self, dataset: Dataset, name: str, source: Source, grid: Grid) -> None:
        self.grid = grid
        super().__init__(dataset, name, source, grid.nodes)
        self.dense = True

    def is_at_known(self, term: Term) -> bool:
        return term.random or (term is self.simulator and isinstance(self.source, Emulator))

    def at_observed(self, term: Term, mean: Array) -> Array:
        """From a mean of `moments`."""
        return self.grid.spread(mean) if self.is_at_known(term) else mean

    def residuals(self, means: Iterable[Array], theta: Array, values: Array) -> Array:
        total = np.zeros((len(theta), len(self.output)))
        for term, mean, respond in zip(self.terms, means, self._responses, strict=True):
            if self.is_at_known(term):
                total += self.grid.spread(mean) if mean.any() else 0.0
            else:
                total += respond(theta, self.own(term, values), False).mean
        return self.output - total

    def covariance(self, blocks: Iterable[Array | None], values: Array) -> Array:
        """The whole of K at the nodes, without the noise."""
        nothing = np.zeros((len(values), len(self.known), len(self.known)))
        return linalg.symmetric(sum((own for own in blocks if own is not None), nothing))

    def compressed(self, covariance: Array, values: Array) -> Compressed:
        return Compressed(self.grid, covariance, self.noise.variances(self.own(self.noise, values)))

    def conditioned(
        self, residuals: Array, covariance: Array, values: Array
    ) -> tuple[_Observed, Array]:
        return _Observed(self.compressed(covariance, values), residuals), residuals

    def weighted(self, rows: Array, covariance: Array, values: Array) -> Array:
        return self.compressed(linalg.symmetric(covariance), values).weighted(rows)

    def misses_of(self, parts: list[Moments]) -> Array:
        pairs = zip(self.terms, parts, strict=True)
        return self.output - sum(self.at_observed(t, p.mean) for t, p in pairs if p.mean.any())

    def __call__(
        self, theta: Array, values: Array, gradient: bool
    ) -> tuple[Array, tuple[Array, Array] | None]:
        simulated, *biases = parts = self.moments(theta, values, gradient)
        misses = np.broadcast_to(self.misses_of(parts), (len(theta), len(self.output)))[:, None]
        rest = self.covariance((bias.covariance for bias in biases), values)
        whole = self.compressed(rest + self.covariance([simulated.covariance], values), values)
        # The covariances that share the determinant.
        shares, tau = [(1.0, whole)], self.columns[self.simulator][:1]
        if self.anchor:
            held = rest + values[:, tau, None] ** 2 * self.anchor.shape + self.anchor.floor
            shares = [(1 - ANCHORED_SHARE, whole), (ANCHORED_SHARE, self.compressed(held, values))]
        log_determinant = sum(share * own.log_determinant for share, own in shares)
        value = whole.squares(misses)[:, 0] + log_determinant + misses.shape[2] * np.log(2 * np.pi)
        value = sum(part.log_evidence for part in parts) - value / 2
        if not gradient:
            return value, None

        at_nodes, weights = whole.at_nodes(misses), whole.weighted(misses)[:, 0]
        by_error = by_rest = (at_nodes.mT * at_nodes - shares[0][0] * whole.precision) / 2
        by_theta, by_values = np.zeros_like(theta), np.zeros_like(values)
        if self.anchor:
            by_held = -ANCHORED_SHARE / 2 * shares[1][1].precision
            by_rest = by_error + by_held
            by_values[:, tau] = (
                2 * values[:, tau] * np.tensordot(by_held, self.anchor.shape)[:, None]
            )
        noise = self.own(self.noise, values)
        variances, left = self.noise.variances(noise), sum(s * own.left() for s, own in shares)
        by_variances = (weights**2 - (1 - left / variances) / variances) / 2
        by_values[:, self.columns[self.noise]] = self.noise.pullback(noise, by_variances)
        for term, part in zip(self.terms, parts, strict=True):
            adjoint = by_error if term is self.simulator else by_rest
            by_mean = at_nodes[:, 0] if self.is_at_known(term) else weights
            self._pull(term, part, by_mean, adjoint, by_theta, by_values)
        return value, (by_theta, by_values)

    def simulate(self, theta: Array, values: Array, rng: np.random.Generator) -> Array:
        parts = self.moments(theta, values)
        root = linalg.root(self.covariance((part.covariance for part in parts), values)[0])
        process = self.grid.spread(root @ rng.standard_normal(root.shape[1]))
        sds = np.sqrt(self.noise.variances(self.own(self.noise, values))[0])
        return rng.normal((self.output - self.misses_of(parts)).ravel() + process, sds)

    @property
    def cost(self) -> float:
        count = len(self.known if self.is_at_known(self.simulator) else self.output)
        return self.own_cost(True) * (1 + bool(self.anchor)) + self.source.cost(
            count, self.inferred
        )

    @property
    def frozen_cost(self) -> float:
        return self.cost

    def own_cost(self, dense: bool) -> float:
        return self.grid.cost + sum(term.extra_cost(len(self.known)) for term in self.biases)
