"""The joint normal distribution at new inputs, given the observations and one draw."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.likelihood import Likelihood

__all__ = ["joint_at", "root"]


def joint_at(
    likelihood: Likelihood, inputs: pd.DataFrame, part: str = "process"
) -> Callable[[Array, Array], tuple[Array, Array | None]]:
    """From one θ and its hyperparameters to the standardised mean and covariance of `part`.

    The covariance is None where the draw leaves no uncertainty.
    """
    size = len(likelihood.output)
    together = pd.concat([likelihood.observed.inputs, inputs], ignore_index=True)
    respond = likelihood.response_at(together)
    discrepancy_at = likelihood.discrepancy.at(together) if likelihood.discrepancy else None

    def moments(theta: Array, values: Array) -> tuple[Array, Array | None]:
        hyper = likelihood.split(values[None])
        with np.errstate(all="ignore"):
            simulator = respond(theta[None], hyper.emulator, False)
        mean = np.zeros(len(inputs)) if part == "discrepancy" else simulator.mean[0, size:]
        found = {
            "simulator": simulator.covariance,
            "discrepancy": discrepancy_at(hyper.discrepancy, False)[0] if discrepancy_at else None,
        }
        priors = {key: prior for key, prior in found.items() if prior is not None}
        wanted = [prior for key, prior in priors.items() if part in (key, "process")]
        if not wanted:
            return mean, None
        lower = np.sum([prior[:, :size, :size] for prior in priors.values()], axis=0)
        likelihood.add_noise(lower, hyper)
        linalg.cholesky(lower)
        whitened = linalg.solve(lower, (likelihood.output - simulator.mean[:, :size])[:, None])
        own = np.sum([prior[:, size:] for prior in wanted], axis=0)
        rows = linalg.solve(lower, own[..., :size].copy())[0]
        return mean + rows @ whitened[0, 0], linalg.symmetric(own[0, :, size:]) - rows @ rows.T

    return moments


def root(covariance: Array) -> Array:
    """R [n, rank] with R Rᵀ = covariance, by pivoted Cholesky, which a singular one survives."""
    factor, pivots, rank, _ = lapack.dpstrf(covariance, lower=True)
    return np.tril(factor)[np.argsort(pivots), :rank]
