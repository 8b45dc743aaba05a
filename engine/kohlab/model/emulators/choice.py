"""The emulator of an observable: chosen once, explained, remembered and restored."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kohlab.data.types import Dataset, Simulations
from kohlab.model.emulators.base import Emulator, State
from kohlab.model.emulators.kinds import build
from kohlab.model.emulators.recipe import Form, Recipe
from kohlab.model.emulators.selection import Selection, select
from kohlab.model.size import candidate_kinds, is_integrated
from kohlab.model.unknowns import hyperpriors
from kohlab.phrases import listed

__all__ = ["Choice", "choose_emulator", "fingerprint", "restore_choice", "restore_emulator"]

_KINDS = {
    "dense": "one Gaussian process over inputs and parameters",
    "sparse": "a sparse Gaussian process over inputs and parameters",
    "shared": "a Gaussian process over the parameters for each point, with one shared kernel",
    "components": "a Gaussian process over the parameters for each principal component",
    "groups": "a Gaussian process over the parameters for each point, with kernels in groups",
    "per_point": "a Gaussian process over the parameters for each point, with its own kernel",
}
_KERNELS = {
    "matern12": "Matérn 1/2",
    "matern32": "Matérn 3/2",
    "matern52": "Matérn 5/2",
    "matern": "Matérn",
    "squared_exponential": "squared exponential",
}
_REMEMBERED = 6
_SETTINGS = {"kernel", "nu", "kernel_form", "mean", "emulator", "emulator_transform", "transform"}
_HYPERPRIORS = {"emulator_length", "emulator_sd", "nugget_sd"}


@dataclass(frozen=True)
class Choice:
    emulator: Emulator
    reason: str

    def saved(self) -> dict[str, np.ndarray]:
        errors = self.emulator.simulations.error
        noise = {"noise": errors} if errors.any() else {}
        return self.emulator.saved() | noise | {"reason": np.array(self.reason)}


_choices: OrderedDict[str, Choice] = OrderedDict()


def choose_emulator(dataset: Dataset, name: str, tick: Callable[[], None] = lambda: None) -> Choice:
    """Train the candidates and keep the best. Priors of θ and δ do not matter, so it is reused."""
    key = fingerprint(dataset, name)
    if key not in _choices:
        kinds = candidate_kinds(dataset, name)
        recipe = _recipe(dataset, name, Form(kinds[0]))
        found = select(_simulations(dataset, name), recipe, kinds, tick)
        _choices[key] = Choice(found.emulator, _explain(found))
        if len(_choices) > _REMEMBERED:
            _choices.popitem(last=False)
    _choices.move_to_end(key)
    return _choices[key]


def restore_choice(dataset: Dataset, name: str, saved: State) -> Choice:
    return Choice(restore_emulator(dataset, name, saved), str(saved["reason"]))


def restore_emulator(dataset: Dataset, name: str, saved: State) -> Emulator:
    simulations, form = _simulations(dataset, name), Form(*(saved[k].item() for k in Form._fields))
    simulations = replace(simulations, error=saved.get("noise", simulations.error))
    emulator = build(simulations, _recipe(dataset, name, form))
    emulator.restore(saved)
    return emulator


def _simulations(dataset: Dataset, name: str) -> Simulations:
    simulations = dataset.observables[name].simulations
    assert simulations is not None
    return simulations


def _recipe(dataset: Dataset, name: str, form: Form) -> Recipe:
    settings = dataset.problem.observables[name]
    priors = hyperpriors(dataset.problem.fit.hyperpriors, settings.hyperpriors)
    return Recipe(
        name, dataset.observables[name].simulated, settings, priors, form, is_integrated(dataset)
    )


def _explain(found: Selection) -> str:
    simulations, recipe = found.emulator.simulations, found.emulator.recipe
    form = recipe.form
    if recipe.settings.emulator != "auto":
        why = "as you chose"
    elif simulations.campaign is None:
        why = f"because the {len(simulations.output):,} simulations are scattered"
        why += " and too many for a dense one" if form.kind == "sparse" else ""
    else:
        design, points = simulations.campaign.output.shape
        why = f"because the {design:,} design points were all run at the same {points:,} points"
    features = [f"a {_KERNELS[form.kernel]} kernel", f"a {form.mean} mean"]
    features += ["warped axes"] * form.warped + ["the outputs' logarithm"] * form.logged
    how = f"Cross-validated among {len(found.errors)} forms, it" if len(found.errors) > 1 else "It"
    text = f"The emulator of {recipe.name} is {_KINDS[form.kind]} ({form.kind}), {why}. "
    text += f"{how} takes {listed(features)}."
    if found.noise_fitted:
        low, high = np.quantile(simulations.error, [0.05, 0.95])
        size = f"about {high:.2g}" if high < 2 * low else f"{low:.2g} to {high:.2g}"
        text += (
            f" The simulations scatter like Monte Carlo noise of sd {size}, which is averaged out "
            "and not counted as error. Give simulation_error if some are more precise than others. "
            "If it is no noise, an input or parameter is missing."
        )
    return text


def fingerprint(dataset: Dataset, name: str) -> str:
    """Equal for problems whose emulators of `name` would come out the same."""
    settings, simulations = dataset.problem.observables[name], _simulations(dataset, name)
    described = (
        name,
        candidate_kinds(dataset, name),
        is_integrated(dataset),
        list(simulations.inputs),
        dataset.observables[name].simulated,
        dataset.problem.fit.hyperpriors,
        settings.model_dump(include=_SETTINGS),
        settings.hyperpriors.model_dump(include=_HYPERPRIORS),
    )
    digest = hashlib.sha256(repr(described).encode())
    for array in (simulations.parameters, simulations.output, simulations.error):
        digest.update(array.tobytes())
    if len(simulations.inputs.columns):
        digest.update(pd.util.hash_pandas_object(simulations.inputs).to_numpy().tobytes())
    return digest.hexdigest()
