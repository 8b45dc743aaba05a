"""kohlab's model of a problem as plain arrays, for the peers to build theirs from."""

from typing import Any

import numpy as np
import pandas as pd
from benchmarks.peers.density import Emulation, Mixing, Model, Term

from kohlab.data.load import load_data
from kohlab.model.assembly import assemble
from kohlab.model.emulators.aligned import AlignedEmulator
from kohlab.model.emulators.base import Emulator
from kohlab.model.emulators.choice import choose_emulator
from kohlab.model.likelihood import Likelihood
from kohlab.model.posterior import Posterior
from kohlab.model.scaling import Scale, named_columns
from kohlab.model.starts import first_look
from kohlab.problem.file import as_problem

__all__ = ["model_of", "posterior_of", "typical_scores"]


def posterior_of(problem: Any, **settings: Any) -> Posterior:
    dataset = load_data(as_problem(problem, **settings))
    emulated = [name for name, data in dataset.observables.items() if data.simulations]
    emulators = {name: choose_emulator(dataset, name).emulator for name in emulated}
    posterior = assemble(dataset, emulators, None)
    if posterior.needs_anchor:
        first_look(posterior, dataset.problem.fit.seed)
    return posterior


def model_of(posterior: Posterior) -> Model:
    names = posterior.parameters.free
    priors = pd.DataFrame([posterior.dataset.parameters[name].model_dump() for name in names])
    (family,) = set(priors["prior"])
    low, high, mean, sd = priors[["low", "high", "mean", "sd"]].to_numpy(float).T
    terms, start = [], len(names)
    for name, likelihood in posterior.likelihoods.items():
        terms.append(_term(posterior, name, slice(start, start + len(likelihood.unknowns))))
        start += len(likelihood.unknowns)
    normal = {"uniform": None, "truncated_normal": (mean, sd)}[family]
    integrated = posterior.dataset.problem.fit.scheme == "integrated"
    return Model(names, low, high, normal, integrated, start, terms)


def typical_scores(model: Model, count: int) -> np.ndarray:
    """Points at which to compare and time densities, with inferred emulators near their fit."""
    points = np.random.default_rng(0).normal(0, 0.3, (count, model.dimension))
    for term in model.terms:
        if model.integrated and term.emulation:
            fitted = term.emulation.kohlab_scores.ravel()
            own = slice(term.scores.stop - len(fitted), term.scores.stop)
            points[:, own] = fitted + 0.1 * points[:, own]
    return points


def _term(posterior: Posterior, name: str, scores: slice) -> Term:
    settings, data = (
        posterior.dataset.problem.observables[name],
        posterior.dataset.observables[name],
    )
    likelihood, source = posterior.likelihoods[name], posterior.sources[name]
    frame = data.observations.inputs
    discrepancy = emulation = formula = None
    if likelihood.biases:
        named = frame[named_columns(frame)].to_numpy(object)
        together = (named[:, None] == named).all(-1).astype(float)
        discrepancy = settings.discrepancy_kernel, likelihood.site.scale(frame), together
    if isinstance(source, Emulator) and data.simulations:
        theta, form = Scale.of_range(data.simulations.parameters), source.recipe.form
        inputs = source.coordinates(frame, theta.centre[None])[0, :, : -len(theta.centre)]
        scales = (
            source._inner.centre,
            source._inner.width,
            source.scale.centre,
            source.scale.width,
        )
        emulation = Emulation(
            (form.kernel, form.mean),
            source.process.points,
            source.outputs,
            theta.centre,
            theta.width,
            _mixing(source, likelihood) if isinstance(source, AlignedEmulator) else None,
            source.scores.reshape(len(source.outputs), -1),
            source.warps[-len(theta.centre) :],
            scales if form.logged else None,
            source._optimism,
        )
    else:
        inputs = frame.to_numpy(float)
        formula = str(settings.formula), float(source.scale.centre), float(source.scale.width)
    return Term(
        posterior.parameters.columns(data.parameters),
        scores,
        inputs,
        likelihood.output,
        likelihood.noise.reported,
        settings.extra_noise,
        discrepancy,
        emulation,
        formula,
    )


def _mixing(emulator: AlignedEmulator, likelihood: Likelihood) -> Mixing:
    inputs, anchor = likelihood.observed.inputs, likelihood.anchor
    assert anchor is not None
    curves, floor = emulator._error_at(inputs)
    errors = (curves.T @ curves, floor), (anchor.shape, anchor.floor)
    return Mixing(*emulator._mixing(inputs), *errors)
