"""Bringing a saved run's model back, to ask it new questions."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from kohlab.arrays import Array
from kohlab.errors import InputError
from kohlab.model.assembly import assemble, for_prediction, without_processes
from kohlab.model.emulators.choice import choose_emulator, restore_emulator
from kohlab.model.posterior import Posterior
from kohlab.problem.file import ProblemSource, as_problem
from kohlab.runs import files, migrations
from kohlab.runs.folder import RunFolder
from kohlab.runs.names import from_netcdf

__all__ = ["beside", "chosen_observable", "predicting", "reopen", "saved_draws"]


def reopen(
    run: RunFolder, problem: ProblemSource | None = None, *, plain: bool = False
) -> Posterior:
    """The run's model, with the emulators that it saved. `problem` supplies Python simulators.

    A `plain` one is that of the classical methods.
    """
    emulators = {}
    for number, (name, data) in enumerate(run.dataset.observables.items()):
        if data.simulations:
            saved = run.arrays(files.emulator_name(number))
            if saved is None:
                raise InputError(f"{run.folder} has no fitted emulator of {name}.")
            saved = migrations.emulator(saved, run.problem.observables[name])
            emulators[name] = restore_emulator(run.dataset, name, saved)
    trusted = None if problem is None else as_problem(problem)
    return assemble(without_processes(run.dataset) if plain else run.dataset, emulators, trusted)


def predicting(
    run: RunFolder, name: str, problem: ProblemSource | None, fitted: Posterior | None = None
) -> tuple[Posterior, Mapping[str, Array]]:
    """The model and the draws that predict one observable. `fitted` saves reopening the run."""
    dataset = run.dataset
    if name not in dataset.predicted:
        return for_prediction(fitted or reopen(run, problem), *saved_draws(run))
    # No data speak of its scatter, nor of its emulator's hyperparameters.
    plain = dataset.problem.with_each_observable(extra_noise=False, noise="normal")
    data = dataset.predicted[name]
    dataset = replace(
        dataset,
        problem=plain.with_settings(scheme="modular"),
        observables={name: data},
        predicted=dataset.every,
    )
    emulators = {name: choose_emulator(dataset, name).emulator} if data.simulations else {}
    trusted = None if problem is None else as_problem(problem)
    return for_prediction(assemble(dataset, emulators, trusted), *saved_draws(run))


def saved_draws(run: RunFolder) -> tuple[dict[str, Array], dict[str, Array] | None]:
    """Every unknown's draws and, where the method has one, its estimate."""
    groups = {
        name: {
            from_netcdf(str(key)): variable.to_numpy() for key, variable in group.data_vars.items()
        }
        for name, group in run.posterior().children.items()
    }
    draws = groups.get("posterior", {}) | groups.get("hyperparameters", {})
    estimate, names = groups.get("estimate"), list(run.problem.measured)
    return migrations.draws(draws, names), estimate and migrations.draws(estimate, names)


def beside(inputs: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """An input that has the name of a result gains the ending `_input`."""
    renamed = inputs.rename(columns={name: f"{name}_input" for name in results})
    return renamed.reset_index(drop=True).join(results)


def chosen_observable(run: RunFolder, asked: str | None) -> str:
    """By default the first that was measured."""
    names = list(run.problem.measured | run.problem.observables)
    if asked is not None and asked not in names:
        raise InputError(f"This run has no observable {asked}. It has: {', '.join(names)}.")
    return asked or names[0]
