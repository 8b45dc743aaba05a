"""Predictions along one input, with the others held."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from kohlab.analysis.extrapolation import extrapolation_warnings, measured_span
from kohlab.analysis.predictions import Part, at_new_inputs, thinned
from kohlab.analysis.reopen import beside, chosen_observable, predicting
from kohlab.analysis.study import Trusted, check_count
from kohlab.data.load import load_inputs
from kohlab.errors import InputError
from kohlab.model.scaling import numeric_columns
from kohlab.parallel import single_threaded_blas
from kohlab.phrases import quoted, suggestion
from kohlab.runs.folder import RunFolder

__all__ = ["along", "typical_inputs"]

_PARTS: tuple[Part, ...] = ("process", "simulator", "discrepancy")
_DRAWS = 200  # where each brings a normal of its own; bare draws are all used


def typical_inputs(run: RunFolder, observable: str | None = None) -> dict[str, float | str]:
    """The inputs of the observation nearest the middle, so that a curve passes through data."""
    inputs = run.dataset.every[chosen_observable(run, observable)].observations.inputs
    numbers = inputs[numeric_columns(inputs)]
    distances = (((numbers - numbers.median()) / (numbers.max() - numbers.min())) ** 2).sum(axis=1)
    return inputs.iloc[int(distances.to_numpy().argmin())].to_dict()


def along(
    run: RunFolder,
    axis: str,
    observable: str | None = None,
    *,
    at: Mapping[str, float | str] | None = None,
    span: tuple[float, float] | None = None,
    points: int = 100,
    problem: Trusted = None,
) -> pd.DataFrame:
    """ζ, f and δ as the input `axis` runs over `span`, by default as far as the data reach.

    `at` holds the other inputs, by default at `typical_inputs`. A named input runs over its names.
    """
    name = chosen_observable(run, observable)
    data, held = run.dataset.every[name], typical_inputs(run, name)
    for asked in (axis, *(at or {})):
        if asked not in held:
            advice = suggestion(asked, list(held)) if held else "It has none."
            raise InputError(f"{name} has no input {quoted(asked)}. {advice}")
    check_count("points", points, 2000, least=2)
    known = pd.concat([rows.inputs for rows in (data.observations, data.test) if rows])
    # Loaded first, so that the held values are checked, and are names or numbers as the data's are.
    point = load_inputs(run.dataset, name, pd.DataFrame([{**held, **(at or {})}]))
    others = point.drop(columns=axis).iloc[0].to_dict()
    if axis in numeric_columns(data.observations.inputs):
        low, high = span or measured_span(known, axis, others)
        values = np.linspace(low, high, points)
    else:
        values = known[axis].unique()
    inputs = load_inputs(run.dataset, name, pd.DataFrame({**held, **others, axis: values}))
    warnings = extrapolation_warnings(run.dataset, name, inputs)
    with single_threaded_blas():
        posterior, draws = predicting(run, name, problem)
        likelihood, tables = posterior.likelihoods[name], []
        draws = thinned(draws, _DRAWS) if likelihood.dense else draws
        for part in _PARTS if likelihood.biases else _PARTS[:2]:
            predicted = at_new_inputs(posterior, name, draws, inputs, part)
            predicted.insert(0, "part", part)
            tables.append(beside(inputs, predicted.assign(warning=warnings)))
    return pd.concat(tables, ignore_index=True)
