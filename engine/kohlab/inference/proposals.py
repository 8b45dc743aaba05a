"""Independent proposals, drawn from the flow and the mixture together."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.flow import Flow
from kohlab.inference.mixture import Mixture
from kohlab.inference.target import Target

__all__ = ["Proposals", "Proposer"]

_FAR = 40.0  # a normal score whose prior density underflows
_SHARES = np.linspace(0.1, 0.9, 5)  # of the flow. Each part keeps some, in case the other errs.


class Proposals(NamedTuple):
    points: Array
    values: Array  # the target's log density
    log_weights: Array  # target over proposer

    @classmethod
    def of(cls, table: Array) -> Proposals:
        """From their columns side by side."""
        return cls(table[:, :-2], *table[:, -2:].T)


@dataclass(frozen=True)
class Proposer:
    """The flow follows the shape of one mode. The mixture reaches all the others."""

    mixture: Mixture
    flow: Flow | None = None
    flow_share: float = 0.0

    @property
    def cost(self) -> float:
        """Nominal seconds for each proposal, besides the target's."""
        return self.mixture.cost + (self.flow.cost if self.flow else 0.0)

    def propose(self, target: Target, count: int, rng: np.random.Generator) -> Proposals:
        points = self.mixture.heavy_draws(rng, count)
        if self.flow:
            flowing = rng.uniform(size=count) < self.flow_share
            points[flowing] = self.flow.draws(rng, int(flowing.sum()))
        # Far in the flow's tails a draw may overflow, and there the prior leaves no density.
        values = target.values(points := np.clip(np.nan_to_num(points, nan=_FAR), -_FAR, _FAR))
        log_weights = values - self.log_density(points)
        return Proposals(
            points, values, np.where(np.abs(points).max(1) < _FAR, log_weights, -np.inf)
        )

    def log_density(self, points: Array) -> Array:
        if not self.flow:
            return self.mixture.log_density(points)
        return np.logaddexp(
            np.log(1 - self.flow_share) + self.mixture.log_density(points),
            np.log(self.flow_share) + self.flow.log_density(points),
        )

    def best_share(self, points: Array, counts: Array) -> float:
        """The flow's share that explains points best. Neither part may have learnt from them."""
        assert self.flow
        own = self.flow.log_density(points), self.mixture.log_density(points)
        mixed = np.logaddexp(
            np.log(_SHARES)[:, None] + own[0], np.log1p(-_SHARES)[:, None] + own[1]
        )
        return float(_SHARES[np.argmax(np.nan_to_num(mixed) @ counts)])
