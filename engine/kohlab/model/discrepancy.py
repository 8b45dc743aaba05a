"""The discrepancy δ. Each kind is a function from an observable's `Site` to terms."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from kohlab.data.types import Dataset
from kohlab.model.kernels import Kernel, SameNames, Stationary
from kohlab.model.profiles import profile
from kohlab.model.response import Source
from kohlab.model.scaling import InputScale, named_columns
from kohlab.model.stationary import StationaryKernel
from kohlab.model.terms import Term
from kohlab.model.unknowns import process_unknowns
from kohlab.priors import NormalMap

__all__ = ["Site", "none", "stationary"]


@dataclass(frozen=True)
class Site:
    """What a discrepancy is made from."""

    dataset: Dataset
    name: str  # of the observable
    source: Source
    priors: Mapping[str, NormalMap]  # of each kind of hyperparameter

    @property
    def scale(self) -> InputScale:
        """The range of all known inputs is the unit of the length scales."""
        data = self.dataset.observables[self.name]
        known = [part.inputs for part in (data.observations, data.simulations) if part]
        return InputScale(pd.concat([inputs.select_dtypes("number") for inputs in known]))

    @property
    def kernel(self) -> Kernel:
        """The one that the observable's settings describe, independent across named inputs."""
        given, scale = self.dataset.problem.observables[self.name], self.scale
        shape = StationaryKernel(
            profile(given.discrepancy_kernel, given.discrepancy_nu),
            given.discrepancy_form == "product",
            given.discrepancy_mean,
        )
        spread = float(self.source.scale.width)
        unknowns = process_unknowns(self.name, "discrepancy", scale.widths, spread, self.priors)
        smooth = Stationary(shape, scale, unknowns)
        named = named_columns(self.dataset.observables[self.name].observations.inputs)
        return smooth * SameNames() if named else smooth


def stationary(site: Site) -> list[Term]:
    return [site.kernel]


def none(site: Site) -> list[Term]:
    return []
