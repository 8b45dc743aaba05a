"""Checked data, as the model receives it.

Inputs and parameters are in the user's units. Outputs and errors are on the fitted scale, which
is decades under `log10`. In a frame of inputs, numbers are float64 columns and names are str.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.caching import Caching
from kohlab.data.faint import Faint
from kohlab.data.rows import Index, Mask, group_ids
from kohlab.data.skew import Skew
from kohlab.problem.schema import Parameter, Problem

__all__ = [
    "DENSE",
    "Campaign",
    "Dataset",
    "Measurements",
    "ObservableData",
    "Simulations",
    "logarithm",
    "member_name",
]

DENSE = 99  # the resolution that stands for no grid at all


@dataclass(frozen=True)
class Measurements:
    inputs: pd.DataFrame  # [n, inputs]
    output: Array  # [n]
    error: Array  # [n] all reported error as one sd, 0 where blank
    labels: list[str]  # [n] the label column, or else the inputs written out
    covariance: Array | None = None  # [n, n] where errors are correlated; its diagonal is error²
    faint: Faint | None = None  # under log10, where `output` and `error` are only for show
    datasets: list[str] | None = None  # [n] where the tables have such a column
    sides: Array | None = None  # [n] where there are limits: 1 for an upper one, −1 for a lower one
    skew: Skew | None = None  # where errors are asymmetric. `error` includes its variance.
    # Errors that other observables may share, by name: how each point moves with one sd of them.
    sources: dict[str, Array] = field(default_factory=dict)

    def rows(self, keep: Mask) -> Measurements:
        return Measurements(
            self.inputs[keep].reset_index(drop=True),
            self.output[keep],
            self.error[keep],
            list(compress(self.labels, keep)),
            None if self.covariance is None else self.covariance[np.ix_(keep, keep)],
            self.faint and self.faint.take(keep),
            self.datasets and list(compress(self.datasets, keep)),
            self.sides[keep] if self.sides is not None and self.sides[keep].any() else None,
            self.skew and self.skew.take(keep),
            {name: shifts[keep] for name, shifts in self.sources.items()},
        )

    @property
    def stand_in(self) -> Array:
        """The values about which the errors are nearest to normal."""
        return (
            self.faint.stand_in
            if self.faint
            else self.output + (self.skew.shift if self.skew else 0)
        )

    def typical(self, rows: Mask | slice = slice(None)) -> Array:
        """The values that show the scale. A limit that all measured ones meet could be any size."""
        output = self.output[rows]
        if self.sides is None or (sides := self.sides[rows]).all():
            return output
        low, high = output[sides == 0].min(), output[sides == 0].max()
        return output[np.where(sides > 0, output <= high, (sides == 0) | (output >= low))]

    @property
    def shared(self) -> Array | None:
        """The covariance that `sources` add."""
        shifts = np.array([*self.sources.values()])
        return shifts.T @ shifts if self.sources else None

    @property
    def bars(self) -> tuple[Array, Array]:
        """All the error below and above each value."""
        rest = self.error**2 + sum(shifts**2 for shifts in self.sources.values())
        if not self.skew:
            return np.sqrt(rest), np.sqrt(rest)
        rest = np.maximum(rest - self.skew.variance, 0)
        return np.sqrt(rest + self.skew.low**2), np.sqrt(rest + self.skew.high**2)

    @property
    def sets(self) -> np.ndarray:
        """[n] each one's data set or, without those, its named inputs. Without either, ""."""
        names = self.inputs.select_dtypes(exclude="number")
        if self.datasets or names.columns.empty:
            return np.array(self.datasets or [""] * len(self.output), object)
        return names.astype(str).agg(" ".join, axis=1).to_numpy(object)


@dataclass(frozen=True)
class Campaign:
    """Simulations in which every design point was evaluated at the same points."""

    design: Array  # [design points, parameters]
    points: pd.DataFrame  # [points, inputs]
    output: Array  # [design points, points], NaN where missing


@dataclass(frozen=True)
class Simulations(Caching):
    """One row per simulation that has an output."""

    inputs: pd.DataFrame  # [s, inputs]
    parameters: Array  # [s, parameters]
    output: Array  # [s]
    error: Array  # [s] the sd of each output's Monte Carlo noise, 0 where it has none
    campaign: Campaign | None = None  # the same rows, where they are aligned

    @cached_property
    def design_point(self) -> Index:
        """[s] the number of each one's design point."""
        if self.campaign:
            return np.nonzero(np.isfinite(self.campaign.output))[0]
        return group_ids(pd.DataFrame(self.parameters))[0]

    @cached_property
    def design(self) -> Array:
        return self.parameters[np.unique(self.design_point, return_index=True)[1]]

    def on_grid(self, values: Array) -> Array:
        """One value for each simulation, laid out like the campaign's output."""
        assert self.campaign
        grid = np.full(self.campaign.output.shape, np.nan)
        grid[np.isfinite(self.campaign.output)] = values
        return grid

    def only(self, design_points: Mask) -> Simulations:
        """Those of some design points. A campaign loses the points that this leaves empty."""
        rows, campaign = design_points[self.design_point], self.campaign
        if campaign:
            table = campaign.output[design_points]
            reached = np.isfinite(table).any(0)
            points = campaign.points[reached].reset_index(drop=True)
            campaign = Campaign(campaign.design[design_points], points, table[:, reached])
        return replace(self.rows(rows), campaign=campaign)

    def rows(self, rows: Mask) -> Simulations:
        """Some of them, taken as scattered."""
        inputs = self.inputs[rows].reset_index(drop=True)
        return Simulations(inputs, self.parameters[rows], self.output[rows], self.error[rows])


@dataclass(frozen=True)
class ObservableData:
    parameters: list[str]  # those that its simulator and response take, fixed ones too, in order
    observations: Measurements
    test: Measurements | None
    simulations: Simulations | None
    simulated: list[str]  # those that the simulator itself takes, by their names in the problem
    per: dict[str, str] = field(default_factory=dict)  # the input of each that has members
    resolution: int = 0  # how often its grid has been refined, if it has one: see `model.grid`

    def members(self, name: str) -> list[str]:
        """The `parameters` that stand for one of the problem's."""
        if name not in self.per:
            return [name]
        return [own for own in self.parameters if own.startswith(member_name(name, "")[:-1])]


def member_name(parameter: str, value: str) -> str:
    return f"{parameter}[{value}]"


@dataclass(frozen=True)
class Dataset:
    problem: Problem
    parameters: dict[str, Parameter]  # each has a prior, a fixed value or levels
    observables: dict[str, ObservableData]
    notes: list[str]  # what was left out or assumed, in plain words
    # Those that are only predicted. Their `observations` are placeholders that say nothing.
    predicted: dict[str, ObservableData] = field(default_factory=dict)

    @property
    def every(self) -> dict[str, ObservableData]:
        return self.observables | self.predicted

    @property
    def fixed(self) -> dict[str, float]:
        return {name: own.fixed for name, own in self.parameters.items() if own.fixed is not None}


def logarithm(output: Array, error: Array) -> tuple[Array, Array]:
    """ln |output| and its error. Noise lowers a logarithm by half its variance, which no number of
    simulations would average away, so that is put back."""
    relative = error / np.abs(output)
    return np.log(np.abs(output)) + np.log1p(np.minimum(relative, 1.0) ** 2) / 2, relative
