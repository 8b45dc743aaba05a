"""What the likelihood asks of a simulator or its emulator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import pandas as pd

from kohlab.arrays import Array
from kohlab.model.scaling import Scale

__all__ = ["Bordered", "Moments", "Response", "Source"]


@dataclass(frozen=True)
class Moments:
    """The standardised output f(x, θ) at n inputs, for a batch of θ."""

    mean: Array  # [batch, n]
    covariance: Array | None  # lower triangles [batch, n, n]; None where f is known exactly
    # From the adjoints of both to gradients by θ and by any inferred hyperparameters.
    pullback: Callable[[Array, Array | None], tuple[Array, Array | None]]
    log_evidence: Array | float = 0.0  # log p(simulations), where hyperparameters are inferred


# Takes θ in the user's units, hyperparameters (None to hold them), and if a pullback is wanted.
Response = Callable[[Array, Array | None, bool], Moments]


class Bordered(NamedTuple):
    """As much of a process at n inputs as conditioning on the first few of them needs.

    Unlike a whole covariance, it grows only in proportion to n.
    """

    mean: Array  # [batch, n]
    variances: Array  # [batch, n]
    border: Array  # [batch, n, few] the covariances with those


class Source(Protocol):
    @property
    def scale(self) -> Scale: ...

    def at(self, inputs: pd.DataFrame) -> Response: ...

    def cost(self, count: int, inferred: bool) -> float:
        """Nominal seconds for one θ at `count` inputs."""
