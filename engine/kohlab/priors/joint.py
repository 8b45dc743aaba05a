"""One prior over all the unknowns, made of independent blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kohlab.arrays import Array
from kohlab.priors.families import NormalMap

__all__ = ["Block", "JointPrior", "Unknown", "columns_of", "merged"]

Pullback = Callable[[Array], Array]

_FAR, _BISECTIONS = 12.0, 48  # the scores among which a value is sought, to rounding


class Block(ABC):
    """The prior of several unknowns together. Each of them names it, in the map's order."""

    @property
    def cost(self) -> float:
        """Nominal seconds for one point, beyond those of separate priors."""
        return 0.0

    @abstractmethod
    def __call__(self, scores: Array) -> tuple[Array, Array]:
        """Values [batch, members], and the lower triangular ∂ value / ∂ score of each row."""

    @abstractmethod
    def inverse(self, values: Array) -> Array: ...


@dataclass(frozen=True)
class Unknown:
    name: str
    prior: NormalMap | Block
    unit: float = 1.0  # its value times this is in the user's units


class JointPrior:
    """Unknowns with one map share a call of it."""

    def __init__(self, unknowns: Sequence[Unknown]) -> None:
        columns: dict[NormalMap | Block, list[int]] = {}
        for column, unknown in enumerate(unknowns):
            columns.setdefault(unknown.prior, []).append(column)
        self._columns = [(prior, np.array(indices)) for prior, indices in columns.items()]

    @property
    def cost(self) -> float:
        return sum(prior.cost for prior, _ in self._columns if isinstance(prior, Block))

    def values(self, scores: Array) -> Array:
        return self(scores)[0]

    def inverse(self, values: Array) -> tuple[Array, Array]:
        """The scores of values, and the slopes there. Out of its prior's reach, a score is ±inf.

        A constant has no score of its own, and gets NaN, as does NaN.
        """
        scores, slopes = np.empty((2, *values.shape))
        with np.errstate(all="ignore"):
            for prior, columns in self._columns:
                if isinstance(prior, Block):
                    scores[:, columns] = prior.inverse(values[:, columns])
                    slopes[:, columns] = np.einsum("bii->bi", prior(scores[:, columns])[1])
                else:
                    scores[:, columns] = _bisected(prior, values[:, columns])
                    slopes[:, columns] = prior(scores[:, columns])[1]
        return scores, slopes

    def __call__(self, scores: Array) -> tuple[Array, Pullback]:
        """The values of normal scores [batch, unknowns], and the way back for a gradient."""
        values, slopes, blocks = np.empty_like(scores), np.zeros_like(scores), []
        for prior, columns in self._columns:
            if isinstance(prior, Block):
                values[:, columns], jacobian = prior(scores[:, columns])
                blocks.append((columns, jacobian))
            else:
                values[:, columns], slopes[:, columns] = prior(scores[:, columns])

        def pullback(by_values: Array) -> Array:
            by_scores = by_values * slopes
            for columns, jacobian in blocks:
                by_scores[:, columns] = np.vecmat(by_values[:, columns], jacobian)
            return by_scores

        return values, pullback


def _bisected(prior: NormalMap, values: Array) -> Array:
    scores, step = np.zeros_like(values), _FAR
    least, most = prior(np.array([-_FAR, _FAR]))[0]
    for _ in range(_BISECTIONS):
        scores += np.where(prior(scores)[0] < values, step := step / 2, -step)
    scores = np.where(values < least, -np.inf, np.where(values > most, np.inf, scores))
    return np.where(np.isnan(values) | (least == most), np.nan, scores)


def merged(*lists: Sequence[Unknown]) -> list[Unknown]:
    """Unknowns of one name are one unknown."""
    return list({unknown.name: unknown for unknowns in lists for unknown in unknowns}.values())


def columns_of(some: Sequence[Unknown], among: Sequence[Unknown]) -> np.ndarray:
    column = {unknown.name: index for index, unknown in enumerate(among)}
    return np.array([column[unknown.name] for unknown in some], int)
