"""Where the search for the posterior's modes begins."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special
from scipy.stats import qmc

from kohlab.data.types import Array
from kohlab.inference.modes import Mode, search, settle
from kohlab.model.emulators.base import Emulator
from kohlab.model.guide import guide_for
from kohlab.model.posterior import Posterior

__all__ = ["find_modes"]

Tick = Callable[[], None]


def find_modes(posterior: Posterior, seed: int, tick: Tick = lambda: None) -> list[Mode]:
    """Search with the emulators held, which is cheap; then, if the scheme says so, release them."""
    if not any(likelihood.inferred for likelihood in posterior.likelihoods.values()):
        return _search_held(posterior, seed, tick)
    problem = posterior.dataset.problem.with_settings(scheme="modular", emulator_uncertainty=True)
    held = Posterior(replace(posterior.dataset, problem=problem), posterior.sources)
    names = [unknown.name for unknown in posterior.unknowns]
    start, scale = np.zeros(len(names)), np.eye(len(names))
    for source in posterior.sources.values():
        if isinstance(source, Emulator):
            own = [names.index(unknown.name) for unknown in source.unknowns]
            start[own], scale[np.ix_(own, own)] = source.scores, source.score_scale
    shared, starts = posterior.columns_of(held), []
    for mode in _search_held(held, seed, tick):
        start[shared], scale[np.ix_(shared, shared)] = mode.point, mode.scale
        starts.append((start.copy(), scale.copy()))
    return settle(posterior.target(tick), starts)


def _search_held(posterior: Posterior, seed: int, tick: Tick) -> list[Mode]:
    target = posterior.target(tick)
    candidates = _candidates(posterior, seed)
    guide = guide_for(posterior, 0.7 * candidates[:8], tick)
    explored = guide.target if guide else target
    count = int(np.clip(0.15 / explored.cost, 32, len(candidates)))
    modes = search(explored, candidates[:count], int(np.clip(0.012 / explored.cost, 4, 16)))
    if guide is None:
        return modes
    # The guide cannot see a mode that only the emulator's own uncertainty allows.
    own = candidates[np.argsort(-target.values(candidates[:64]))[:2]]
    found = settle(target, [(mode.point, mode.scale) for mode in modes])
    return settle(target, [(start, None) for start in own], found)


def _candidates(posterior: Posterior, seed: int) -> Array:
    sobol = qmc.Sobol(len(posterior.unknowns), rng=np.random.default_rng([seed, 0]))
    candidates = special.ndtri(np.clip(sobol.random(4096), 1e-6, 1 - 1e-6))
    # A wide δ or σ would excuse any θ, and hide the modes that need small ones.
    hyper = slice(len(posterior.parameters.free), None)
    candidates[:, hyper] = 0.7 * candidates[:, hyper] - 0.7
    return candidates
