"""The scale on which a parameter is judged and drawn: its logarithm, if its prior spans decades."""

from typing import Any

import numpy as np

from kohlab.arrays import Array
from kohlab.problem.schema import Parameter

__all__ = ["is_logarithmic", "restored", "scaled"]


def is_logarithmic(parameter: Parameter) -> bool:
    return parameter.prior == "log_uniform"


def scaled(values: Any, logarithmic: bool) -> Array:
    """NaN where there is no logarithm, since the normal errors of χ² may reach below zero."""
    values = np.asarray(values, float)
    return np.log10(np.where(values > 0, values, np.nan)) if logarithmic else values


def restored(values: Any, logarithmic: bool) -> Array:
    values = np.asarray(values, float)
    return 10.0**values if logarithmic else values
