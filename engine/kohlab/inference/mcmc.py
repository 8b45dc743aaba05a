"""Chains that alternate one NUTS step with many independence steps."""

from dataclasses import dataclass

import numpy as np

from kohlab.arrays import Array
from kohlab.inference import diagnostics
from kohlab.inference.chains import REPORT_WORK, Chains
from kohlab.inference.moves import DEEP
from kohlab.inference.proposals import Proposals
from kohlab.inference.state import extended
from kohlab.inference.target import Target

__all__ = ["Mcmc"]

_LONGEST_PIECE = 0.8  # nominal seconds of independence steps, even in a costly model


@dataclass(kw_only=True)
class Mcmc(Chains):
    independence_steps_left: int = 0  # in the present sweep

    def _sample(self, target: Target, rng: np.random.Generator) -> None:
        """The better the proposal, the more of a sweep it gets. A long one takes several calls."""
        nuts_cost, independence_cost = self._costs(target)
        ratio = 0.15 if self.depth == DEEP else np.clip(60 * self.efficiency, 1, 8)  # of time
        sweep = max(1, int(ratio * nuts_cost / independence_cost))
        thin = int(np.clip(0.4 / max(self.efficiency, 1e-9), 1, sweep))
        piece = thin * int(np.ceil(_LONGEST_PIECE / (thin * independence_cost)))

        draws: list[Array] = []
        diverging: list[np.ndarray] = []
        until = self.work + REPORT_WORK
        while self.work < until:
            diverged = np.zeros(self.chains, bool)
            if not (self.nuts_steps and self.independence_steps_left):
                diverged = self._nuts_step(target, rng).diverged
                self.nuts_steps, self.independence_steps_left = self.nuts_steps + 1, sweep
                self.work += nuts_cost
            count = min(piece, self.independence_steps_left)
            visited, proposals = self._independence_steps(target, count, rng)
            draws.append(visited[::-thin][::-1])
            self._remember(proposals)
            diverging.append(np.zeros(draws[-1].shape[:2], bool))
            diverging[-1][0] = diverged
            self.independence_steps_left -= count
            self.work += count * independence_cost
        self.draws = extended(self.draws, np.concatenate(draws).swapaxes(0, 1), axis=1)
        self.diverging = extended(self.diverging, np.concatenate(diverging).T, axis=1)

    def _remember(self, proposals: Proposals) -> None:
        """Keep what surprised the flow, in case it must be tuned again."""
        if len(proposals.values) > 20 and np.isfinite(proposals.values).any():
            log_counts = diagnostics.log_clipped_weights(proposals.log_weights)
            rows = np.argsort(-proposals.log_weights)[: 1 + len(log_counts) // 200]
            self.add_examples(proposals.points[rows], proposals.values[rows], log_counts[rows])
