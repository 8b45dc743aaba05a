"""What an observable's discrepancy and noise are made from, and the priors of their unknowns."""

from functools import cached_property

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.types import Dataset
from kohlab.model.kinds_of_point import Kinds
from kohlab.model.response import Source
from kohlab.model.scaling import InputScale
from kohlab.model.unknowns import hyperpriors
from kohlab.priors import NormalMap, families, normal_map
from kohlab.priors.joint import Unknown
from kohlab.problem.schema import OwnPrior

__all__ = ["Site"]


class Site:
    def __init__(self, dataset: Dataset, name: str, source: Source) -> None:
        self.dataset, self.name, self.source = dataset, name, source
        self.settings, self.data = dataset.problem.observables[name], dataset.observables[name]
        self.spread = float(source.scale.width)
        self.kinds = Kinds(dataset, name, self.spread)
        self._presets = hyperpriors(dataset.problem.fit.hyperpriors, self.settings.hyperpriors)

    @cached_property
    def scale(self) -> InputScale:
        """The range of all known inputs is the unit of the length scales."""
        known = [part.inputs for part in (self.data.observations, self.data.simulations) if part]
        return InputScale(pd.concat([inputs.select_dtypes("number") for inputs in known]))

    @property
    def lengths(self) -> list[Unknown]:
        own, preset = self.settings.priors.discrepancy_length, self._presets["discrepancy_length"]
        return [
            self.unknown(f"discrepancy_length.{axis}", own.get(axis), preset, float(width))
            for axis, width in self.scale.widths.items()
        ]

    def sds(self, key: str, preset: NormalMap | None = None) -> list[Unknown]:
        """Of δ or of the scatter, for each kind of point. Each is in units of its kind's spread."""
        if preset is None or getattr(self.settings.hyperpriors, key):
            preset = self._presets[key]
        own = getattr(self.settings.priors, key)
        return [
            self.unknown(key + suffix, own, preset, float(spread))
            for suffix, spread in zip(self.kinds.suffixes, self.kinds.spreads, strict=True)
        ]

    def spreading(self, inputs: pd.DataFrame) -> Array:
        """[kinds, n], which takes values in units of each kind's spread to standardised ones."""
        return np.diag(self.kinds.spreads / self.spread)[:, self.kinds.of(inputs)]

    def unknown(self, key: str, own: OwnPrior | None, preset: NormalMap, unit: float) -> Unknown:
        """`own` is in the user's units, and `preset` in that `unit`."""
        prior = preset if own is None else families.divided(_map(own), unit)
        return Unknown(f"{self.name}.{key}", prior, unit)


def _map(own: OwnPrior) -> NormalMap:
    return normal_map(own) if own.fixed is None else families.constant(own.fixed)
