"""The joint normal distribution at new inputs, given the observations and one draw."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.model import linalg
from kohlab.model.likelihood import Likelihood

__all__ = ["joint_at"]


def joint_at(
    likelihood: Likelihood, inputs: pd.DataFrame, part: str = "process"
) -> Callable[[Array, Array], tuple[Array, Array | None]]:
    """From one θ and its hyperparameters to the standardised mean and covariance of `part`.

    The covariance is None where the draw leaves no uncertainty.
    """
    size = len(likelihood.known)
    together = pd.concat([likelihood.known, inputs], ignore_index=True)
    responses = {term: term.at(together) for term in likelihood.terms}
    end = 1 + len(likelihood.biases)
    chosen = {"process": slice(end), "simulator": slice(1), "discrepancy": slice(1, end)}[part]

    def moments(theta: Array, values: Array) -> tuple[Array, Array | None]:
        with np.errstate(all="ignore"):
            priors = [
                respond(theta[None], likelihood.own(term, values[None]), False)
                for term, respond in responses.items()
            ]
        mean = sum((prior.mean[0, size:] for prior in priors[chosen]), np.zeros(len(inputs)))
        wanted = [p.covariance[:, size:] for p in priors[chosen] if p.covariance is not None]
        if not wanted:
            return mean, None
        own = np.sum(wanted, axis=0)
        blocks = [p.covariance[:, :size, :size] for p in priors if p.covariance is not None]
        residuals = likelihood.residuals(
            [p.mean[:, :size] for p in priors], theta[None], values[None]
        )
        covariance = likelihood.covariance(blocks, values[None])
        normal = likelihood.conditioned(residuals, covariance, values[None])[0]
        (shift,), (rows,) = normal.condition(own[..., :size])
        return mean + shift, linalg.symmetric(own[0, :, size:]) - rows @ rows.T

    return moments
