"""Which emulators suit a problem, and refusing one that is too large before it starts."""

from kohlab.data.types import Dataset
from kohlab.errors import Complaint, InputError
from kohlab.methods import BAYESIAN, METHODS
from kohlab.model import linalg
from kohlab.model.emulators.aligned import GROUPS, MOST_COMPONENTS
from kohlab.model.emulators.logarithm import has_logarithm
from kohlab.model.emulators.sparse import INDUCING_POINTS
from kohlab.model.grid import grid_of

__all__ = [
    "MOST_BYTES",
    "MOST_SECONDS",
    "candidate_kinds",
    "check_size",
    "estimate",
    "expected_seconds",
    "is_affordable",
    "is_integrated",
]

MOST_BYTES = 8e9
MOST_SECONDS = 4 * 3600.0
_DENSE_UP_TO = 2500
_EVALUATIONS = 6000  # of the log density, or their equal in gradients, in a typical fit
_TRAINING = 100
_POINT_BYTES = 6000  # on a grid: the predictions of two dozen draws, and the stencil's pairs
_ALIGNED = ("shared", "components", "groups", "per_point")


def candidate_kinds(dataset: Dataset, name: str) -> list[str]:
    """The emulators that cross-validation chooses between."""
    simulations = dataset.observables[name].simulations
    assert simulations is not None
    chosen = dataset.problem.observables[name].emulator
    if chosen != "auto":
        return [chosen]
    if simulations.campaign is None:
        return ["dense" if len(simulations.output) <= _DENSE_UP_TO else "sparse"]
    design, points = simulations.campaign.output.shape
    if is_integrated(dataset) or points == 1 or design > _DENSE_UP_TO:
        return ["shared"]
    return ["shared", "components", "per_point" if points <= MOST_COMPONENTS else "groups"]


def estimate(dataset: Dataset) -> tuple[float, float]:
    """Rough bytes and seconds of a fit on two cores."""
    memory = seconds = 0.0
    for name, data in dataset.observables.items():
        count = len(data.observations.output)
        independent = data.simulations is None and data.observations.covariance is None
        problem = dataset.problem
        plain = (problem.observables[name].discrepancy or problem.fit.discrepancy) == "none"
        if independent and (plain or METHODS[problem.fit.method].least_squares):
            continue
        if grid := grid_of(dataset, name):
            memory, seconds = memory + _POINT_BYTES * count, seconds + _EVALUATIONS * grid.cost
            count = len(grid.nodes)
        memory += 2 * 8 * 8 * count**2
        seconds += _EVALUATIONS * linalg.seconds(count**3 / 3, count**2 / 2)
        if data.simulations is None:
            continue
        kind, campaign = candidate_kinds(dataset, name)[0], data.simulations.campaign
        size, parts, rows = len(data.simulations.output), 1, count
        if kind in _ALIGNED and campaign is not None:
            size, points, rows = len(campaign.design), len(campaign.points), 1
            parts = min(
                points,
                {"shared": 1, "components": MOST_COMPONENTS, "groups": GROUPS}.get(kind, points),
            )
            memory += 4 * 8 * points**2
        elif kind == "sparse" and not is_integrated(dataset):
            size = min(size, INDUCING_POINTS)
        factors = _EVALUATIONS if is_integrated(dataset) else _TRAINING
        memory += 8 * size * (size * (2 * parts + 4) + 10 * rows)
        seconds += parts * factors * linalg.seconds(size**3 / 3, size**2 / 2)
        seconds += parts * _EVALUATIONS * linalg.seconds(rows * size * (size + rows), rows * size)
    return memory, seconds / 2


def expected_seconds(dataset: Dataset) -> float:
    """Only to put fits in order."""
    return (1 + estimate(dataset)[1]) * METHODS[dataset.problem.fit.method].effort


def check_size(dataset: Dataset) -> None:
    """Raise InputError if the chosen variant and emulators cannot fit this problem."""
    for name, data in dataset.observables.items():
        settings = dataset.problem.observables[name]
        if (
            data.simulations
            and settings.emulator_transform == "log"
            and not has_logarithm(data.simulations)
        ):
            message = (
                f'{name}: emulator_transform = "log" needs simulations that are all above zero, or '
                'all below. Use "auto".'
            )
            raise InputError(Complaint(message, ("observables", name, "emulator_transform")))
        chosen, key = dataset.problem.observables[name].emulator, ("observables", name, "emulator")
        if data.simulations and chosen in _ALIGNED and data.simulations.campaign is None:
            message = (
                f'{name}: emulator = "{chosen}" needs every design point run at the same points, '
                'and these simulations are scattered. Use "auto", "dense" or "sparse".'
            )
            raise InputError(Complaint(message, key))
    if not is_affordable(dataset):
        memory, seconds = estimate(dataset)
        message = (
            f"This fit would need about {memory / 1e9:,.1f} GB and {seconds / 3600:,.1f} hours. "
            f"The limits are {MOST_BYTES / 1e9:.0f} GB and {MOST_SECONDS / 3600:.0f} hours. "
        )
        raise InputError(Complaint(message + _remedy(dataset), ("fit", "scheme")))
    for name, data in dataset.observables.items():
        if (
            data.simulations
            and is_integrated(dataset)
            and "sparse" in candidate_kinds(dataset, name)
        ):
            message = (
                f"{name}: the sparse emulator of {len(data.simulations.output):,} simulations "
                'works in the modular scheme only. Use scheme = "modular" (variant M), or '
                'emulator = "dense".'
            )
            raise InputError(Complaint(message, ("fit", "scheme")))


def is_integrated(dataset: Dataset) -> bool:
    fit = dataset.problem.fit
    return fit.scheme == "integrated" and fit.method in BAYESIAN


def is_affordable(dataset: Dataset) -> bool:
    memory, seconds = estimate(dataset)
    return memory <= MOST_BYTES and seconds <= MOST_SECONDS


def _remedy(dataset: Dataset) -> str:
    problem = dataset.problem.model_copy(deep=False)
    problem.observables = {
        name: settings.model_copy(update={"emulator": "auto"})
        for name, settings in problem.observables.items()
    }
    modular = problem.with_settings(scheme="modular")
    for advice, simpler in [
        ('emulator = "auto"', problem),
        ('variant M (scheme = "modular", emulator = "auto")', modular),
        ('variant M−δ (discrepancy = "none")', modular.with_discrepancy("none")),
    ]:
        changed = Dataset(simpler, dataset.parameters, dataset.observables, [])
        if is_affordable(changed):
            memory, seconds = estimate(changed)
            return (
                f"It would work with {advice}, in about {memory / 1e9:.1f} GB and "
                f"{max(seconds / 60, 1):.0f} min."
            )
    return "No variant would work: average replicates, or fit a subset of the observations."
