"""Putting a model together from data, emulators and simulators."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kohlab.arrays import Array
from kohlab.data.parameters import idle_parameters
from kohlab.data.types import Dataset
from kohlab.errors import InputError
from kohlab.methods import CLASSICAL, METHODS
from kohlab.model.composed import composed
from kohlab.model.direct import DirectSimulator
from kohlab.model.linearised import linearised
from kohlab.model.posterior import Posterior
from kohlab.model.response import Source
from kohlab.model.user_code import load_function
from kohlab.priors.marginal import spread_of
from kohlab.problem.schema import Problem

__all__ = ["assemble", "for_prediction", "with_problem", "without_processes"]


def assemble(
    dataset: Dataset, emulators: Mapping[str, Source], trusted: Problem | None
) -> Posterior:
    sources = {
        name: composed(
            dataset, name, emulators.get(name) or _direct_simulator(dataset, name, trusted)
        )
        for name in dataset.observables
    }
    if dataset.problem.fit.method in CLASSICAL:
        dataset = without_processes(dataset)
    return Posterior(dataset, sources)


def without_processes(dataset: Dataset) -> Dataset:
    """The model of the classical methods: no δ, and the emulator's mean taken as the simulator."""
    plain = dataset.problem.with_settings(scheme="modular").with_discrepancy("none")
    return with_problem(dataset, plain)


def with_problem(dataset: Dataset, problem: Problem) -> Dataset:
    """The same data under another model, in which some parameters may have nothing to do."""
    idle = idle_parameters(problem, dataset.parameters, dataset.every)
    return replace(dataset, problem=problem, parameters=dataset.parameters | idle)


def for_prediction(
    posterior: Posterior, draws: Mapping[str, Array], estimate: Mapping[str, Array] | None
) -> tuple[Posterior, Mapping[str, Array]]:
    """The model and draws that predictions come from."""
    dataset, fit = posterior.dataset, posterior.dataset.problem.fit
    if METHODS[fit.method].least_squares:
        # Errors are propagated linearly, about the best fit.
        sources = {
            name: linearised(source, posterior.arguments(name, draws)[0])
            for name, source in posterior.sources.items()
        }
        return Posterior(dataset, sources), draws
    if fit.predict_at == "mean":
        return posterior, estimate or {
            name: draw.mean(keepdims=True) for name, draw in draws.items()
        }
    return posterior, draws


def _direct_simulator(dataset: Dataset, name: str, trusted: Problem | None) -> DirectSimulator:
    """Python code comes only from `trusted`, a problem that the user has just handed over.

    The problem inside a run could have been written by anyone.
    """
    settings, data = dataset.problem.observables[name], dataset.observables[name]
    function: Callable[..., Any] | None = None
    if settings.simulator is not None:
        given = trusted and name in trusted.observables and trusted.observables[name].simulator
        if not given:
            raise InputError(
                f"{name} uses a Python simulator, and a run never executes code by itself. Name "
                "your own problem file too: --problem FILE, or problem=… in Python."
            )
        function = load_function(given) if isinstance(given, str) else given
    given_as = (dataset.parameters[data.members(parameter)[0]] for parameter in data.simulated)
    typical = np.array([spread_of(parameter) for parameter in given_as])
    return DirectSimulator(settings, data, typical, function)
