"""Where the search for the posterior's modes begins."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.stats import qmc

from kohlab.arrays import Array
from kohlab.inference.exploration import explore
from kohlab.inference.least_squares import perturbed
from kohlab.inference.mixture import Mixture, resample
from kohlab.inference.modes import MOST_MODES, Found, Mode, mixture_of, search, settle
from kohlab.inference.outposts import outposts
from kohlab.inference.target import Target
from kohlab.model.emulators.base import Emulator
from kohlab.model.misfit import misfit_at, worth_exploring
from kohlab.model.posterior import Posterior
from kohlab.model.surrogate import frozen

__all__ = ["FirstLook", "Tick", "find_modes", "first_look", "rough_draws", "rough_mode"]

Tick = Callable[[], None]
Watch = Callable[[Array, Array], None]

# Nominal seconds, each with the least and the most that it buys.
_SCREENING, _CANDIDATES = 0.1, (32, 4096)  # of the values from which starts are chosen
_WAVE_COST, _WAVE = 2e-3, (4, 64)  # of one value of every climb in a wave
_SWEEP_COST, _SWEEP_STARTS = 6e-3, 16  # likewise, and starts for each parameter
_BENT_COST, _MOST_SWEEPS = 0.025, 3  # likewise, where the data have bent the emulator
_BENT = 5.0  # which shows as this much more gain from releasing it than chance would give
_RELEASE_COST = 0.04  # likewise, of the climbs from the misfit's modes
_EXACT_WAVE, _EXACT_CANDIDATES = (2, 32), 16  # beside a surrogate; and candidates for each climb
_PERTURBED_COST, _PERTURBED = 2e-3, 256  # likewise, of the fits to perturbed data
_ANCHORS = 32  # draws over which an emulator's error is averaged
_FIRST_ANCHORS = 8  # the same before the search, for which less will do
# A wide δ or σ would excuse any θ, and hide the modes that need small ones. So their scores start
# this much narrower and lower than their prior.
_NARROWING = 0.7
_SMALL = -1.5  # the score of a δ or σ that is small
_RIPPLES = np.mgrid[-6:-2.9:1, -3.5:0.1:0.5].reshape(2, -1).T  # scores of δ's length and its sd
_RIPPLED = 50  # observations, fewer than which cannot show a ripple


class FirstLook(NamedTuple):
    peaks: Mixture  # the normals at the modes
    anchors: Array  # the draws at which the posterior has been anchored, if any
    saturated: bool
    outposts: Mixture | None = None


def first_look(
    posterior: Posterior, seed: int, tick: Tick = lambda: None, watch: Watch | None = None
) -> FirstLook:
    """`watch` follows the climbs, as in a `Target`."""
    modes, saturated = find_modes(posterior, seed, tick, watch)
    anchors, rng = np.empty(0), np.random.default_rng([seed, 4])
    if posterior.needs_anchor:
        peaks = mixture_of(modes)
        posterior.anchor_at(anchors := peaks.normal_draws(rng, _ANCHORS))
        modes = settle(posterior.target(tick), peaks.means, peaks.scales)
    peaks = mixture_of(modes)
    return FirstLook(peaks, anchors, saturated, _along_ridges(posterior, peaks, rng, tick))


def _along_ridges(
    posterior: Posterior, peaks: Mixture, rng: np.random.Generator, tick: Tick
) -> Mixture | None:
    """With the hyperparameters as at the best mode."""
    if not worth_exploring(posterior):
        return None
    misfit, target = misfit_at(posterior, peaks.means[0], tick), posterior.target(tick)
    count, free = (
        np.clip(_PERTURBED_COST / (misfit.cost + target.cost), 0, _PERTURBED),
        misfit.dimension,
    )
    if free < 2 or count < _WAVE[0]:
        return None
    ends = perturbed(misfit, peaks.means[resample(rng, peaks.weights, int(count)), :free], rng)
    rest = peaks.scales[0].copy()
    rest[free:, :free] = 0.0
    return outposts(target, peaks, *_placed(ends, np.arange(free), peaks.means[0], rest))


def find_modes(
    posterior: Posterior, seed: int, tick: Tick = lambda: None, watch: Watch | None = None
) -> Found:
    """Search with the emulators held, which is cheap; then, if the scheme says so, release them."""
    target = replace(posterior.target(tick), watch=watch) if watch else posterior.target(tick)
    if not any(likelihood.inferred for likelihood in posterior.likelihoods.values()):
        return _explored(posterior, target, _search_held(posterior, target, seed), seed)
    problem = posterior.dataset.problem.with_settings(scheme="modular", emulator_uncertainty=True)
    held = Posterior(replace(posterior.dataset, problem=problem), posterior.sources)
    names = [unknown.name for unknown in posterior.unknowns]
    start, scale = np.zeros(len(names)), np.eye(len(names))
    for source in posterior.sources.values():
        if isinstance(source, Emulator):
            own = [names.index(unknown.name) for unknown in source.unknowns]
            start[own], scale[np.ix_(own, own)] = source.scores, source.score_scale
    columns = posterior.columns_of(held)
    modes, saturated = find_modes(held, seed, tick, _widened(target.watch, columns, start, scale))
    starts, scales = _placed(modes, columns, start, scale)
    found = Found(settle(target, starts, scales), True)
    bent = found.modes[0].value - target.values(starts).max() > _BENT + len(names) / 2
    count = np.clip(_BENT_COST / target.cost, *_WAVE) if bent else _SWEEP_COST / target.cost
    watched, rng = len(posterior.parameters.free), np.random.default_rng([seed, 3])
    for _ in range(_MOST_SWEEPS if bent else 1):
        found = _sweep(target, found.modes, min(int(count), _SWEEP_STARTS * watched), watched, rng)
        if found.saturated:
            break
    return Found(found.modes, saturated and (found.saturated or not bent))


def _placed(
    modes: list[Mode], columns: np.ndarray, start: Array, scale: Array
) -> tuple[Array, Array]:
    """Starts and scales of all the unknowns, from the modes of some."""
    starts, scales = np.tile(start, (len(modes), 1)), np.tile(scale, (len(modes), 1, 1))
    for number, mode in enumerate(modes):
        starts[number, columns], scales[number][np.ix_(columns, columns)] = mode.point, mode.scale
    return starts, scales


def _widened(watch: Watch, columns: np.ndarray, start: Array, scale: Array) -> Watch:
    """For a search of some of the unknowns."""

    def of_some(point: Array, covariance: Array) -> None:
        whole, spread = start.copy(), scale @ scale.T
        spread[columns] = spread[:, columns] = 0.0
        whole[columns], spread[np.ix_(columns, columns)] = point, covariance
        watch(whole, spread)

    return of_some


def _explored(posterior: Posterior, target: Target, found: Found, seed: int) -> Found:
    """Search θ by the misfit alone, and climb the posterior from wherever that is low."""
    if not worth_exploring(posterior):
        return found
    tick, free, best = target.tick, len(posterior.parameters.free), found.modes[0].point
    known = np.array([mode.point[:free] for mode in found.modes])
    watch = _widened(target.watch, np.arange(free), best, found.modes[0].scale)
    misfit, rng = misfit_at(posterior, best, tick), np.random.default_rng([seed, 7])
    lows, saturated = explore(misfit, known, rng, watch)
    most = int(np.clip(_RELEASE_COST / target.cost, _WAVE[0], MOST_MODES))
    saturated &= not mixture_of(lows).notable[most:].any() if lows else True
    modes = found.modes
    for rest in [best, np.full_like(best, _SMALL)][: bool(lows) * (1 + (len(best) > free))]:
        modes = settle(
            target, *_placed(lows[:most], np.arange(free), rest, np.eye(len(best))), modes
        )
    return Found(modes, saturated and len(modes) < MOST_MODES)


def _sweep(
    target: Target, modes: list[Mode], count: int, watched: int, rng: np.random.Generator
) -> Found:
    """Climb in short steps from θ all over its prior, with the rest as at the best mode.

    Few simulations let the data bend their emulator, which makes modes that a held one lacks.
    """
    if count < 2:
        return Found(modes, True)
    spread = qmc.LatinHypercube(watched, scramble=False, rng=rng)
    starts = np.tile(modes[0].point, (count, 1))
    starts[:, :watched] = special.ndtri(spread.random(count))
    scales = np.tile(modes[0].scale, (count, 1, 1))
    return Found.since(modes, settle(target, starts, scales, modes))


def rough_mode(posterior: Posterior, seed: int) -> Array:
    """The best of a short search, for a picture."""
    return _search_held(posterior, posterior.target(), seed).modes[0].point


def rough_draws(posterior: Posterior, seed: int, count: int, tick: Tick) -> Array:
    """From the normals at the modes of a short search."""
    modes = mixture_of(_search_held(posterior, posterior.target(tick), seed).modes)
    return modes.normal_draws(np.random.default_rng([seed, 8]), count)


def _search_held(posterior: Posterior, target: Target, seed: int) -> Found:
    tick, candidates = target.tick, _candidates(posterior, seed)
    surrogate = frozen(posterior, _NARROWING * candidates[:_FIRST_ANCHORS])
    explored = surrogate.target(tick) if surrogate else target
    count = int(np.clip(_SCREENING / explored.cost, *_CANDIDATES))
    found = search(explored, candidates[:count], int(np.clip(_WAVE_COST / explored.cost, *_WAVE)))
    if surrogate is None:
        return _with_ripples(posterior, target, found)
    # The surrogate cannot see a mode that only the emulator's own uncertainty allows. The more
    # modes it does see, the likelier is that.
    rough = mixture_of(found.modes[: _EXACT_WAVE[1]])
    wave = int(np.clip(2 * rough.notable.sum(), *_EXACT_WAVE))
    known = settle(target, rough.means, rough.scales)
    found = search(target, candidates[: _EXACT_CANDIDATES * wave], wave, known)
    return _with_ripples(posterior, target, found)


def _with_ripples(posterior: Posterior, target: Target, found: Found) -> Found:
    """Many points can outweigh δ's prior, and give it a short length that no start comes near."""
    names, modes = [unknown.name for unknown in posterior.unknowns], found.modes
    for own in posterior.likelihoods.values():
        of_bias = [unknown for term in own.biases for unknown in term.unknowns]
        short = np.isin(names, [u.name for u in own.site.lengths if of_bias])
        sizes = np.isin(names, [u.name for u in of_bias]) & ~short
        sizes[: len(posterior.parameters.free)] = False
        if short.any() and len(own.output) >= _RIPPLED:
            tries = np.tile(modes[0].point, (len(_RIPPLES), 1))
            tries[:, short], tries[:, sizes] = _RIPPLES[:, :1], _RIPPLES[:, 1:]
            if (values := target.values(tries)).max() > modes[0].value:
                modes = settle(target, tries[None, values.argmax()], known=modes)
    return Found(modes, found.saturated)


def _candidates(posterior: Posterior, seed: int) -> Array:
    sobol = qmc.Sobol(len(posterior.unknowns), rng=np.random.default_rng([seed, 0]))
    candidates = special.ndtri(np.clip(sobol.random(_CANDIDATES[1]), 1e-6, 1 - 1e-6))
    hyper = slice(len(posterior.parameters.free), None)
    candidates[:, hyper] = _NARROWING * (candidates[:, hyper] - 1)
    return candidates
