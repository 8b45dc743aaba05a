"""Checked data, as the model receives it.

Inputs and parameters are in the user's units. Outputs and errors are on the fitted scale, which
is decades under `log10`. In a frame of inputs, numbers are float64 columns and names are str.
"""

from dataclasses import dataclass

import pandas as pd

from kohlab.arrays import Array
from kohlab.problem.schema import Parameter, Problem

__all__ = ["Campaign", "Dataset", "Measurements", "ObservableData", "Simulations"]


@dataclass(frozen=True)
class Measurements:
    inputs: pd.DataFrame  # [n, inputs]
    output: Array  # [n]
    error: Array  # [n] all reported error as one sd, 0 where blank
    labels: list[str]  # [n] the label column, or else the inputs written out
    covariance: Array | None = None  # [n, n] where errors are correlated; its diagonal is error²


@dataclass(frozen=True)
class Campaign:
    """Simulations in which every design point was evaluated at the same points."""

    design: Array  # [design points, parameters]
    points: pd.DataFrame  # [points, inputs]
    output: Array  # [design points, points], NaN where missing


@dataclass(frozen=True)
class Simulations:
    """One row per simulation that has an output."""

    inputs: pd.DataFrame  # [s, inputs]
    parameters: Array  # [s, parameters]
    output: Array  # [s]
    campaign: Campaign | None = None  # the same rows, where they are aligned


@dataclass(frozen=True)
class ObservableData:
    parameters: list[str]  # those that its simulator takes, fixed ones too, in column order
    observations: Measurements
    test: Measurements | None
    simulations: Simulations | None


@dataclass(frozen=True)
class Dataset:
    problem: Problem
    parameters: dict[str, Parameter]  # each has a prior, a fixed value or levels
    observables: dict[str, ObservableData]
    notes: list[str]  # what was left out or assumed, in plain words
