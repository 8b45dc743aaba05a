"""The other choices that a run could have been made with."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.data.rows import Mask
from kohlab.data.types import Dataset
from kohlab.model.assembly import with_problem
from kohlab.model.posterior import Posterior
from kohlab.priors import NormalMap
from kohlab.priors.joint import Block
from kohlab.priors.tied import Joint, Tied
from kohlab.problem.kinds import DISCREPANCIES, NOISES
from kohlab.problem.schema import Parameter, Problem

__all__ = ["Group", "Variation", "variations"]

Group = Literal["fit", "model", "prior", "data"]

_KINDS = {"gp": "plain δ", "none": "no δ"}
_KERNELS = {
    "matern32": "δ by Matérn 3/2",
    "matern52": "δ by Matérn 5/2",
    "squared_exponential": "δ by squared exponential",
}
_WIDTHS = {"tighter": 0.5, "looser": 2.0}
_MOST_SETS = 12  # with more names than this, they are no data sets
_MOST_PRECISIONS = 60  # heavy tails beside a δ add an unknown for each point, which is slow


class Variation(NamedTuple):
    group: Group
    label: str
    posterior: Callable[[], Posterior]


def variations(base: Posterior, points: list[tuple[str, int]]) -> list[Variation]:
    """`points` are the influential ones, each by its observable and its row."""
    found = [
        Variation("model", label, partial(_of, base, with_problem(base.dataset, problem)))
        for label, problem in _models(base)
    ]
    for word, width in _WIDTHS.items():
        given = base.dataset.parameters
        blocks = {
            own.block: _stretched(own.block, width)
            for own in given.values()
            if isinstance(own, Tied)
        }
        changed = {
            name: own.model_copy(update={"block": blocks[own.block]})
            if isinstance(own, Tied)
            else _rescaled(own, width)
            for name, own in given.items()
        }
        if changed != given:
            dataset = replace(base.dataset, parameters=changed)
            found.append(Variation("prior", f"{word} priors", partial(_of, base, dataset)))
    for word, width in _WIDTHS.items():
        if priors := _hyperpriors(base, width):
            label = f"{word} hyperpriors"
            found.append(Variation("prior", label, partial(base.with_priors, priors)))
    return found + [
        Variation("data", f"without {label}", partial(_without, base, rows))
        for label, rows in _left_out(base.dataset, points)
    ]


def _of(base: Posterior, dataset: Dataset) -> Posterior:
    return Posterior(dataset, {name: base.sources[name] for name in dataset.observables})


def _models(base: Posterior) -> Iterator[tuple[str, Problem]]:
    problem, settings = base.dataset.problem, base.dataset.problem.measured.values()
    kinds = {problem.discrepancy_of(name) for name in problem.measured}
    unshaped = problem.with_each_observable(discrepancy_size=None)
    for name, own in problem.observables.items():
        unshaped.observables[name].priors = own.priors.model_copy(
            update={"discrepancy_factor": None}
        )
    shaped = any(own.discrepancy_size for own in settings)
    for kind in DISCREPANCIES:
        if kinds != {kind} or (kind == "gp" and shaped):
            yield _KINDS.get(kind, f"{kind} δ"), unshaped.with_discrepancy(kind)
    for kernel, label in _KERNELS.items():
        if kinds != {"none"} and any(own.discrepancy_kernel != kernel for own in settings):
            yield (
                label,
                problem.with_each_observable(discrepancy_kernel=kernel, discrepancy_nu=None),
            )
    likelihoods = base.likelihoods.values()
    awkward = sum(len(own.output) for own in likelihoods if own.dense) > _MOST_PRECISIONS
    for noise, entry in NOISES.items():
        possible = noise == "normal" or not (awkward or any(own.correction for own in likelihoods))
        if possible and any(own.noise != noise for own in settings):
            yield f"{entry.label} noise", problem.with_each_observable(noise=noise)
    if not all(own.extra_noise for own in settings):
        yield "extra scatter", problem.with_each_observable(extra_noise=True)
    elif all(own.observed.error.all() for own in likelihoods):
        yield "no extra scatter", problem.with_each_observable(extra_noise=False)


def _rescaled(parameter: Parameter, width: float) -> Parameter:
    """The density to the power 1 / width², near enough. A flat one stays as it is."""
    given: dict[str, Any] = parameter.model_dump(exclude_none=True)
    changed: dict[str, float] = {
        key: given[key] * width for key in ("sd", "log_sd") if key in given
    }
    changed |= {key: given[key] / width**2 for key in ("shape", "rate") if key in given}
    changed |= {
        key: 1 + (given[key] - 1) / width**2 for key in ("alpha", "beta") if given.get(key, 0) > 1
    }
    return parameter.model_copy(update=changed)


def _stretched(block: Block, width: float) -> Block:
    return replace(block, width=width) if isinstance(block, Joint) else block


def _hyperpriors(base: Posterior, width: float) -> dict[str, NormalMap]:
    """Of δ and the scatter, each stretched about its median."""

    def stretched(prior: NormalMap, scores: Array) -> tuple[Array, Array]:
        values, slopes = prior(width * scores)
        return values, width * slopes

    return {
        unknown.name: partial(stretched, unknown.prior)
        for own in base.likelihoods.values()
        for unknowns in (own.noise.scatter, *(term.unknowns for term in own.biases))
        for unknown in unknowns
        if unknown.name not in base.dataset.parameters and not isinstance(unknown.prior, Block)
    }


def _left_out(
    dataset: Dataset, points: list[tuple[str, int]]
) -> Iterator[tuple[str, dict[str, Mask]]]:
    sets = {name: data.observations.sets for name, data in dataset.observables.items()}
    if len(sets) > 1:
        yield from ((name, {name: np.ones(len(own), bool)}) for name, own in sets.items())
    names = [label for label in dict.fromkeys(np.concatenate(list(sets.values()))) if label]
    for label in names if len(names) <= _MOST_SETS else ():
        rows = {name: own == label for name, own in sets.items()}
        if not all(own.all() for own in rows.values()):
            yield label, rows
    for name, row in points:
        label = dataset.observables[name].observations.labels[row]
        yield f"{name} at " * (len(sets) > 1) + label, {name: np.arange(len(sets[name])) == row}


def _without(base: Posterior, rows: dict[str, Mask]) -> Posterior:
    observables = dict(base.dataset.observables)
    for name, dropped in rows.items():
        data = observables[name]
        observables[name] = replace(data, observations=data.observations.rows(~dropped))
        if dropped.all():
            del observables[name]
    return _of(base, replace(base.dataset, observables=observables))
