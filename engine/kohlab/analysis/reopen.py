"""Bringing a saved run's model back, to ask it new questions."""

from pathlib import Path

import pandas as pd

from kohlab.analysis.predictions import Part, at_new_inputs
from kohlab.arrays import Array
from kohlab.data.load import load_inputs
from kohlab.errors import InputError
from kohlab.model.assembly import assemble, for_prediction
from kohlab.model.emulators.choice import restore_emulator
from kohlab.model.posterior import Posterior
from kohlab.parallel import single_threaded_blas
from kohlab.problem.file import ProblemSource, as_problem
from kohlab.runs import files
from kohlab.runs.names import from_netcdf
from kohlab.runs.run import Run

__all__ = ["beside", "chosen_observable", "predict", "reopen", "saved_draws"]


def reopen(run: Run, problem: ProblemSource | None = None) -> Posterior:
    """The run's model, with the emulators that it saved. `problem` supplies Python simulators."""
    emulators = {}
    for number, (name, data) in enumerate(run.dataset.observables.items()):
        if data.simulations:
            saved = run.arrays(files.emulator_name(number))
            if saved is None:
                raise InputError(f"{run.folder} has no fitted emulator of {name}.")
            emulators[name] = restore_emulator(run.dataset, name, saved)
    trusted = None if problem is None else as_problem(problem)
    return assemble(run.dataset, emulators, trusted)


def saved_draws(run: Run) -> tuple[dict[str, Array], dict[str, Array] | None]:
    """Every unknown's draws and, where the method has one, its estimate."""
    groups = {
        name: {
            from_netcdf(str(key)): variable.to_numpy() for key, variable in group.data_vars.items()
        }
        for name, group in run.posterior().children.items()
    }
    return groups.get("posterior", {}) | groups.get("hyperparameters", {}), groups.get("estimate")


def predict(
    run: Run,
    table: str | Path | pd.DataFrame,
    observable: str | None,
    part: Part,
    problem: ProblemSource | None,
) -> pd.DataFrame:
    name = chosen_observable(run, observable)
    inputs = load_inputs(run.dataset, name, Path(table) if isinstance(table, str) else table)
    draws = saved_draws(run)
    with single_threaded_blas():
        posterior, used = for_prediction(reopen(run, problem), *draws)
        predicted = at_new_inputs(posterior, name, used, inputs, part)
    return beside(inputs, predicted)


def beside(inputs: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """An input that has the name of a result gains the ending `_input`."""
    renamed = inputs.rename(columns={name: f"{name}_input" for name in results})
    return renamed.reset_index(drop=True).join(results)


def chosen_observable(run: Run, asked: str | None) -> str:
    """By default the first."""
    names = list(run.problem.observables)
    if asked is not None and asked not in names:
        raise InputError(f"This run has no observable {asked}. It has: {', '.join(names)}.")
    return asked or names[0]
