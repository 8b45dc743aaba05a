"""Where new inputs leave the region that was simulated, or measured."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import optimize

from kohlab.data.parameters import reach, slack
from kohlab.data.types import Dataset
from kohlab.model.scaling import Scale, named_groups, numeric_columns
from kohlab.phrases import listed

__all__ = ["extrapolation_warnings", "measured_span", "on_line"]

# Within every input's range, a point may still lie far from all known ones. It does if its
# leverage exceeds theirs (Cook 1975), by this factor, since a random design misses its corners.
_LEVERAGE = 2.0


def extrapolation_warnings(dataset: Dataset, name: str, inputs: pd.DataFrame) -> list[str]:
    """A sentence for each row of `inputs`, which is empty where the row is covered."""
    data, warnings = dataset.every[name], [""] * len(inputs)
    if name in dataset.observables:
        known = data.observations.inputs
        warnings = _outside(known, inputs, "measurements", "no data check the model")
    if data.simulations is None:
        return warnings
    graver = _outside(
        data.simulations.inputs,
        inputs[data.simulations.inputs.columns],
        "simulations",
        "the emulator guesses",
    )
    return [first or second for first, second in zip(graver, warnings, strict=True)]


def measured_span(
    known: pd.DataFrame, axis: str, held: Mapping[str, float | str]
) -> tuple[float, float]:
    """How far the `known` inputs reach along `axis` where the others are `held`.

    It is the range of those on that line or, if that is one point, the line's way through the
    convex hull. If that is no longer, it is the whole range.
    """
    numbers = {name: value for name, value in held.items() if not isinstance(value, str)}
    names = {name: value for name, value in held.items() if name not in numbers}
    group = known[on_line(known, names)]
    line = group.loc[on_line(group, numbers), axis]
    if line.nunique() > 1:
        return line.min(), line.max()
    if len(group) > 1 and numbers:
        others = group[list(numbers)].to_numpy(float)
        scale, along = Scale.of_range(others), group[axis].to_numpy(float)
        mixture = np.vstack([scale(others).T, np.ones(len(group))])
        wanted = np.append(scale(np.array([*numbers.values()], float)), 1)
        ends = [optimize.linprog(sign * along, A_eq=mixture, b_eq=wanted) for sign in (1, -1)]
        if all(end.success for end in ends) and -ends[1].fun - ends[0].fun > slack(along):
            return ends[0].fun, -ends[1].fun
    return known[axis].min(), known[axis].max()


def on_line(inputs: pd.DataFrame, held: Mapping[str, float | str]) -> np.ndarray:
    """Which rows have all the `held` values."""
    found = np.ones(len(inputs), bool)
    for name, value in held.items():
        column = inputs[name].to_numpy()
        found &= column == value if isinstance(value, str) else np.isclose(column, value, atol=0)
    return found


def _outside(known: pd.DataFrame, new: pd.DataFrame, what: str, risk: str) -> list[str]:
    """Each combination of named inputs has a region of its own."""
    if known.columns.empty:
        return [""] * len(new)
    numeric = numeric_columns(known)
    groups = named_groups(pd.concat([known, new[known.columns]], ignore_index=True))
    old, asked = groups[: len(known)], groups[len(known) :]
    reasons = np.full(len(new), "", object)
    for group in np.unique(asked):
        rows = asked == group
        if not (old == group).any():
            reasons[rows] = f"This name is not among the {what}"
        elif numeric:
            reasons[rows] = _reasons(known.loc[old == group, numeric], new.loc[rows, numeric], what)
    return [reason and f"{reason}, where {risk}." for reason in reasons]


def _reasons(known: pd.DataFrame, new: pd.DataFrame, what: str) -> list[str]:
    low, high = known.min(), known.max()
    least, most = np.transpose([reach(known[name].to_numpy()) for name in known])
    beyond = ((new < least) | (new > most)).to_numpy()
    ranges = np.array([f"{name} from {low[name]:.6g} to {high[name]:.6g}" for name in known])
    scale = Scale.of_range(known.to_numpy(float))
    points, asked = scale(known.to_numpy(float)), scale(new.to_numpy(float))
    # The slack gives a width to points that lie on a line.
    spread = np.atleast_2d(np.cov(points.T, ddof=0)) + 0.01**2 * np.eye(points.shape[1])

    def leverage(rows: np.ndarray) -> np.ndarray:
        steps = rows - points.mean(0)
        return np.vecdot(steps, np.linalg.solve(spread, steps.T).T)

    apart = leverage(asked) > _LEVERAGE * leverage(points).max() + 1e-9
    return [
        f"Outside the {what} ({listed(ranges[out])})"
        if out.any()
        else f"Far from the {what} in this combination of inputs" * bool(far)
        for out, far in zip(beyond, apart, strict=True)
    ]
