"""The parameters of a joint prior, from a covariance or from a table of draws."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from kohlab.arrays import Array
from kohlab.data.rows import Findings, Rows
from kohlab.errors import InputError
from kohlab.phrases import listed
from kohlab.priors.mixture import NormalMixture, fitted_mixture
from kohlab.priors.tied import Bounds, Joint, Tied
from kohlab.problem.schema import JointPriorSettings, Parameter, Problem

__all__ = ["jointly"]

_LEAST_DRAWS, _MOST_DRAWS = 100, 4000


def jointly(problem: Problem, findings: Findings) -> dict[str, Parameter]:
    """Each keeps the bounds of any prior of its own, if they hold all the draws."""
    if not (given := problem.joint_prior):
        return {}
    own = {name: each for name, each in problem.parameters.items() if name in given.parameters}
    low, high = np.array(
        [each.support if each.prior else (-np.inf, np.inf) for each in own.values()]
    ).T
    if given.draws is None:
        order = [given.parameters.index(name) for name in own]
        mean, covariance = (
            np.array(given.mean)[order],
            np.array(given.covariance)[np.ix_(order, order)],
        )
        mixture = NormalMixture(np.ones(1), mean[None], np.linalg.cholesky(covariance)[None])
        kept, sds = np.zeros(len(own), bool), np.sqrt(np.diag(covariance))
    else:
        draws = _draws(given, own, findings)
        kept, mean, sds = ((low < draws) & (draws < high)).all(0), draws.mean(0), draws.std(0)
    bounds = Bounds(np.where(kept, low, -np.inf), np.where(kept, high, np.inf))
    if given.draws is not None:
        mixture = _fitted(bounds.unbounded(draws).tobytes(), len(own))
    if unused := [name for name, k in zip(own, kept, strict=True) if own[name].prior and not k]:
        findings.notes.append(f"The joint prior takes the place of the priors of {listed(unused)}.")
    block = Joint(mixture, bounds)
    return {
        name: Tied(
            prior="truncated_normal",
            low=bounds.low[axis] if np.isfinite(bounds.low[axis]) else None,
            high=bounds.high[axis] if np.isfinite(bounds.high[axis]) else None,
            block=block,
            marginal=block.marginal(axis),
            **each.model_dump(include={"symbol", "unit"}) | {"mean": mean[axis], "sd": sds[axis]},
        )
        for axis, (name, each) in enumerate(own.items())
    }


def _draws(given: JointPriorSettings, own: Mapping[str, Parameter], findings: Findings) -> Array:
    assert given.draws is not None
    rows = Rows(given.draws, key := ("joint_prior", "draws"), list(own), findings)
    if lacking := [name for name in own if not rows.has(name)]:
        raise InputError(
            f"The draws of the joint prior have no {listed(lacking)}. Give each its own prior."
        )
    draws = np.column_stack([rows.numbers(name, key, needed=True) for name in own])
    findings.raise_any()
    if len(distinct := np.unique(draws, axis=0)) < _LEAST_DRAWS:
        raise InputError(
            f"{rows.name} has {len(distinct)} different draws, and a joint prior needs "
            f"{_LEAST_DRAWS}. Give more, or a mean and a covariance."
        )
    if not draws.std(0).all() or np.linalg.matrix_rank(
        (draws - draws.mean(0)) / draws.std(0)
    ) < len(own):
        raise InputError(
            f"In {rows.name}, one of {listed(own)} is constant, or follows from the others. "
            "Take it out of the joint prior."
        )
    return draws[:: -(-len(draws) // _MOST_DRAWS)]


@lru_cache(maxsize=4)  # a page checks its set-up at every edit
def _fitted(content: bytes, dimension: int) -> NormalMixture:
    return fitted_mixture(np.frombuffer(content).reshape(-1, dimension))
