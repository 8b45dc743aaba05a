"""A global search of a sum of squares, whose effort follows its cost and its ruggedness.

Each wave tries points from the prior, and known good points with one coordinate drawn anew, which
finds one period among thousands. Then the best of them, and as many others, descend.
"""

from collections.abc import Callable

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.least_squares import Misfit, descend
from kohlab.inference.modes import Found, Mode, gathered

__all__ = ["explore"]

_FIRST_WORK = 0.01  # nominal seconds of the first wave's values. Each wave doubles it.
_RUGGED_WORK = 0.6  # of the last wave, in a rugged landscape
_MOST_WORK = 2.5  # of the last wave, while the search has not saturated
_LEAST_VALUES, _MOST_VALUES = 256, 2**22  # in a wave
_DESCENTS = 16, 2048  # likewise
_PIECE = 2**16  # values at a time
_RUGGED, _COUNTLESS = 10, 100  # places of different heights, where descents have ended
# Among countless chance fits the best is hardly above the next few, but a true fit stands out.
_RIVALS, _STANDING_OUT = 4, 8.0
_SAME_HEIGHT = 0.01
_PARENTS = 32  # the best places so far, which are varied
_USUAL_ITERATIONS = 15  # of a descent


def explore(
    misfit: Misfit,
    known: Array,
    rng: np.random.Generator,
    watch: Callable[[Array, Array], None] = lambda point, covariance: None,
) -> Found:
    """The modes of the misfit, beginning with those below the points `known`.

    `watch` is told of the best one before each wave.
    """
    places = descend(misfit, known)[0]
    found, work = Found(gathered(places, lambda mode: mode, []), False), _FIRST_WORK
    while True:
        for best in found.modes[:1]:
            watch(best.point, best.scale @ best.scale.T)
        count = int(np.clip(work / misfit.cost, _LEAST_VALUES * work / _FIRST_WORK, _MOST_VALUES))
        descents = np.clip(count / (_USUAL_ITERATIONS * (misfit.dimension + 1)) / 4, *_DESCENTS)
        parents = np.array([place.point for place in places[:_PARENTS]] or known)
        ends, values = descend(misfit, _starts(misfit, parents, count, int(descents), rng))
        if not (modes := gathered(ends, lambda mode: mode, found.modes)):
            return found
        found, places = Found.since(found.modes, modes), _distinct(places + ends)
        if len(places) > _COUNTLESS and places[0].value < places[_RIVALS].value + _STANDING_OUT:
            found = found._replace(saturated=False)
        allowed = _RUGGED_WORK * (len(places) > _RUGGED) if found.saturated else _MOST_WORK
        if max(count, values) * misfit.cost >= allowed or count == _MOST_VALUES:
            return found
        work *= 2


def _starts(
    misfit: Misfit, parents: Array, count: int, descents: int, rng: np.random.Generator
) -> Array:
    """The winners of groups of points, since the best of all would crowd into one wide basin.

    A third of the groups are spread over the prior, and a third along one axis through a parent.
    The rest of the starts are as drawn, since a long slope may lead to a deep place.
    """
    groups, axes = descents // 3, np.arange(misfit.dimension)
    size, chosen = max(2, count // (2 * groups)), []
    for first in range(0, groups, step := max(1, _PIECE // size)):
        number = min(step, groups - first)
        spread, varied = rng.standard_normal((2, number, size, misfit.dimension))
        along = axes == rng.choice(axes, (number, 1, 1))
        points = np.vstack([spread, np.where(along, varied, rng.choice(parents, (number, 1)))])
        values = misfit.values(points.reshape(-1, misfit.dimension)).reshape(-1, size)
        winners = points[np.arange(2 * number), values.argmax(1)]
        chosen += [winners, points[rng.integers(2, size=number) * number + np.arange(number), 0]]
    return np.vstack(chosen)


def _distinct(places: list[Mode]) -> list[Mode]:
    """One for each height, highest first."""
    places = sorted(places, key=lambda place: -place.value)
    heights = np.array([place.value for place in places])
    apart = np.diff(heights, prepend=np.inf) < -_SAME_HEIGHT
    return [place for place, kept in zip(places, apart, strict=True) if kept]
