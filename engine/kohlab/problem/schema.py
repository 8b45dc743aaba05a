"""The validated description of a calibration, shared by the page, the command line and Python."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from kohlab.methods import BAYESIAN, DEFAULT_METHOD, MethodName, variant_name
from kohlab.problem.kinds import DISCREPANCIES, NOISES, PRIORS, numbers_of
from kohlab.untyped import Untyped

__all__ = [
    "SOURCE_KEYS",
    "TABLE_KEYS",
    "AsymmetricError",
    "Change",
    "CorrelatedError",
    "Derived",
    "FitSettings",
    "Hyperpriors",
    "JointPriorSettings",
    "Observable",
    "OwnPrior",
    "OwnPriors",
    "Parameter",
    "Prior",
    "Problem",
    "Sweep",
    "Variance",
]

Positive = Annotated[float, Field(gt=0)]
type Table = Path | pd.DataFrame
# Several named tables are stacked, and their names become the column "dataset".
type Tables = Table | Annotated[dict[str, Table], Field(min_length=1)]
KernelName = Literal["matern12", "matern32", "matern52", "matern", "squared_exponential"]
KernelForm = Literal["radial", "product"]
MeanName = Literal["zero", "constant", "linear"]
EmulatorName = Literal["auto", "dense", "sparse", "shared", "groups", "per_point", "components"]
Scheme = Literal["modular", "integrated"]

# The keys of an observable that name a file.
TABLE_KEYS = (
    "observations",
    "test",
    "simulations",
    "simulation_error",
    "design",
    "grid",
    "covariance",
)
SOURCE_KEYS = (*TABLE_KEYS, "simulator")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)


# The names and keys that come from the kinds. A type checker sees only those that others read.
if TYPE_CHECKING:
    Family = str
    Discrepancy = str
    Noise = str

    class _PriorKeys(Section):
        prior: Family | None = None
        low: float | None = None
        high: float | None = None

    class _KindKeys(Section): ...

else:
    Family, Discrepancy, Noise = (Literal[*kinds] for kinds in (PRIORS, DISCREPANCIES, NOISES))
    _PriorKeys = create_model(
        "PriorKeys",
        __base__=Section,
        prior=(Family | None, None),
        **{key: (float | None, Field(None, gt=n.above)) for key, n in numbers_of(PRIORS).items()},
    )
    _KindKeys = create_model(
        "KindKeys",
        __base__=Section,
        **{
            key: (float, Field(number.default, gt=number.above))
            for key, number in numbers_of(DISCREPANCIES, NOISES).items()
        },
    )


class Prior(_PriorKeys):
    """A distribution over one number."""

    @property
    def support(self) -> tuple[float, float]:
        """The least and greatest values that it allows."""
        low, high = PRIORS[self.prior or "uniform"].support
        return (low if self.low is None else self.low, high if self.high is None else self.high)

    @model_validator(mode="after")
    def _fields_suit_the_family(self) -> Self:
        given = [name for name in Prior.model_fields if getattr(self, name) is not None]
        if self.prior is None:
            if given:
                raise ValueError(f'{given[0]} needs a family, such as prior = "uniform"')
            return self
        kind = PRIORS[self.prior]
        if missing := [number.key for number in kind.numbers if number.key not in given]:
            raise ValueError(f"a {self.prior} prior needs {' and '.join(missing)}")
        if unused := [name for name in given if name not in ("prior", *kind.keys)]:
            raise ValueError(f"a {self.prior} prior takes {', '.join(kind.keys)}, not {unused[0]}")
        for key, _, above, *_ in kind.numbers:
            if above is not None and (value := getattr(self, key)) <= above:
                raise ValueError(
                    f"{key} ({value:g}) must be above {above:g} in a {self.prior} prior"
                )
        low, high = self.support
        if low >= high:
            raise ValueError(f"low ({low:g}) must be less than high ({high:g})")
        return self


class Parameter(Prior):
    """A calibration parameter. With nothing set, it is uniform over the simulations' range."""

    fixed: float | None = None
    levels: Annotated[list[float], Field(min_length=2)] | None = None
    per: str | None = None  # the column for each of whose names it has a value of its own
    pooled: bool = False
    symbol: str | None = None
    unit: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.pooled and self.per is None:
            raise ValueError("pooled needs per, the column whose names are pooled")
        if self.per is not None and (self.fixed is not None or self.levels):
            raise ValueError("per needs a prior, not a fixed value or levels")
        if sum(kind is not None for kind in (self.prior, self.fixed, self.levels)) > 1:
            raise ValueError("give only one of prior, fixed and levels")
        if self.levels and len(set(self.levels)) < len(self.levels):
            raise ValueError("levels must all differ")
        return self


class Hyperpriors(Section):
    """Priors in scaled units (inputs on [0, 1], outputs standardised) that replace the preset's."""

    emulator_length: Prior | None = None
    emulator_sd: Prior | None = None
    nugget_sd: Prior | None = None
    discrepancy_length: Prior | None = None
    discrepancy_sd: Prior | None = None
    noise_sd: Prior | None = None

    @field_validator("*")
    @classmethod
    def _never_negative(cls, given: Prior | None, info: ValidationInfo) -> Prior | None:
        # Release 0.1 accepted these, and its runs must still open.
        if given is None or (info.context or {}).get("of_a_run"):
            return given
        _refuse_negative(given)
        return given


def _refuse_negative(given: Prior) -> None:
    if given.support[0] < 0:
        raise ValueError(
            "a length scale or an sd cannot be negative, and this prior allows that. "
            "Choose a positive family, or one with low at 0 or above"
        )


class OwnPrior(Prior):
    """Of an sd or a length scale, in the user's units."""

    fixed: Positive | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.prior is None) == (self.fixed is None):
            raise ValueError("give exactly one of prior and fixed")
        _refuse_negative(self)
        return self


class OwnPriors(Section):
    """What the user knows of the discrepancy and the noise."""

    discrepancy_sd: OwnPrior | None = None
    discrepancy_factor: OwnPrior | None = None  # δ's sd over `discrepancy_size`
    discrepancy_length: dict[str, OwnPrior] = {}  # by input
    noise_sd: OwnPrior | None = None

    def by_unknown(self, observable: str) -> dict[str, OwnPrior]:
        lengths = {f"discrepancy_length.{k}": own for k, own in self.discrepancy_length.items()}
        given = {key: own for key, own in self if isinstance(own, OwnPrior)} | lengths
        return {f"{observable}.{key}": own for key, own in given.items()}


class AsymmetricError(Section):
    """Two columns that together are one error."""

    low: str
    high: str


class Variance(Section):
    """A column of squared errors."""

    variance: str


class CorrelatedError(Section):
    """A column of errors that points share: fully, or over a length along some inputs."""

    column: str | AsymmetricError
    correlation: Literal["full"] | None = None
    # In the input's units, or as a share of each group's range, such as "20%".
    length: dict[str, Positive | Annotated[str, Field(pattern=r"^[1-9]\d*(\.\d+)? ?%$")]] = {}
    group: str | None = None
    source: Annotated[str, Field(min_length=1)] | None = None  # shared by all that name it

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.correlation) == bool(self.length):
            raise ValueError('give exactly one of correlation = "full" and length')
        if self.group and self.source:
            raise ValueError("give only one of group and source")
        return self


type ErrorTerm = str | AsymmetricError | Variance | CorrelatedError


class Observable(_KindKeys, Section):
    """One measured quantity, with its simulator and its statistical model."""

    observations: Tables | None = None  # without them, it is only predicted
    test: Tables | None = None
    sideways: bool = False  # the measurements have a column for each point
    holdout: Annotated[float, Field(gt=0, lt=1)] | None = None
    where: dict[str, str | float | list[str | float]] = {}

    simulations: Tables | None = None
    # Each simulation's own sd: a column or, with a design table, a matrix like `simulations`.
    simulation_error: str | Tables | None = None
    # With a design table, `simulations` is a matrix of design points against observed points.
    design: Tables | None = None  # several are batches, whose names the matrices have too
    grid: Tables | None = None  # the points of the matrices, if not the measured ones
    matrix_rows: Literal["points", "design"] | None = None
    # The column that holds an input, a parameter or the output, where it has another name.
    simulation_columns: dict[str, str] = {}
    formula: str | None = None
    simulator: str | Callable[..., Any] | None = None
    response: str | None = None  # what is measured, as a formula that is linear in `simulator`

    inputs: list[str] = []
    categorical: list[str] = []
    parameters: list[str] | None = None
    output: str
    label: str | None = None
    transform: Literal["none", "log10"] = "none"

    error: ErrorTerm | list[ErrorTerm] | None = None
    asymmetric_errors: Literal["split", "mean"] = "split"
    covariance: Tables | None = None
    normalisation_error: Positive | str | None = None
    normalisation_group: str | None = None
    extra_noise: bool = True
    noise: Noise = "normal"

    emulator: EmulatorName = "auto"
    emulator_transform: Literal["auto", "none", "log"] = "auto"
    kernel: Literal["auto"] | KernelName = "auto"
    nu: Annotated[float, Field(gt=0, le=50)] | None = None
    kernel_form: KernelForm = "radial"
    mean: Literal["auto"] | MeanName = "auto"
    discrepancy: Discrepancy | None = None  # by default, that of [fit]
    discrepancy_size: str | None = None
    separate_kinds: bool = True
    discrepancy_kernel: KernelName = "matern52"
    discrepancy_nu: Annotated[float, Field(gt=0, le=50)] | None = None
    discrepancy_form: KernelForm = "radial"
    discrepancy_mean: MeanName = "zero"
    hyperpriors: Hyperpriors = Hyperpriors()
    priors: OwnPriors = OwnPriors()

    symbol: str | None = None
    unit: str | None = None
    input_units: dict[str, str] = {}

    @property
    def error_terms(self) -> list[ErrorTerm]:
        error = self.error
        return error if isinstance(error, list) else [] if error is None else [error]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(kind is not None for kind in (self.simulations, self.formula, self.simulator)) != 1:
            raise ValueError("give exactly one of simulations, formula and simulator")
        if (self.kernel == "matern") != (self.nu is not None):
            raise ValueError('kernel = "matern" and nu go together')
        if (self.discrepancy_kernel == "matern") != (self.discrepancy_nu is not None):
            raise ValueError('discrepancy_kernel = "matern" and discrepancy_nu go together')
        if self.test is not None and self.holdout is not None:
            raise ValueError("give only one of test and holdout")
        for key, needed in (
            ("design", "simulations"),
            ("holdout", "observations"),
            ("simulation_error", "simulations"),
            ("matrix_rows", "design"),
            ("grid", "design"),
            ("normalisation_group", "normalisation_error"),
        ):
            if getattr(self, key) is not None and getattr(self, needed) is None:
                raise ValueError(f"{key} needs {needed}")
        if self.priors.discrepancy_factor and self.discrepancy_size is None:
            raise ValueError("priors.discrepancy_factor needs discrepancy_size")
        if self.priors.discrepancy_factor and self.priors.discrepancy_sd:
            raise ValueError("give only one of priors.discrepancy_factor and priors.discrepancy_sd")
        if self.priors.noise_sd and not self.extra_noise:
            raise ValueError("priors.noise_sd needs extra_noise")
        if self.design is not None and isinstance(self.simulation_error, str):
            self.simulation_error = Path(self.simulation_error)
        if self.design is None and not isinstance(self.simulation_error, str | None):
            raise ValueError("simulation_error names a column, unless there is a design table")
        return self


class Derived(Section):
    """A number that follows from the parameters or, with `over`, a function of one variable."""

    formula: str
    over: Annotated[
        dict[str, Annotated[list[float], Field(min_length=2, max_length=2)]], Field(max_length=1)
    ] = {}
    symbol: str | None = None
    unit: str | None = None

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if any(low >= high for low, high in self.over.values()):
            raise ValueError("over must go from a lower value to a higher one")
        return self


def _as_path(value: object) -> object:
    return Path(value) if isinstance(value, os.PathLike) else value


class JointPriorSettings(Section):
    """In place of some parameters' own priors."""

    parameters: Annotated[list[str], Field(min_length=1, max_length=60)]
    draws: Annotated[Table | None, BeforeValidator(_as_path)] = None  # or a run
    mean: list[float] | None = None
    covariance: list[list[float]] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        count, matrix = len(self.parameters), self.covariance
        if len(set(self.parameters)) < count:
            raise ValueError("a parameter is listed twice")
        if not (self.draws is None) == (self.mean is not None) == (matrix is not None):
            raise ValueError("give either draws, or mean and covariance")
        if matrix is None:
            return self
        if {len(self.mean or ()), len(matrix), *map(len, matrix)} != {count}:
            raise ValueError(f"mean needs {count} numbers, and covariance {count} rows of {count}")
        sds = np.sqrt(np.abs(np.diag(matrix))) + np.finfo(float).tiny ** 0.25
        scaled = np.array(matrix) / np.outer(sds, sds)
        if not np.allclose(scaled, scaled.T, atol=1e-3) or np.linalg.eigvalsh(scaled)[0] < 1e-14:
            raise ValueError("covariance must be symmetric and positive definite")
        return self


class FitSettings(Section):
    """The variant, the method, and when to stop."""

    scheme: Scheme = "modular"
    discrepancy: Discrepancy = "gp"
    method: MethodName = DEFAULT_METHOD
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    chains: Annotated[int, Field(ge=2, le=64)] = 4
    min_ess: Annotated[int, Field(ge=400, le=1_000_000)] = 400
    max_seconds: Positive = 1800.0

    hyperpriors: Literal["default", "son"] = "default"
    emulator_uncertainty: bool = True
    family: Literal["auto", "full_rank", "mean_field"] = "auto"
    predict_at: Literal["draws", "mean"] = "draws"
    # For `ko`: 1/ℓ in scaled units. Unset, it grows as the fill distance shrinks.
    phi: Positive | None = None


class Change(Section):
    """One choice of a sweep. A parameter is replaced whole; other settings one by one."""

    fit: Untyped = {}
    parameters: dict[str, Parameter] = {}
    observables: dict[str, Untyped] = {}

    @model_validator(mode="after")
    def _names_no_file(self) -> Self:
        for settings in self.observables.values():
            if named := [key for key in SOURCE_KEYS if key in settings]:
                raise ValueError(f"a sweep cannot change {named[0]}")
        return self


class Sweep(Section):
    """A grid of fits: each variant, with each choice of everything that is varied."""

    variants: list[str] | None = None
    vary: dict[str, Annotated[dict[str, Change], Field(min_length=1)]] = {}
    # A fit is left out if it has all the choices of one of these lists.
    skip: list[Annotated[list[str], Field(min_length=1)]] = []


class Problem(Section):
    """Everything that a fit needs."""

    title: str = "Calibration"
    # Shown wherever results are, such as "Schematic simulator".
    caveat: str | None = None
    description: str | None = None
    constraints: list[str] = []
    parameters: Annotated[dict[str, Parameter], Field(min_length=1)]
    joint_prior: JointPriorSettings | None = None
    derived: dict[str, Derived] = {}
    observables: Annotated[dict[str, Observable], Field(min_length=1)]
    fit: FitSettings = FitSettings()
    sweep: Sweep | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.measured:
            raise ValueError("at least one observable needs observations")
        for name in self.joint_prior.parameters if self.joint_prior else ():
            own = self.parameters.get(name)
            if own is None or own.fixed is not None or own.levels or own.per:
                raise ValueError(f"{name}, of the joint prior, must be a plain, free parameter")
        return self

    @property
    def measured(self) -> dict[str, Observable]:
        """The observables that are fitted, and not only predicted."""
        return {name: own for name, own in self.observables.items() if own.observations is not None}

    def discrepancy_of(self, observable: str) -> Discrepancy:
        """The kind that it is fitted with. The classical methods have none."""
        if self.fit.method not in BAYESIAN or observable not in self.measured:
            return "none"
        return self.observables[observable].discrepancy or self.fit.discrepancy

    @property
    def variant(self) -> str:
        kinds = {own.discrepancy or self.fit.discrepancy for own in self.measured.values()}
        return variant_name(self.fit.scheme, *kinds)

    def with_each_observable(self, **settings: Any) -> Self:
        """A copy in which these replace the settings of every observable. They are not checked."""
        changed = {name: own.model_copy(update=settings) for name, own in self.observables.items()}
        return self.model_copy(update={"observables": changed})

    def with_discrepancy(self, kind: Discrepancy) -> Self:
        """A copy with that kind for every observable."""
        return self.with_each_observable(discrepancy=None).with_settings(discrepancy=kind)

    def with_settings(self, **settings: Any) -> Self:
        """A copy with some of `[fit]` replaced."""
        return self.model_copy(update={"fit": FitSettings(**self.fit.model_dump() | settings)})
