"""The coordinates in which NUTS moves: those that make the target most like a standard normal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.flow import Flow
from kohlab.inference.mixture import Mixture, pick

__all__ = ["Placed", "chart"]

_STEP = 1e-6  # for the flow's Jacobian. NUTS stays exact whatever the error of its gradient.


class Placed(NamedTuple):
    points: Array
    log_factor: Array  # what the target's log density gains in these coordinates
    pullback: Callable[[Array], Array]  # from the target's gradient to that of the sum


Chart = tuple[Array, Callable[[Array], Placed]]


def chart(shape: Mixture | Flow, points: Array, rng: np.random.Generator) -> Chart:
    """The coordinates of `points`, and the map from any coordinates back."""
    return _of_flow(shape, points) if isinstance(shape, Flow) else _of_mixture(shape, points, rng)


def _of_flow(flow: Flow, points: Array) -> Chart:
    """Its noise (Hoffman et al. 2019, neural transport)."""
    count, dimension = points.shape
    shifts = _STEP * np.eye(1 + dimension, dimension, -1)

    def place(noise: Array) -> Placed:
        offsets, log_volumes = flow.offsets((noise[:, None] + shifts).reshape(-1, dimension))
        offsets, log_volumes = offsets.reshape(count, -1, dimension), log_volumes.reshape(count, -1)
        jacobian, slopes = ((a[:, 1:] - a[:, :1]) / _STEP for a in (offsets, log_volumes))
        return Placed(
            flow.origin + offsets[:, 0],
            log_volumes[:, 0],
            lambda gradients: np.matvec(jacobian, gradients) + slopes,
        )

    return flow.noise(points), place


def _of_mixture(mixture: Mixture, points: Array, rng: np.random.Generator) -> Chart:
    """Whitened by a component k, drawn from q(k | x).

    The move leaves p(x) q(k | x) invariant, so modes of any shapes each get their own metric.
    """
    joint, offsets = mixture.log_components(points)
    members = pick(rng, joint)
    means, scales = mixture.means[members], mixture.scales[members]

    def place(whitened: Array) -> Placed:
        at = means + np.matvec(scales, whitened)
        shares, slopes = np.zeros(len(at)), np.zeros(at.shape)
        if len(mixture.weights) > 1:
            shares, slopes = mixture.log_membership(at, members)
        return Placed(at, shares, lambda gradients: np.vecmat(gradients + slopes, scales))

    return offsets[members, np.arange(len(points))], place
