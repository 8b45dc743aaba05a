"""The hyperparameters that a fit infers, and their priors."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from kohlab.arrays import Array
from kohlab.priors import NormalMap, families, normal_map
from kohlab.priors.joint import Unknown
from kohlab.problem.schema import Hyperpriors

__all__ = [
    "RMS_ERROR_SCALE",
    "error_scale",
    "hyperpriors",
    "process_unknowns",
]

# An emulator's error at a new θ is seldom smaller than left-out ones suggest, and in some corners
# of a design it is several times larger, at all points together. So τ is Pareto, with this index.
_ERROR_TAIL = 4.0
RMS_ERROR_SCALE = float(np.sqrt(_ERROR_TAIL / (_ERROR_TAIL - 2)))


def hyperpriors(preset: str, overrides: Hyperpriors) -> dict[str, NormalMap]:
    """The prior of each kind of hyperparameter, in scaled units."""
    given = {kind: normal_map(prior) for kind, prior in overrides if prior and prior.prior}
    return _PRESETS[preset] | given


def process_unknowns(
    name: str,
    kind: str,
    widths: Mapping[str, float],
    spread: float,
    priors: Mapping[str, NormalMap],
) -> list[Unknown]:
    """A GP's length scales, then its sd. `kind` is "emulator" or "discrepancy"."""
    lengths = [
        Unknown(f"{name}.{kind}_length.{axis}", priors[f"{kind}_length"], float(width))
        for axis, width in widths.items()
    ]
    return [*lengths, Unknown(f"{name}.{kind}_sd", priors[f"{kind}_sd"], spread)]


def error_scale(name: str) -> Unknown:
    """τ, which multiplies the measured error of an emulator."""
    return Unknown(f"{name}.emulator_error_scale", _pareto)


def _pareto(u: Array) -> tuple[Array, Array]:
    log_tail = special.log_ndtr(-u)
    value = np.exp(-log_tail / _ERROR_TAIL)
    return value, value * np.exp(-0.5 * u * u - log_tail) / (_ERROR_TAIL * np.sqrt(2 * np.pi))


def _sons_length(u: Array) -> tuple[Array, Array]:
    """ρ = exp(−1/(4ℓ)) ~ Beta(1, 0.3), whose upper tail is (1 − ρ)^0.3."""
    log_tail = special.log_ndtr(-u)
    log_rest = log_tail / 0.3
    rho, rest = -np.expm1(log_rest), np.exp(log_rest)
    length = -0.25 / np.where(rho < 0.5, np.log(rho), np.log1p(-np.minimum(rest, 0.5)))
    hazard = np.exp(-0.5 * u * u - log_tail) / np.sqrt(2 * np.pi)
    return length, 4 * length**2 * rest * hazard / (0.3 * rho)


_ORDER_ONE = families.log_normal(0, 1)
_SMALL = families.half_normal(0.5)
_NUGGET = families.log_normal(np.log(0.001), 2)

_PRESETS: dict[str, dict[str, NormalMap]] = {
    "default": {
        "emulator_length": _ORDER_ONE,
        "emulator_sd": _ORDER_ONE,
        "nugget_sd": _NUGGET,
        "discrepancy_length": _ORDER_ONE,
        "discrepancy_sd": _SMALL,
        "noise_sd": _SMALL,
    },
    "son": {
        "emulator_length": _sons_length,
        "emulator_sd": families.gamma_precision(10, 10),
        "nugget_sd": _NUGGET,
        "discrepancy_length": _sons_length,
        "discrepancy_sd": families.gamma_precision(10, 0.3),
        "noise_sd": families.gamma_precision(10, 0.0015),
    },
}
