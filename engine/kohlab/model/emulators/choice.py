"""Choosing, training and remembering the emulator of an observable."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kohlab.data.types import Campaign, Dataset, Simulations
from kohlab.model.emulators.aligned import AlignedEmulator
from kohlab.model.emulators.base import Emulator, Recipe
from kohlab.model.emulators.scattered import DenseEmulator, SparseEmulator
from kohlab.model.kernels import Kernel
from kohlab.model.profiles import profile
from kohlab.model.size import candidate_kinds
from kohlab.model.unknowns import hyperpriors

__all__ = ["Choice", "choose_emulator", "fingerprint", "restore_choice", "restore_emulator"]

_DESCRIPTIONS = {
    "dense": "one Gaussian process over inputs and parameters",
    "sparse": "a sparse Gaussian process over inputs and parameters",
    "shared": "a Gaussian process over the parameters for each point, with one shared kernel",
    "components": "a Gaussian process over the parameters for each principal component",
    "per_point": "a Gaussian process over the parameters for each point, with its own kernel",
}
# One kernel costs one factor, and cross-validation flatters many, so they must clearly win.
_LEAST_GAIN = 0.1
_TRIAL_DESIGN = 200
_REMEMBERED = 6
_SETTINGS = {"kernel", "nu", "kernel_form", "mean", "emulator"}
_HYPERPRIORS = {"emulator_length", "emulator_sd", "nugget_sd"}


@dataclass(frozen=True)
class Choice:
    emulator: Emulator
    reason: str

    def saved(self) -> dict[str, np.ndarray]:
        return self.emulator.saved() | {"reason": np.array(self.reason)}


_choices: OrderedDict[str, Choice] = OrderedDict()


def choose_emulator(dataset: Dataset, name: str, tick: Callable[[], None] = lambda: None) -> Choice:
    """Train the candidates and keep the best. Priors of θ and δ do not matter, so it is reused."""
    key = fingerprint(dataset, name)
    if key not in _choices:
        _choices[key] = _compete(dataset, name, tick)
        if len(_choices) > _REMEMBERED:
            _choices.popitem(last=False)
    _choices.move_to_end(key)
    return _choices[key]


def _compete(dataset: Dataset, name: str, tick: Callable[[], None]) -> Choice:
    """The first kind is the simplest. In a large campaign, rivals must first beat it on a part."""
    kinds, simulations = candidate_kinds(dataset, name), _simulations(dataset, name)

    def train(kind: str, part: Simulations) -> Emulator:
        emulator = _build(dataset, name, kind, part)
        emulator.train(tick)
        return emulator

    trial = _trial(simulations) if len(kinds) > 1 else simulations
    candidates = [train(kind, trial) for kind in kinds]
    best, on_part = _winner(candidates), trial is not simulations
    if on_part and best is candidates[0]:
        best = train(best.kind, simulations)
    elif on_part:
        candidates = [train(kind, simulations) for kind in (kinds[0], best.kind)]
        best, on_part = _winner(candidates), False
    return Choice(best, _explain(dataset, name, best, candidates, on_part))


def _winner(candidates: list[Emulator]) -> Emulator:
    if len(candidates) == 1:
        return candidates[0]
    errors = np.array([candidate.validation.relative_rmse for candidate in candidates])
    errors[0] *= 1 - _LEAST_GAIN
    return candidates[int(np.argmin(errors))]


def restore_choice(dataset: Dataset, name: str, saved: Mapping[str, np.ndarray]) -> Choice:
    return Choice(restore_emulator(dataset, name, saved), str(saved["reason"]))


def restore_emulator(dataset: Dataset, name: str, saved: Mapping[str, np.ndarray]) -> Emulator:
    emulator = _build(dataset, name, str(saved["kind"]))
    emulator.restore(saved)
    return emulator


def _simulations(dataset: Dataset, name: str) -> Simulations:
    simulations = dataset.observables[name].simulations
    assert simulations is not None
    return simulations


def _trial(simulations: Simulations) -> Simulations:
    """The part of a campaign that the candidates compete on."""
    campaign = simulations.campaign
    if campaign is None or len(campaign.design) <= 1.5 * _TRIAL_DESIGN:
        return simulations
    rows = np.random.default_rng(0).permutation(len(campaign.design))[:_TRIAL_DESIGN]
    known = np.isfinite(campaign.output[rows]).sum(0) > _TRIAL_DESIGN // 10
    part = Campaign(campaign.design[rows], campaign.points[known], campaign.output[rows][:, known])
    return replace(simulations, campaign=part)


def _build(dataset: Dataset, name: str, kind: str, part: Simulations | None = None) -> Emulator:
    settings, simulations = dataset.problem.observables[name], part or _simulations(dataset, name)
    recipe = Recipe(
        name,
        dataset.observables[name].parameters,
        Kernel(
            profile(settings.kernel, settings.nu), settings.kernel_form == "product", settings.mean
        ),
        hyperpriors(dataset.problem.fit.hyperpriors, settings.hyperpriors),
    )
    if kind in ("dense", "sparse"):
        return (DenseEmulator if kind == "dense" else SparseEmulator)(simulations, recipe)
    assert simulations.campaign is not None
    return AlignedEmulator(kind, simulations.campaign, recipe)


def _explain(
    dataset: Dataset, name: str, best: Emulator, candidates: list[Emulator], on_part: bool
) -> str:
    simulations = _simulations(dataset, name)
    if dataset.problem.observables[name].emulator != "auto":
        why = "as you chose"
    elif simulations.campaign is None or best.kind in ("dense", "sparse"):
        why = f"because the {len(simulations.output):,} simulations are scattered"
        why += " and too many for a dense one" if best.kind == "sparse" else ""
    else:
        design, points = simulations.campaign.output.shape
        why = f"because the {design:,} design points were all run at the same {points:,} points"
    if len(candidates) > 1:
        errors = ", ".join(f"{c.kind} {100 * c.validation.relative_rmse:.3g}%" for c in candidates)
        where = f" on {_TRIAL_DESIGN} of them" if on_part else ""
        why += (
            f". Cross-validated errors{where}, as shares of each point's spread, are: {errors}. "
            f"The shared kernel is kept unless another is {_LEAST_GAIN:.0%} better"
        )
    return f"The emulator of {name} is {_DESCRIPTIONS[best.kind]} ({best.kind}), {why}."


def fingerprint(dataset: Dataset, name: str) -> str:
    """Equal for problems whose emulators of `name` would come out the same."""
    settings, simulations = dataset.problem.observables[name], _simulations(dataset, name)
    described = (
        name,
        candidate_kinds(dataset, name),
        list(simulations.inputs),
        dataset.observables[name].parameters,
        dataset.problem.fit.hyperpriors,
        settings.model_dump(include=_SETTINGS),
        settings.hyperpriors.model_dump(include=_HYPERPRIORS),
    )
    digest = hashlib.sha256(repr(described).encode())
    digest.update(simulations.parameters.tobytes() + simulations.output.tobytes())
    if len(simulations.inputs.columns):
        digest.update(pd.util.hash_pandas_object(simulations.inputs).to_numpy().tobytes())
    return digest.hexdigest()
