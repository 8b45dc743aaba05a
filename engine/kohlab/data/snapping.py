"""Matching points between tables that round differently."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from kohlab.arrays import Array
from kohlab.data.rows import group_ids

__all__ = ["snap"]

# Distances as shares of the gap between a campaign point and its nearest neighbour.
_ALWAYS = 1e-4
_IF_ALL_MATCH = 1e-2
_COARSEST_ROUNDING = 0.5


def snap(inputs: pd.DataFrame, points: pd.DataFrame) -> pd.DataFrame:
    """`inputs`, with each row that is one of `points` up to rounding made equal to it.

    A row matches if it is a negligible share of the gap between points away. It also matches if
    one table's last digit explains the difference, that digit is finer than the gap, and most rows
    match: a few near misses among many are chance. Two distinct rows never become one.
    """
    numeric = [name for name in points if points[name].dtype.kind == "f"]
    if not numeric or inputs.empty:
        return inputs
    ids, first = group_ids(inputs)
    rows = inputs.iloc[first]
    ours, theirs = rows[numeric].to_numpy(), points[numeric].to_numpy()
    low, span = theirs.min(axis=0), np.ptp(theirs, axis=0)
    span = np.where(span > 0, span, np.where(low == 0, 1.0, np.abs(low)))
    # Different names are set further apart than any two points with the same names.
    names = 10.0 * group_ids(pd.concat([points, rows]).drop(columns=numeric))[0]
    scaled = np.clip((np.vstack([theirs, ours]) - low) / span, -2, 3)
    placed = np.column_stack([scaled, names])
    tree = KDTree(placed[: len(points)])
    distance, nearest = tree.query(placed[len(points) :], p=np.inf)
    gap = np.minimum(tree.query(tree.data[nearest], k=2, p=np.inf)[0][:, 1], 1.0)

    apart, room = np.abs(ours - theirs[nearest]), gap[:, None] * span
    explained = apart <= _ALWAYS * room
    for step in (_last_digit(ours), _last_digit(theirs)[nearest]):
        explained |= (apart <= 0.5001 * step) & (step <= _COARSEST_ROUNDING * room)
    rounded = explained.all(axis=1) & (distance < gap)
    matched = distance <= _ALWAYS * gap
    if 2 * rounded.sum() > len(rows):
        matched |= rounded
    if len(rows) > 2 and (distance <= _IF_ALL_MATCH * gap).all():
        matched[:] = True
    crowded = np.bincount(nearest[matched], minlength=len(points))[nearest] > 1
    matched &= ~crowded | (apart <= 4 * np.spacing(np.abs(ours))).all(axis=1)

    snapped = inputs.copy()
    snapped[numeric] = np.where(matched[:, None], theirs[nearest], ours)[ids]
    return snapped


def _last_digit(values: Array) -> Array:
    """The place of each value's last digit, had its column fixed decimals or significant digits."""
    steps = np.zeros_like(values)
    for column, step in zip(values.T, steps.T, strict=True):
        sample = np.unique(column[column != 0])
        sample = sample[:: len(sample) // 1000 + 1]
        written = [np.format_float_scientific(abs(value), trim="-").split("e") for value in sample]
        if written:
            digits = np.array([len(mantissa.replace(".", "")) for mantissa, _ in written])
            finest = (np.array([int(power) for _, power in written]) - digits + 1).min()
            leading = np.floor(np.log10(np.maximum(np.abs(column), 1e-300)))
            step[:] = 10.0 ** np.maximum(finest, leading - digits.max() + 1)
    return steps
