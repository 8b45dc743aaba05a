"""The emulator check: how well each emulator predicts simulations that it has not seen."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from kohlab.data.measurements import written_out
from kohlab.data.rows import rows_among
from kohlab.data.types import Dataset, Measurements
from kohlab.model.emulators.choice import Choice, choose_emulator
from kohlab.model.size import check_size
from kohlab.parallel import map_threads, single_threaded_blas
from kohlab.runs.summary import EmulatorFigures

__all__ = ["Chooser", "check_emulators", "choose_emulators", "describe_emulators"]

_MOST_ROWS = 5000
_COLUMNS = ("actual", "predicted", "sd", "miss")

Chooser = Callable[[Dataset, str, Callable[[], None]], Choice]
Check = tuple[pd.DataFrame, dict[str, EmulatorFigures], list[str]]


def check_emulators(dataset: Dataset) -> Check:
    """The `emulator_check` table, each observable's figures, and what was chosen and why."""
    check_size(dataset)
    with single_threaded_blas():
        return describe_emulators(dataset, choose_emulators(dataset))


def choose_emulators(
    dataset: Dataset, tick: Callable[[], None] = lambda: None, choose: Chooser = choose_emulator
) -> dict[str, Choice]:
    names = [name for name, data in dataset.observables.items() if data.simulations]
    choices = map_threads(lambda name: choose(dataset, name, tick), names)
    return dict(zip(names, choices, strict=True))


def describe_emulators(dataset: Dataset, choices: dict[str, Choice]) -> Check:
    tables = []
    figures: dict[str, EmulatorFigures] = {}
    for name, choice in choices.items():
        check, simulations = choice.emulator.validation, dataset.observables[name].simulations
        rows = np.sort(np.random.default_rng(0).permutation(len(check.actual))[:_MOST_ROWS])
        columns = {key: getattr(check, key)[rows] for key in _COLUMNS}
        table = pd.DataFrame({"observable": name, "point": "", **columns})
        if check.point is not None and simulations and simulations.campaign:
            points = _paired(simulations.campaign.points, dataset.observables[name].observations)
            table = table.assign(**points.iloc[check.point[rows]].reset_index(drop=True))
        tables.append(table)
        form = choice.emulator.recipe.form
        figures[name] = {
            "emulator": choice.emulator.kind,
            "emulator_kernel": form.kernel,
            "emulator_mean": form.mean,
            "emulator_transform": "log" if form.logged else "none",
            "emulator_rmse": check.rmse,
            "emulator_coverage_90": check.coverage_90,
        }
    nothing = pd.DataFrame(columns=["observable", "point", *_COLUMNS])
    table = pd.concat(tables, ignore_index=True) if tables else nothing
    return table, figures, [choice.reason for choice in choices.values()]


def _paired(points: pd.DataFrame, observations: Measurements) -> pd.DataFrame:
    """A campaign's points, each with the label and error of its measurement where it has one."""
    numbers = rows_among(points, observations.inputs)
    measured = pd.DataFrame({"point": observations.labels, "reported_error": observations.error})
    found = measured.groupby(numbers).agg({"point": "first", "reported_error": "median"})
    found = found.reindex(range(len(points)))
    return found.assign(point=found["point"].fillna(written_out(points)), point_number=found.index)
