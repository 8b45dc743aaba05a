"""Looking for what a proposal misses, which its own weights can never show.

Many short NUTS chains set out from a weighted sample. Where the sample is right they stay in it.
"""

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.diagnostics import squared_scores
from kohlab.inference.flow import Flow
from kohlab.inference.mixture import Mixture, resample
from kohlab.inference.moves import DualAveraging, nuts_step
from kohlab.inference.state import empty
from kohlab.inference.target import Target

__all__ = ["scout"]

_WORK, _SCOUTS = 0.25, (2, 256)  # nominal seconds; and chains
_TRANSITIONS, _DEPTH = 8, 3
_LEAST_TRANSITIONS = 2  # in a costly model
_STEP, _ACCEPTANCE = 0.5, 0.8


def scout(
    target: Target, shape: Mixture | Flow, points: Array, weights: Array, rng: np.random.Generator
) -> Array:
    """A table of where they went and of the values there. Outlying points start more of them."""
    affordable = _WORK / (2**_DEPTH * 2 * target.cost)
    count = int(np.clip(affordable / _TRANSITIONS, *_SCOUTS))
    points = points[resample(rng, weights * (1 + squared_scores(points.T, weights).max(0)), count)]
    here, step, walked = (points, empty(), empty()), DualAveraging.starting(_STEP, _ACCEPTANCE), []
    for _ in range(int(np.clip(affordable / count, _LEAST_TRANSITIONS, _TRANSITIONS))):
        moved = nuts_step(target, shape, *here, step, _DEPTH, rng)
        here, step = moved[:3], moved.averaging
        walked.append(np.column_stack([moved.points, moved.values]))
    return np.vstack(walked)
