"""Where the search for the posterior's modes begins."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special
from scipy.stats import qmc

from kohlab.arrays import Array
from kohlab.inference.mixture import Mixture
from kohlab.inference.modes import Mode, mixture_of, search, settle
from kohlab.inference.target import Target
from kohlab.model.emulators.base import Emulator
from kohlab.model.posterior import Posterior
from kohlab.model.surrogate import frozen

__all__ = ["find_modes", "first_look"]

Tick = Callable[[], None]

_SWEEP_COST = 6e-3  # nominal seconds for one value of every climb
_ANCHORS = 32  # draws over which an emulator's error is averaged


def first_look(posterior: Posterior, seed: int, tick: Tick = lambda: None) -> tuple[Mixture, Array]:
    """The normals at the modes, and the draws at which this has anchored the posterior, if any."""
    peaks = mixture_of(find_modes(posterior, seed, tick))
    if not posterior.needs_anchor:
        return peaks, np.empty(0)
    anchors = peaks.normal_draws(np.random.default_rng([seed, 4]), _ANCHORS)
    posterior.anchor_at(anchors)
    return mixture_of(settle(posterior.target(tick), peaks.means, peaks.scales)), anchors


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
    shared, modes = posterior.columns_of(held), _search_held(held, seed, tick)
    starts, scales = np.tile(start, (len(modes), 1)), np.tile(scale, (len(modes), 1, 1))
    for number, mode in enumerate(modes):
        starts[number, shared], scales[number][np.ix_(shared, shared)] = mode.point, mode.scale
    target = posterior.target(tick)
    return _sweep(target, settle(target, starts, scales), len(posterior.parameters.free), seed)


def _sweep(target: Target, modes: list[Mode], watched: int, seed: int) -> list[Mode]:
    """Climb in short steps from θ all over its prior, with the rest as at the best mode.

    Few simulations let the data bend their emulator, which makes modes that a held one lacks.
    """
    count = min(int(_SWEEP_COST / target.cost), 16 * watched)
    if count < 2:
        return modes
    spread = qmc.LatinHypercube(watched, scramble=False, rng=np.random.default_rng([seed, 3]))
    starts = np.tile(modes[0].point, (count, 1))
    starts[:, :watched] = special.ndtri(spread.random(count))
    return settle(target, starts, np.tile(modes[0].scale, (count, 1, 1)), modes)


def _search_held(posterior: Posterior, seed: int, tick: Tick) -> list[Mode]:
    target, candidates = posterior.target(tick), _candidates(posterior, seed)
    surrogate = frozen(posterior, 0.7 * candidates[:8])
    explored = surrogate.target(tick) if surrogate else target
    count = int(np.clip(0.1 / explored.cost, 32, len(candidates)))
    modes = search(explored, candidates[:count], int(np.clip(2e-3 / explored.cost, 4, 64)))
    if surrogate is None:
        return modes
    # The surrogate cannot see a mode that only the emulator's own uncertainty allows. The more
    # modes it does see, the likelier is that.
    rough = mixture_of(modes)
    wave = int(np.clip(2 * np.sum(rough.weights > 1e-3), 2, 32))
    known = settle(target, rough.means, rough.scales)
    return search(target, candidates[: 16 * wave], wave, known)


def _candidates(posterior: Posterior, seed: int) -> Array:
    sobol = qmc.Sobol(len(posterior.unknowns), rng=np.random.default_rng([seed, 0]))
    candidates = special.ndtri(np.clip(sobol.random(4096), 1e-6, 1 - 1e-6))
    # A wide δ or σ would excuse any θ, and hide the modes that need small ones.
    hyper = slice(len(posterior.parameters.free), None)
    candidates[:, hyper] = 0.7 * candidates[:, hyper] - 0.7
    return candidates
