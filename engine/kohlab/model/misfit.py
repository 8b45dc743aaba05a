"""The simulators' misses alone, which cost so little that θ can be searched widely."""

from collections.abc import Callable, Mapping

import numpy as np

from kohlab.arrays import Array
from kohlab.inference.least_squares import Misfit
from kohlab.model import linalg
from kohlab.model.emulators.base import Emulator
from kohlab.model.means import SimulatorMean
from kohlab.model.posterior import Posterior
from kohlab.priors.joint import JointPrior

__all__ = ["misfit_at", "misfit_of", "worth_exploring"]

Whitening = Callable[[Array], Array]

_POINT = 1e-7  # nominal seconds for each parameter's prior
_CHEAP_EMULATOR = 5e-6  # a costlier one is smooth enough for the search by gradients
_LEAST_FLOOR = 1e-6  # which keeps a perfect fit finite
_MOST_WHITENED = 300  # observations, beyond which correlations would cost more than the simulator


def worth_exploring(posterior: Posterior) -> bool:
    given = posterior.parameters.given.values()
    if not posterior.parameters.free or any(parameter.levels for parameter in given):
        return False
    emulators = [name for name, own in posterior.sources.items() if isinstance(own, Emulator)]
    cost = sum(SimulatorMean(posterior, name).cost for name in emulators)
    return len(emulators) < len(posterior.sources) or cost < _CHEAP_EMULATOR


def misfit_of(
    posterior: Posterior,
    whitenings: Mapping[str, Whitening],
    floor: float,
    tick: Callable[[], None],
) -> Misfit:
    parameters, likelihoods = posterior.parameters, posterior.likelihoods
    prior = JointPrior(parameters.unknowns)
    simulators = {name: SimulatorMean(posterior, name) for name in likelihoods}

    def misses(scores: Array) -> Array:
        points = prior.values(scores)
        found = np.hstack(
            [
                whitenings[name](own.misses(simulators[name](points)))
                for name, own in likelihoods.items()
            ]
        )
        found[~parameters.allowed(points)] = np.nan
        return found

    dimension, count = len(parameters.free), sum(own.count for own in simulators.values())
    cost = _POINT * dimension + prior.cost + sum(own.cost for own in simulators.values())
    return Misfit(dimension, misses, count, max(floor, _LEAST_FLOOR), cost, tick)


def misfit_at(posterior: Posterior, scores: Array, tick: Callable[[], None]) -> Misfit:
    """Whitened by the covariance at one point, which may shrink to the reported errors."""
    draws, whitenings, floors = posterior.named(scores), dict[str, Whitening](), []
    for name, own in posterior.likelihoods.items():
        theta, values = posterior.arguments(name, draws)
        variances = own.noise.variances(own.own(own.noise, values))[0]
        whitenings[name] = variances.__pow__(-0.5).__mul__
        if own.dense and len(variances) <= _MOST_WHITENED:
            matrix = own.covariance(
                (part.covariance for part in own.moments(theta, values)), values
            )
            variances = linalg.diagonal(matrix)[0].copy()
            linalg.cholesky(matrix)
            whitenings[name] = np.linalg.inv(np.tril(matrix[0])).T.__rmatmul__
        floors.append(np.median(own.noise.reported / variances))
    return misfit_of(posterior, whitenings, min(floors), tick)
