"""The settings that an emulator is built with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from kohlab.model.profiles import profile
from kohlab.model.stationary import StationaryKernel
from kohlab.model.unknowns import process_unknowns
from kohlab.priors import NormalMap
from kohlab.priors.joint import Unknown
from kohlab.problem.schema import Observable

__all__ = ["USUAL_KERNEL", "Form", "Recipe"]

USUAL_KERNEL = "matern52"


class Form(NamedTuple):
    """What cross-validation chooses."""

    kind: str
    kernel: str = USUAL_KERNEL
    mean: str = "zero"
    logged: bool = False  # whether the processes follow the logarithm of the outputs
    warped: bool = False


@dataclass(frozen=True)
class Recipe:
    name: str
    parameters: list[str]
    settings: Observable
    priors: Mapping[str, NormalMap]
    form: Form
    # The integrated scheme infers the emulator, under a prior that the outputs did not pick.
    inferred: bool = False

    @property
    def kernel(self) -> StationaryKernel:
        return self._kernel(self.form.kernel, self.form.mean)

    @property
    def input_kernel(self) -> StationaryKernel:
        """Between a campaign's points, of which cross-validation over θ says nothing."""
        kernel, mean = self.settings.kernel, self.settings.mean
        return self._kernel(
            USUAL_KERNEL if kernel == "auto" else kernel, "zero" if mean == "auto" else mean
        )

    def unknowns(self, widths: Mapping[str, float], spread: float, part: str = "") -> list[Unknown]:
        name = self.name + part
        nugget = Unknown(f"{name}.nugget_sd", self.priors["nugget_sd"], spread)
        return [*process_unknowns(name, "emulator", widths, spread, self.priors), nugget]

    def _kernel(self, name: str, mean: str) -> StationaryKernel:
        nu = self.settings.nu if name == "matern" else None
        return StationaryKernel(profile(name, nu), self.settings.kernel_form == "product", mean)
