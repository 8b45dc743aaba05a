"""Whether neighbouring observations miss alike."""

import numpy as np
from scipy import spatial

from kohlab.arrays import Array
from kohlab.model.scaling import named_groups
from kohlab.model.site import Site

__all__ = ["likeness", "neighbours"]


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
