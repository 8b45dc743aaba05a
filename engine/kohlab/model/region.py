"""Ω, the region of inputs that the observations cover: its quadrature and its fill distance.

For each combination of named inputs, Ω is the convex hull of the numeric inputs observed with it.
Unlike their bounding box, that leaves out corners where nothing was or could be measured.
"""

import numpy as np
import pandas as pd
from scipy import spatial, special
from scipy.stats import qmc

from kohlab.arrays import Array
from kohlab.model.scaling import Scale, named_groups, numeric_columns

__all__ = ["Region"]

_NODES = 8, 32  # of a group of names: at least, and at most for each of its points
_LINE_NODES = 48, 128  # along one input. Two for each point resolve what the data can show.
_FILLING_POWER, _BLOCKS = 13, 16  # 2¹³ points give the fill distance, in blocks that spare memory
_MOST_DIMENSIONS = 4  # beyond this, Ω is the observed points themselves


class Region:
    def __init__(self, inputs: pd.DataFrame, most_nodes: int = 512) -> None:
        numeric = numeric_columns(inputs)
        values = inputs[numeric].to_numpy(float)
        scale = Scale.of_range(values)
        self.points = scale(values)  # each input on a unit range
        self.groups = named_groups(inputs)
        members = [np.flatnonzero(self.groups == group) for group in np.unique(self.groups)]
        designs = [
            np.unique(self.points[rows], axis=0) if numeric else np.empty((1, 0))
            for rows in members
        ]
        self.size = sum(map(len, designs))  # of distinct observed points
        self.fill_distance, tables, weights = 0.0, [], []
        for rows, design in zip(members, designs, strict=True):
            most = np.clip(
                most_nodes * len(design) // self.size, _NODES[0], _NODES[1] * len(design)
            )
            nodes, shares, fill = _cover(design, int(most))
            self.fill_distance = max(self.fill_distance, fill)
            table = inputs.iloc[np.full(len(nodes), rows[0])].reset_index(drop=True)
            restored = np.clip(scale.restore(nodes), values[rows].min(0), values[rows].max(0))
            tables.append(table.assign(**dict(zip(numeric, restored.T, strict=True))))
            weights.append(shares * len(design) / self.size)
        self.nodes = pd.concat(tables, ignore_index=True)
        self.weights = np.concatenate(weights)  # they add up to 1


def _cover(design: Array, most: int) -> tuple[Array, Array, float]:
    """Nodes and weights for the mean over the hull of `design`, and the fill distance."""
    if len(design) == 1:
        return design, np.ones(1), 0.0
    centre = design.mean(0)
    _, singular, axes = np.linalg.svd(design - centre, full_matrices=False)
    axes = axes[singular > 1e-6 * singular[0]]
    flat = (design - centre) @ axes.T
    low, high = flat.min(0), flat.max(0)
    if len(axes) == 1:
        nodes, weights = special.roots_legendre(min(most, np.clip(2 * len(design), *_LINE_NODES)))
        along = low + (high - low) * (nodes[:, None] + 1) / 2
        return centre + along @ axes, weights / 2, float(np.diff(np.sort(flat[:, 0])).max() / 2)
    tree = spatial.KDTree(flat)
    if len(axes) > _MOST_DIMENSIONS:
        fill = float(tree.query(flat, k=2)[0][:, 1].max() / 2)
        return design, np.full(len(design), 1 / len(design)), fill
    # Stretched to a cube, a thin hull is as easy as any other.
    facets = spatial.ConvexHull((flat - low) / (high - low)).equations
    cube = qmc.Sobol(len(axes), rng=0).random_base2(_FILLING_POWER)
    inside = [
        block[(block @ facets[:, :-1].T + facets[:, -1] <= 0).all(1)]
        for block in np.split(cube, _BLOCKS)
    ]
    filled = low + (high - low) * np.vstack(inside)
    nodes = centre + filled[:most] @ axes
    return nodes, np.full(len(nodes), 1 / len(nodes)), float(tree.query(filled)[0].max())
