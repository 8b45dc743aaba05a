"""The contours that enclose given shares of two parameters' draws."""

from collections.abc import Sequence

import numpy as np
from contourpy import contour_generator
from scipy import ndimage

from kohlab.analysis.peaks import effective_count
from kohlab.arrays import Array

__all__ = ["contour_lines"]

_WIDENING = 1.2  # of Scott's rule, which is made for heights and leaves contours ragged
_LEAST_PATCH = 0.015  # of the draws; an island with fewer is a few stray ones


def contour_lines(x: Array, y: Array, shares: Sequence[float] = (0.68, 0.95)) -> list[Array]:
    """[vertices, 2] around the densest `shares` of the draws, with NaN between pieces.

    The draws are whitened first, so that a narrow ridge stays narrow. Each level is a quantile of
    the density at the draws, so that smoothing does not widen a contour.
    """
    draws = np.column_stack([x, y])
    draws = draws[np.isfinite(draws).all(1)]
    x, y = draws.T
    distinct = len(np.unique(x)), len(np.unique(y))
    if max(distinct) < 20 or min(distinct) < 10:
        return []
    centre, spread = draws.mean(0), draws.std(0)
    variances, directions = np.linalg.eigh(np.corrcoef(draws.T))
    colouring = (directions * np.sqrt(np.maximum(variances, 1e-14))).T * spread
    white = (draws - centre) @ np.linalg.inv(colouring)
    width = _WIDENING * min(effective_count(x), effective_count(y)) ** (-1 / 6)
    edges = np.linspace(-6, 6, 145)
    step, grid = edges[1] - edges[0], (edges[1:] + edges[:-1]) / 2
    counts = np.histogram2d(white[:, 0], white[:, 1], [edges, edges])[0]
    height = ndimage.gaussian_filter(counts, width / step, mode="constant")
    at_draws = ndimage.map_coordinates(height, ((white - grid[0]) / step).T, order=1)
    paths = []
    for level in np.quantile(at_draws, 1 - np.array(shares)):
        patches = ndimage.label(height > level)[0]
        stray = np.bincount(patches.ravel(), counts.ravel()) < _LEAST_PATCH * len(x)
        kept = np.where(stray[patches] & (patches > 0), 0, height)
        contours = contour_generator(grid, grid, kept.T, line_type="ChunkCombinedNan")
        paths.append(contours.lines(float(level))[0][0])
    # Smoothing spills past a prior's bound, where no draw can be.
    return [
        np.clip(np.asarray(path) @ colouring + centre, draws.min(0), draws.max(0))
        for path in paths
        if path is not None
    ]
