"""Normals along a curved ridge, where the one at its top does not reach.

Their places come from fitting perturbed data (Oliver, He and Reynolds 1996, randomised maximum
likelihood). That is only roughly the posterior, and so it only starts the proposal.
"""

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.mixture import Mixture, triangular
from kohlab.inference.target import Target

__all__ = ["outposts"]

_UNREACHED = 20.0  # times the importance weight at the best mode
_DROP, _HALVINGS = 2.0, 10  # an axis is halved until the density falls by no more along it


def outposts(target: Target, peaks: Mixture, points: Array, scales: Array) -> Mixture | None:
    """Of some normals, those that are needed, each cut to the length over which it holds."""
    values, top = target.values(points), peaks.means[:1]
    bar = np.log(_UNREACHED) + (target.values(top) - peaks.defended.log_density(top))[0]
    needed = np.flatnonzero(values - peaks.defended.log_density(points) > bar)
    if not len(needed):
        return None
    points, values = points[needed], values[needed]
    axes, sds, _ = np.linalg.svd(scales[needed])
    for _ in range(_HALVINGS):
        steps = (axes * sds[:, None]).mT
        ends = target.values((points[:, None] + [steps, -steps]).reshape(-1, target.dimension))
        sds /= np.where(ends.reshape(2, *sds.shape).mean(0) < values[:, None] - _DROP, 2, 1)
    return Mixture(np.full(len(points), 1 / len(points)), points, triangular(axes * sds[:, None]))
