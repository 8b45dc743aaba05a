"""Between the user's units and the engine's: inputs on a unit range, outputs standardised."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.rows import Index, group_ids

__all__ = ["InputScale", "Scale", "named_columns", "named_groups", "numeric_columns"]


def numeric_columns(inputs: pd.DataFrame) -> list[str]:
    return [name for name in inputs if pd.api.types.is_numeric_dtype(inputs[name])]


def named_columns(inputs: pd.DataFrame) -> list[str]:
    return [name for name in inputs if not pd.api.types.is_numeric_dtype(inputs[name])]


def named_groups(inputs: pd.DataFrame) -> Index:
    """For each row, the number of its combination of named inputs."""
    return group_ids(inputs[named_columns(inputs)], sort=True)[0]


@dataclass(frozen=True)
class Scale:
    centre: Array
    width: Array

    @classmethod
    def of_range(cls, values: Array) -> Self:
        """Each column onto [−½, ½]."""
        low, high = values.min(0), values.max(0)
        return cls((low + high) / 2, np.where(high > low, high - low, 1.0))

    @classmethod
    def of_spread(cls, values: Array, fallback: float = 1.0) -> Self:
        """Each column to mean 0 and sd 1. A constant column is divided by `fallback`."""
        varies = np.nanmax(values, 0) > np.nanmin(values, 0)
        return cls(np.nanmean(values, 0), np.where(varies, np.nanstd(values, 0), fallback))

    def __call__(self, values: Array) -> Array:
        return (values - self.centre) / self.width

    def restore(self, scaled: Array) -> Array:
        return self.centre + self.width * scaled


class InputScale:
    """A table of inputs as coordinates. Two different names of an input lie 1 apart."""

    def __init__(self, inputs: pd.DataFrame, *, names: bool = True) -> None:
        self.numeric = numeric_columns(inputs)
        self._scale = Scale.of_range(inputs[self.numeric].to_numpy(float))
        named = named_columns(inputs) if names else []
        self._levels = {name: np.array(sorted(set(inputs[name])), dtype=object) for name in named}
        # One length scale for each input, and the one that each coordinate uses.
        self.widths = dict(zip(self.numeric, self._scale.width, strict=True))
        self.widths |= dict.fromkeys(named, 1.0)
        counts = [1] * len(self.numeric) + [len(levels) for levels in self._levels.values()]
        self.length_of = np.repeat(np.arange(len(counts)), counts)

    def __call__(self, inputs: pd.DataFrame) -> Array:
        indicators = [
            (inputs[name].to_numpy(object)[:, None] == levels) / np.sqrt(2)
            for name, levels in self._levels.items()
        ]
        return np.hstack([self._scale(inputs[self.numeric].to_numpy(float)), *indicators])
