"""Whether neighbouring observations miss alike."""

import numpy as np
from scipy import spatial, special

from kohlab.arrays import Array
from kohlab.model.scaling import named_groups
from kohlab.model.site import Site

__all__ = ["bunching", "likeness", "neighbours"]

_LEAST_CELLS, _FULLEST = 16, 4  # cells at the coarsest, and points in each at the finest


def neighbours(site: Site) -> np.ndarray:
    """Each observation's nearest."""
    inputs = site.data.observations.inputs
    # Different names lie far apart.
    points = np.column_stack([site.scale(inputs), 10.0 * named_groups(inputs)])
    nearest = spatial.KDTree(points).query(points, min(2, len(points)))[1].reshape(len(points), -1)
    return np.where(nearest[:, 0] == np.arange(len(points)), nearest[:, -1], nearest[:, 0])


def likeness(site: Site, pulls: Array) -> float:
    """Moran's test: a standard normal score, if the pulls are independent."""
    pairs = np.column_stack([np.arange(len(pulls)), neighbours(site)])
    products = pulls[np.unique(np.sort(pairs), axis=0)].prod(1)
    return float(products.sum() / (np.sqrt(len(products)) * np.mean(pulls**2) + 1e-300))


def bunching(site: Site, pulls: Array) -> float:
    """The highest normal score of the pulls' χ² when summed in cells, of every size in turn.

    A faint wave over many points shows here long before neighbours look alike.
    """
    inputs = site.data.observations.inputs
    places, groups = site.scale(inputs), named_groups(inputs)
    along, scores = _LEAST_CELLS ** (1 / places.shape[1]), [0.0]
    while along ** places.shape[1] * _FULLEST <= len(pulls):
        cells = np.column_stack([np.floor(along * (places - places.min(0))), groups])
        _, cell, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
        squares = np.sum(np.bincount(cell, pulls) ** 2 / counts) / (np.mean(pulls**2) + 1e-300)
        scores.append(-special.ndtri(special.chdtrc(len(counts), squares) + 1e-300))
        along *= 2 ** (1 / places.shape[1])
    return float(max(scores))
