"""Where the search for the posterior's modes begins."""

from collections.abc import Callable

import numpy as np
from scipy import special
from scipy.stats import qmc

from kohlab.inference.modes import Mode, search, settle
from kohlab.model.emulators.base import Emulator
from kohlab.model.posterior import Posterior

__all__ = ["find_modes"]


def find_modes(
    posterior: Posterior, seed: int, tick: Callable[[], None] = lambda: None
) -> list[Mode]:
    """Search with the emulators held, which is cheap; then, if the scheme says so, release them."""
    integrated = any(likelihood.inferred for likelihood in posterior.likelihoods.values())
    held = posterior
    if integrated:
        held = Posterior(posterior.dataset, posterior.sources, hold_emulators=True)
    target = held.target(tick)
    exponent = int(np.clip(np.log2(0.15 / target.cost), 5, 12))
    cube = qmc.Sobol(target.dimension, rng=np.random.default_rng([seed, 0])).random_base2(exponent)
    candidates = special.ndtri(np.clip(cube, 1e-6, 1 - 1e-6))
    # A wide δ or σ would excuse any θ, and hide the modes that need small ones.
    hyper = slice(len(held.parameters.free), None)
    candidates[:, hyper] = 0.7 * candidates[:, hyper] - 0.7
    modes = search(target, candidates, int(np.clip(0.012 / target.cost, 4, 16)))
    if not integrated:
        return modes

    column = {unknown.name: index for index, unknown in enumerate(posterior.unknowns)}
    start, scale = np.zeros(len(column)), np.eye(len(column))
    for source in posterior.sources.values():
        if isinstance(source, Emulator):
            own = [column[unknown.name] for unknown in source.unknowns]
            start[own] = source.scores
            scale[own, own] = min(1.0, 2 / np.sqrt(source.outputs[0].size))
    shared = [column[unknown.name] for unknown in held.unknowns]
    starts = []
    for mode in modes:
        start[shared], scale[np.ix_(shared, shared)] = mode.point, mode.scale
        starts.append((start.copy(), scale.copy()))
    return settle(posterior.target(tick), starts)
