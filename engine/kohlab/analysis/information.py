"""Which data constrain which parameter, from the model made linear about some draws."""

import numpy as np
import pandas as pd

from kohlab.analysis.emulator_weight import covariances_of
from kohlab.analysis.predictions import thinned
from kohlab.analysis.reopen import reopen, saved_draws
from kohlab.analysis.study import Trusted, result_of
from kohlab.arrays import Array
from kohlab.data.derived import derived_values
from kohlab.model import linalg
from kohlab.model.likelihood import Likelihood
from kohlab.model.means import SimulatorMean
from kohlab.parallel import single_threaded_blas
from kohlab.priors.joint import JointPrior
from kohlab.runs.folder import RunFolder

__all__ = ["PRIOR", "constraint_map"]

PRIOR = "the prior"

_SECONDS, _DRAWS = 0.5, (4, 64)  # nominal, for one value of the density at each draw
_STEP = 1e-4  # in a parameter's normal score
_THIRDS = 3  # a lone data set is cut into so many ranges of its input, or the map has one row


def constraint_map(run: RunFolder, *, problem: Trusted = None) -> pd.DataFrame:
    """Each data set's share, and the prior's, in what is known of each quantity. They add to 1.

    It is the part of the variance that the set's errors bring (Pinto et al. 2024), which for
    independent measurements of one number is the weight of each in their mean.
    """
    result_of(run)
    dataset = run.dataset
    with single_threaded_blas():
        posterior = reopen(run, problem)
        cost = sum(own.own_cost(own.dense) + own.cost for own in posterior.likelihoods.values())
        draws = thinned(saved_draws(run)[0], int(np.clip(_SECONDS / cost, *_DRAWS)))
        free = posterior.parameters.free
        prior = JointPrior(posterior.parameters.unknowns)
        scores = prior.inverse(np.column_stack([draws[name] for name in free]))[0]
        shifted = scores[:, None] + _STEP * np.eye(len(free) + 1, len(free), -1)
        nearby = prior.values(shifted.reshape(-1, len(free)))

        def slopes_of(values: Array) -> Array:
            values = values.reshape(*shifted.shape[:2], -1)
            return np.nan_to_num(values[:, 1:] - values[:, :1]) / _STEP

        values = dict(zip(free, nearby.T, strict=True))
        values |= derived_values(dataset.problem.derived, dataset.fixed | values)
        targets = slopes_of(np.column_stack(np.broadcast_arrays(*values.values())))
        informations, labels = {}, _rows_of_the_map(run)
        for name, likelihood in posterior.likelihoods.items():
            slopes = slopes_of(SimulatorMean(posterior, name)(nearby))
            slopes *= likelihood.limits.measured if likelihood.limits else 1
            weighted = _weighted(likelihood, slopes, *posterior.arguments(name, draws))
            for label in dict.fromkeys(labels[name]):
                own = labels[name] == label
                informations[label] = weighted[..., own] @ slopes[..., own].mT
        informations[PRIOR] = np.eye(len(free))
        gains = np.linalg.solve(sum(informations.values()), targets)
        parts = np.array([(gains * (own @ gains)).sum(1) for own in informations.values()])
    with np.errstate(invalid="ignore"):
        shares = np.nan_to_num(parts / parts.sum(0)).mean(1)
    return pd.DataFrame(shares, pd.Index(list(informations), name="data"), list(values))


def _weighted(likelihood: Likelihood, slopes: Array, theta: Array, values: Array) -> Array:
    """The slopes times the inverse of the observations' covariance."""
    noise, shared = likelihood.noise, likelihood.observed.shared
    if not likelihood.dense and noise.correlations is None and shared is None:
        return slopes / noise.variances(likelihood.own(noise, values))[:, None]
    covariance = linalg.symmetric(covariances_of(likelihood, theta, values)[0])
    if shared is not None:
        covariance += shared / likelihood.source.scale.width**2
    if likelihood.limits:
        covariance = likelihood.limits.hidden(covariance, 1.0)
    return likelihood.weighted(slopes, np.ascontiguousarray(covariance), values)


def _rows_of_the_map(run: RunFolder) -> dict[str, np.ndarray]:
    found = {}
    for name, data in run.dataset.observables.items():
        sets, inputs = data.observations.sets, data.observations.inputs
        if len(run.dataset.observables) == 1 and len(set(sets)) == 1:
            counts = inputs.select_dtypes("number").nunique()
            if len(counts) and counts.max() >= _THIRDS:
                x = inputs[counts.idxmax()]
                ranges = x.groupby(
                    pd.qcut(x.rank(method="dense"), _THIRDS, False, duplicates="drop")
                )
                ends = zip(ranges.transform("min"), ranges.transform("max"), strict=True)
                sets = np.array([f"{x.name} {low:.4g} to {high:.4g}" for low, high in ends], object)
        found[name] = np.array([f"{name}, {own}" if own else name for own in sets], object)
    return found
