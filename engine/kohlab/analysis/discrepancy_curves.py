"""What a set-up allows δ to look like: draws from its prior, about the simulator."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from kohlab.analysis.emulators import choose_emulators
from kohlab.arrays import Array
from kohlab.data.rows import rows_among
from kohlab.data.types import Dataset
from kohlab.model import linalg
from kohlab.model.assembly import assemble
from kohlab.model.emulators.base import mean_at
from kohlab.model.posterior import Posterior
from kohlab.model.size import check_size
from kohlab.model.starts import rough_mode
from kohlab.parallel import single_threaded_blas

__all__ = ["Curves", "discrepancy_curves"]

_CURVES, _POINTS = 24, 80
_MOST_POINTS = 400  # of the observations, where the curves go through those


class Curves(NamedTuple):
    """On the fitted scale."""

    inputs: pd.DataFrame
    simulator: Array  # [points], at its best fit beside this δ
    draws: Array  # [curves, points] of the simulator and δ; none without a δ
    at: dict[str, float]  # the parameters of that fit
    line: bool  # whether the points lie along one input, or are the observed ones


def discrepancy_curves(dataset: Dataset) -> dict[str, Curves]:
    """Of each observable. δ's own unknowns are drawn from their priors."""
    problem = dataset.problem.with_settings(scheme="modular", method="map")
    dataset = Dataset(problem, dataset.parameters, dataset.observables, [])
    check_size(dataset)
    with single_threaded_blas(), np.errstate(all="ignore"):
        emulators = {name: choice.emulator for name, choice in choose_emulators(dataset).items()}
        posterior = assemble(dataset, emulators, None)
        mode = rough_mode(posterior, 0) if posterior.unknowns else np.empty(0)
        return {name: _curves(posterior, name, mode) for name in dataset.observables}


def _curves(posterior: Posterior, name: str, mode: Array) -> Curves:
    own, data = posterior.likelihoods[name], posterior.dataset.observables[name]
    inputs, line = _points(posterior, name)
    # One seed for each unknown, so that a curve keeps its look while another setting is edited.
    scores = np.tile(mode, (_CURVES, 1))
    for column, unknown in enumerate(posterior.unknowns):
        if unknown.name not in data.parameters:
            rng = np.random.default_rng(list(unknown.name.encode()))
            scores[:, column] = rng.standard_normal(_CURVES)
    best = posterior.named(scores)
    theta, values = posterior.arguments(name, best)
    simulator = mean_at(own.source, inputs)(theta[:1], None, False).mean[0]
    draws = np.tile(simulator, (_CURVES * bool(own.biases), 1))
    noise = np.random.default_rng(0).standard_normal(draws.shape)
    for term in own.biases:
        moments = term.at(inputs)(theta, own.own(term, values), False)
        draws += moments.mean
        for row, covariance in enumerate(() if moments.covariance is None else moments.covariance):
            if np.isfinite(covariance := linalg.symmetric(covariance)).all():
                root = linalg.root(covariance)
                draws[row] += root @ noise[row, : root.shape[1]]
            else:
                draws[row] = np.nan
    at = {key: float(best[key][0]) for key in data.parameters if key in best}
    scale = own.source.scale
    return Curves(inputs, scale.restore(simulator), scale.restore(draws), at, line)


def _points(posterior: Posterior, name: str) -> tuple[pd.DataFrame, bool]:
    """A fine line if there is one input, and else the observed points."""
    data = posterior.dataset.observables[name]
    inputs = data.observations.inputs
    numeric = list(inputs.select_dtypes("number"))
    campaign = data.simulations and data.simulations.campaign
    on_campaign = bool(campaign and (rows_among(campaign.points, inputs) >= 0).all())
    if len(numeric) == 1 == len(inputs.columns) and not on_campaign:
        (axis,) = numeric
        return pd.DataFrame(
            {axis: np.linspace(inputs[axis].min(), inputs[axis].max(), _POINTS)}
        ), True
    return inputs.iloc[:: -(-len(inputs) // _MOST_POINTS)], len(numeric) == 1
