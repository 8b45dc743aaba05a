"""Kinds of point whose scales differ so much that they cannot share a discrepancy or a scatter."""

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.rows import Index, group_ids, rows_among
from kohlab.data.types import Dataset, Measurements, Simulations
from kohlab.methods import BAYESIAN
from kohlab.model.scaling import Scale, named_columns

__all__ = ["Kinds"]

_DIFFERENT = 10.0  # the ratio of two spreads, from which one prior cannot suit both
_MOST_KINDS = 12  # each adds two unknowns. Beyond it, those of one decade are one kind.
_LEAST_SPREAD = 0.1  # of a kind's typical value, so that a flat curve does not count as small


class Kinds:
    """The combinations of an observable's named inputs, or else one kind for all its points."""

    def __init__(self, dataset: Dataset, name: str, spread: float) -> None:
        """`spread` is that of the whole observable."""
        data, settings = dataset.observables[name], dataset.problem.observables[name]
        self.suffixes, self.spreads, self._of_known = [""], np.array([spread]), np.zeros(1, int)
        self._known = pd.DataFrame()
        names = data.observations.inputs[named_columns(data.observations.inputs)]
        wanted = settings.separate_kinds and dataset.problem.fit.method in BAYESIAN
        if not wanted or settings.transform == "log10" or names.columns.empty:
            return
        known = names.iloc[group_ids(names, sort=True)[1]].reset_index(drop=True)
        points: Simulations | Measurements = data.observations
        if (
            data.simulations
            and set(known) <= set(data.simulations.inputs)
            and not settings.response
        ):
            points = data.simulations
        kinds = rows_among(known, points.inputs[known.columns])
        values = points.typical if isinstance(points, Measurements) else points.output.__getitem__
        spreads = np.array([_spread(values(kinds == kind)) for kind in range(len(known))])
        errors = pd.Series(data.observations.error).groupby(rows_among(known, names)).median()
        spreads = np.maximum(spreads, errors.to_numpy())
        if not 0 < _DIFFERENT * spreads.min() < spreads.max():
            return
        self._known, self._of_known = known, np.arange(len(known))
        labels = known.astype(str).agg(" ".join, axis=1)
        if len(known) > _MOST_KINDS:
            decades, self._of_known = np.unique(np.round(np.log10(spreads)), return_inverse=True)
            spreads, labels = 10**decades, pd.Series([f"1e{decade:.0f}" for decade in decades])
        self.suffixes, self.spreads = [f".{label}" for label in labels], spreads

    def __len__(self) -> int:
        return len(self.spreads)

    def of(self, inputs: pd.DataFrame) -> Index:
        """Each row's kind. A name that was never measured counts as the largest."""
        if len(self) == 1:
            return np.zeros(len(inputs), int)
        rows = rows_among(self._known, inputs[self._known.columns])
        return np.where(rows < 0, self.spreads.argmax(), self._of_known[rows])


def _spread(values: Array) -> float:
    return max(float(Scale.of_spread(values, 0.0).width), _LEAST_SPREAD * np.abs(values).mean())
