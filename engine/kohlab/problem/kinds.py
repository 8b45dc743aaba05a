"""The kinds of discrepancy, noise and prior that a problem may name.

A line here gives the schema a name and its keys, and the page their controls.
"""

from collections.abc import Mapping
from math import inf
from pkgutil import resolve_name
from typing import Any, NamedTuple

__all__ = ["DISCREPANCIES", "NOISES", "PRIORS", "Kind", "Number", "numbers_of"]


class Number(NamedTuple):
    """A key of the problem file. A prior's has no default, which only starts its control."""

    key: str
    default: float = 1.0
    above: float | None = None
    label: str = ""
    explanation: str = ""


class Kind(NamedTuple):
    code: str  # "module:name" within kohlab, which takes the numbers as keywords
    label: str
    explanation: str
    numbers: tuple[Number, ...] = ()
    # Of a prior: numbers that may be left out, and its range unless `low` and `high` say.
    optional: tuple[Number, ...] = ()
    support: tuple[float, float] = (0.0, inf)

    @property
    def keys(self) -> list[str]:
        return [number.key for number in self.numbers + self.optional]

    def build(self, section: object, *arguments: object) -> Any:
        """The code's result, for the numbers that a section of the problem gives."""
        given = {key: value for key in self.keys if (value := getattr(section, key)) is not None}
        return resolve_name(f"kohlab.{self.code}")(*arguments, **given)


def numbers_of(*tables: Mapping[str, Kind]) -> dict[str, Number]:
    """By key. Where kinds share one, the first speaks for all."""
    found: dict[str, Number] = {}
    for kind in (kind for table in tables for kind in table.values()):
        for number in kind.numbers + kind.optional:
            found.setdefault(number.key, number)
    return found


_DOF = Number("noise_dof", 4.0, 2, "Student-t's degrees", "The fewer, the heavier its tails.")
_MEAN, _SD, _LIMITS = Number("mean"), Number("sd", above=0), (Number("low"), Number("high"))
_ANY = -inf, inf

DISCREPANCIES = {
    "gp": Kind(
        "model.discrepancy:stationary",
        "Allow for it",
        "The simulator may be wrong, by a smooth function δ of the inputs.",
    ),
    "orthogonal": Kind(
        "model.discrepancy:orthogonal",
        "Orthogonal",
        "δ holds only what no parameter can give, so θ is the value closest to the truth.",
    ),
    "scaled": Kind(
        "model.discrepancy:scaled",
        "Scaled",
        "δ is kept small, so θ tends to the value closest to the truth.",
    ),
    "none": Kind(
        "model.discrepancy:none",
        "None",
        "The simulator is exact at the right parameters. If not, errors are too small.",
    ),
}
NOISES = {
    "normal": Kind("model.noise_models:NoiseModel", "Normal", "Errors are Gaussian."),
    "student_t": Kind(
        "model.noise_models:StudentT",
        "Student-t",
        "Heavy tails, so that a few wild points do not drag the fit.",
        (_DOF,),
    ),
}
PRIORS = {
    "uniform": Kind("priors.families:uniform", "Uniform", "Flat between two limits.", _LIMITS),
    "log_uniform": Kind(
        "priors.families:log_uniform",
        "Log-uniform",
        "Every decade between two limits alike.",
        (Number("low", above=0), Number("high")),
    ),
    "normal": Kind(
        "priors.families:normal", "Normal", "A best guess and its error.", (_MEAN, _SD), (), _ANY
    ),
    "truncated_normal": Kind(
        "priors.families:truncated_normal",
        "Truncated normal",
        "A normal within hard limits.",
        (_MEAN, _SD),
        _LIMITS,
        _ANY,
    ),
    "log_normal": Kind(
        "priors.families:log_normal",
        "Log-normal",
        "Positive, known to a factor.",
        (Number("log_mean"), Number("log_sd", above=0)),
    ),
    "half_normal": Kind(
        "priors.families:half_normal", "Half-normal", "Positive, and probably small.", (_SD,)
    ),
    "gamma": Kind(
        "priors.families:gamma",
        "Gamma",
        "Positive; mean is shape / rate.",
        (Number("shape", 2.0, 0), Number("rate", above=0)),
    ),
    "gamma_precision": Kind(
        "priors.families:gamma_precision",
        "Gamma precision",
        "An sd whose 1 / sd² is gamma.",
        (Number("shape", 2.0, 0), Number("rate", above=0)),
    ),
    "beta": Kind(
        "priors.families:beta",
        "Beta",
        "Bounded, and may be skewed.",
        (Number("alpha", 2.0, 0), Number("beta", 2.0, 0)),
        _LIMITS,
        (0.0, 1.0),
    ),
}
