"""The emulator check: how well each emulator predicts simulations that it has not seen."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from kohlab.data.types import Dataset
from kohlab.model.emulators.choice import Choice, choose_emulator
from kohlab.model.size import check_size
from kohlab.parallel import map_threads, single_threaded_blas

__all__ = ["Chooser", "check_emulators", "choose_emulators", "describe_emulators"]

_MOST_ROWS = 5000

Chooser = Callable[[Dataset, str, Callable[[], None]], Choice]
Check = tuple[pd.DataFrame, dict[str, dict[str, Any]], list[str]]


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
    tables, figures = [], {}
    for name, choice in choices.items():
        check, simulations = choice.emulator.validation, dataset.observables[name].simulations
        rows = np.sort(np.random.default_rng(0).permutation(len(check.actual))[:_MOST_ROWS])
        points: Any = ""
        if check.point is not None and simulations and simulations.campaign:
            points = np.array(_labels(simulations.campaign.points))[check.point[rows]]
        columns = {"actual": check.actual, "predicted": check.predicted, "sd": check.sd}
        values = {key: column[rows] for key, column in columns.items()}
        tables.append(pd.DataFrame({"observable": name, "point": points, **values}))
        figures[name] = {
            "emulator": choice.emulator.kind,
            "emulator_rmse": check.rmse,
            "emulator_coverage_90": check.coverage_90,
        }
    nothing = pd.DataFrame(columns=["observable", "point", "actual", "predicted", "sd"])
    table = pd.concat(tables, ignore_index=True) if tables else nothing
    return table, figures, [choice.reason for choice in choices.values()]


def _labels(points: pd.DataFrame) -> list[str]:
    return [
        ", ".join(
            value if isinstance(value, str) else f"{name} = {value:.8g}"
            for name, value in zip(points.columns, row, strict=True)
        )
        for row in points.to_numpy(object)
    ]
