"""What an answer rests on: how the simulator misses the data, and what δ and the priors add."""

from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from kohlab.analysis.predictions import thinned
from kohlab.analysis.scales import is_logarithmic, scaled
from kohlab.arrays import Array
from kohlab.inference.laplace import Laplace
from kohlab.inference.least_squares import descend
from kohlab.inference.mixture import Mixture, triangular
from kohlab.inference.modes import Mode, mixture_of, settle
from kohlab.inference.state import Goal
from kohlab.inference.weighted import Weighted, weigh
from kohlab.model import linalg
from kohlab.model.assembly import with_problem
from kohlab.model.emulators.base import Emulator
from kohlab.model.grid import Compressed
from kohlab.model.gridded import Gridded
from kohlab.model.likelihood import Likelihood
from kohlab.model.misfit import misfit_of
from kohlab.model.neighbours import likeness, neighbours
from kohlab.model.posterior import Posterior
from kohlab.runs.summary import Reliance, Scatter

__all__ = ["WIDENED", "weigh_reliance"]

Tick = Callable[[], None]

WIDENED = 3.0  # times an sd without δ, from which the user is told of both
_BY_CHANCE = 1e-3  # that a sound model's misses look too large
_SMOOTH_BY_CHANCE = 0.02  # or too smooth, which a few dozen points can show only faintly
_UNFOLLOWED = 4.0  # errors (rms) by which left-out points miss, where δ does not follow the data
_SCATTERED = 1.5  # times the reported errors
_OPEN, _SIZE_DRAWS = 10.0, 40  # the range of δ's size, over so many draws, that leaves it unknown
_WORST = 3  # points that are named
_DRAWS, _EMULATOR_DRAWS = 1000, 4
_MOST_STARTS = 8  # with more modes, their spread and not δ sets the width
_FAVOURED = 1.0  # in the log evidence, from which the data do show a discrepancy
_WORK, _LEAST_EFFECTIVE = 0.1, 50  # nominal seconds and draws of the fit without δ
_SMALL_EMULATOR_ERROR = 0.1  # of the noise's variance. A larger one is smooth by itself.
# The largest gap between two distribution functions that means nothing, at 400 effective draws;
# and the share of the prior's sd that is then left.
_SAME_SHAPE, _SAME_WIDTH = 0.08, 0.9


class _Errors(NamedTuple):
    """Of one observable's points, standardised."""

    likelihood: Likelihood
    scatter: Array  # σ²
    emulator: Array | None  # the covariance of its error

    @property
    def reported(self) -> np.ndarray:
        return self.likelihood.observed.error > 0

    def whitening(self, *, with_scatter: bool) -> Callable[[Array], Array]:
        """To misses that are standard normal if the simulator is right."""
        noise = self.likelihood.noise
        sources = self.likelihood.observed.shared
        sources = None if sources is None else sources / self.likelihood.site.spread**2
        variances = noise.reported + self.scatter * (with_scatter | ~self.reported)
        if isinstance(own := self.likelihood, Gridded) and self.emulator is not None:
            compressed = Compressed(own.grid, self.emulator[None], variances[None])
            return lambda misses: compressed.whitened(misses[None])[0]
        if shared := [
            part for part in (self.emulator, noise.correlations, sources) if part is not None
        ]:
            factor = (sum(shared) + np.diag(variances))[None]
            linalg.cholesky(factor)

        def whiten(misses: Array) -> Array:
            pulls = linalg.solve(factor, misses.copy()) if shared else misses / np.sqrt(variances)
            if noise.model.precision is None:
                return pulls
            return -np.sign(pulls) * special.ndtri(noise.model.cdf(-np.abs(pulls)) + 1e-300)

        return whiten


class _Fit(NamedTuple):
    mode: Mode | None  # of the free parameters
    pulls: dict[str, Array]

    def misses(self, name: str) -> bool:
        pulls = self.pulls[name]
        return bool(special.chdtrc(len(pulls), pulls @ pulls) < _BY_CHANCE / len(self.pulls))


def weigh_reliance(
    posterior: Posterior,
    draws: Mapping[str, Array],
    peaks: Mixture,
    weighted: Weighted | None,
    predictions: pd.DataFrame,
    tick: Tick,
) -> Reliance:
    """`peaks` are the posterior's modes, and `weighted` is a weighted sample of it."""
    draws = thinned(draws, _DRAWS)
    errors = {name: _errors(posterior, name, draws) for name in posterior.likelihoods}
    strict = lenient = _best_fit(posterior, errors, peaks, tick, with_scatter=False)
    if any(map(strict.misses, errors)):
        lenient = _best_fit(posterior, errors, peaks, tick, with_scatter=True)
    found = Reliance(
        misses={}, best_fit={}, scatter={}, without_discrepancy={}, unlearnt=[], unfollowed=[]
    )
    for name, own in errors.items():
        if lenient.misses(name) or (_may_hide(own, strict) and _smooth(own, lenient.pulls[name])):
            found["misses"][name] = _size_of_misses(own, strict.pulls[name])
        elif strict.misses(name) and (scatter := _scatter(own, predictions)):
            found["scatter"][name] = scatter
    found["unfollowed"] = _unfollowed(posterior, predictions)
    found["open_size"] = _open_size(posterior, thinned(draws, _SIZE_DRAWS), found["misses"])
    if not (free := posterior.parameters.free) or not lenient.mode:
        return found
    best = posterior.named(np.r_[lenient.mode.point, peaks.means[0, len(free) :]])
    used = {name for data in posterior.dataset.observables.values() for name in data.parameters}
    found["best_fit"] = {name: float(best[name]) for name in free if name in used}
    found["unlearnt"] = _unlearnt(posterior, draws)
    if weighted and not found["misses"] and _may_be_widened(posterior, draws, lenient.mode, peaks):
        plain = _without_discrepancy(posterior, peaks, lenient.mode, weighted, tick)
        found["without_discrepancy"] = {
            name: {"mean": float(own.mean()), "sd": float(own.std())} for name, own in plain.items()
        }
    return found


def _open_size(
    posterior: Posterior, draws: Mapping[str, Array], missed: Container[str]
) -> list[str]:
    """Where the terms left out happen to cancel, a δ that may shrink at will does so wrongly."""
    names = []
    for name, own in posterior.likelihoods.items():
        fitted = {u.name for term in own.biases for u in term.unknowns}
        if name not in missed and (used := [n for n in posterior.parameters.free if n in fitted]):
            pairs = zip(*posterior.arguments(name, draws), strict=True)
            parts = (own.moments(theta[None], values[None])[1] for theta, values in pairs)
            sizes = np.sqrt([np.trace(np.asarray(part.covariance)[0]) for part in parts])
            names += used * bool(sizes.max() > _OPEN * sizes.min())
    return list(dict.fromkeys(names))


def _errors(posterior: Posterior, name: str, draws: Mapping[str, Array]) -> _Errors:
    own = posterior.likelihoods[name]
    theta, values = posterior.arguments(name, draws)
    scatter = np.median(own.noise.scatter_variance(own.own(own.noise, values)), 0)
    emulator = None
    if isinstance(own.source, Emulator):
        some = theta[:: -(-len(theta) // _EMULATOR_DRAWS)]
        scale = own.own(own.simulator, values)[:, : len(own.source.error_unknowns)]
        tau = float(np.sqrt(np.mean(scale**2))) if scale.size else None
        emulator = own.source.typical_error(own.known, some, tau)
    return _Errors(own, scatter * np.ones(len(own.output)), emulator)


def _best_fit(
    posterior: Posterior,
    errors: Mapping[str, _Errors],
    peaks: Mixture,
    tick: Tick,
    *,
    with_scatter: bool,
) -> _Fit:
    """Of the simulators alone, from the posterior's modes."""
    whitenings = {name: own.whitening(with_scatter=with_scatter) for name, own in errors.items()}
    misfit = replace(misfit_of(posterior, whitenings, 1.0, tick), floor=None)
    starts = peaks.means[:_MOST_STARTS, : misfit.dimension]
    modes = descend(misfit, starts)[0] if misfit.dimension else []
    mode = max(modes, key=lambda mode: mode.value, default=None)
    pulls = misfit.misses(np.array([mode.point if mode else starts[0], starts[0]]))
    ends = np.cumsum([len(own.scatter) for own in errors.values()])[:-1]
    # One observable's fault drags the best fit off another, which the posterior's mode then suits.
    pairs = np.split(pulls, ends, axis=1)
    least = (own[np.nanargmin(np.vecdot(own, own))] for own in pairs)
    return _Fit(mode, dict(zip(errors, least, strict=True)))


def _may_hide(errors: _Errors, strict: _Fit) -> bool:
    """Whether σ may have taken up a discrepancy that δ did not."""
    own = errors.likelihood
    if own.biases or errors.reported.any():
        return strict.misses(own.name)
    error = 0.0 if errors.emulator is None else np.diag(errors.emulator).mean()
    return bool(error < _SMALL_EMULATOR_ERROR * errors.scatter.mean())


def _smooth(errors: _Errors, pulls: Array) -> bool:
    return bool(special.ndtr(-likeness(errors.likelihood.site, pulls)) < _SMOOTH_BY_CHANCE)


def _size_of_misses(errors: _Errors, pulls: Array) -> float:
    """Their rms, in errors. Where σ holds them all, that is in the scatter between neighbours."""
    unit = 1.0
    if not errors.reported.any() and not errors.likelihood.biases:
        unit = np.mean((pulls - pulls[neighbours(errors.likelihood.site)]) ** 2) / 2 + 1e-12
    return float(np.sqrt(np.mean(pulls**2) / unit))


def _scatter(errors: _Errors, predictions: pd.DataFrame) -> Scatter | None:
    own, reported = errors.likelihood, errors.reported
    ratios = pd.Series(np.sqrt(1 + errors.scatter / own.noise.reported)[reported])
    ratio = ratios.groupby(own.site.kinds.of(own.observed.inputs)[reported]).median().max()
    if not ratio > _SCATTERED:
        return None
    fitted = (predictions["observable"] == own.name) & (predictions["set"] == "fitted")
    rows = predictions[fitted][reported].query("limit == 0")
    pulls = ((rows["observed"] - rows["mean"]) / np.hypot(rows["error"], rows["sd"])).abs()
    worst = rows.assign(pull=pulls).nlargest(_WORST, "pull")
    misses = (worst["observed"] - worst["mean"]) / worst["error"]
    return {"ratio": float(ratio), "worst": worst["label"].tolist(), "pulls": misses.tolist()}


def _unfollowed(posterior: Posterior, predictions: pd.DataFrame) -> list[str]:
    """θ is the L2 projection only if δ has taken up all that the simulator misses."""
    rows = predictions[
        (predictions["set"] == "fitted") & (predictions["error"] > 0) & (predictions["limit"] == 0)
    ]
    squares = ((rows["observed"] - rows["mean"]) / rows["error"]) ** 2
    return [
        str(name)
        for name, square in squares.groupby(rows["observable"]).mean().items()
        if posterior.dataset.problem.discrepancy_of(str(name)) in ("orthogonal", "scaled")
        and square > _UNFOLLOWED**2
    ]


def _unlearnt(posterior: Posterior, draws: Mapping[str, Array]) -> list[str]:
    parameters, names = posterior.parameters, []
    prior = parameters.sample(4 * _DRAWS, np.random.default_rng(0), least=1)
    for name, before in zip(parameters.free, prior.T, strict=True):
        logged = is_logarithmic(parameters.given[name])
        before, after = scaled(before, logged), scaled(draws[name], logged)
        gap = stats.ks_2samp(before, after, method="asymp").statistic
        names += [name] * bool(gap < _SAME_SHAPE and after.std() > _SAME_WIDTH * before.std())
    return names


def _may_be_widened(
    posterior: Posterior, draws: Mapping[str, Array], least_squares: Mode, peaks: Mixture
) -> bool:
    """By the linear errors, which spares most other fits the fit without δ."""
    if len(peaks.weights) > _MOST_STARTS or not any(
        own.biases for own in posterior.likelihoods.values()
    ):
        return False
    count, free = _DRAWS // 4, posterior.parameters.free
    scores = np.tile(peaks.means[0], (count, 1))
    linear = Mixture(np.ones(1), least_squares.point[None], least_squares.scale[None])
    scores[:, : len(free)] = linear.normal_draws(np.random.default_rng(0), count)
    plain = posterior.named(scores)
    return any(draws[name].std() > WIDENED * plain[name].std() for name in free)


def _without_discrepancy(
    posterior: Posterior, peaks: Mixture, least_squares: Mode, whole: Weighted, tick: Tick
) -> dict[str, Array]:
    """Draws of the parameters, unless the evidence favours δ or they cannot be had cheaply."""
    problem = posterior.dataset.problem.with_discrepancy("none")
    plain = Posterior(with_problem(posterior.dataset, problem), posterior.sources)
    for name, own in plain.likelihoods.items():
        own.anchor = posterior.likelihoods[name].anchor
    if not (free := plain.parameters.free):
        return {}
    columns, target = posterior.columns_of(plain), plain.target(tick)
    starts = peaks.means.copy()
    starts[0, : len(least_squares.point)] = least_squares.point
    roots = peaks.scales[:, columns]
    roots[0, : len(free)] = 0.0
    roots[0, : len(free), : len(least_squares.point)] = least_squares.scale[columns[: len(free)]]
    roots[0, len(free) :, : len(least_squares.point)] = 0.0
    modes = mixture_of(settle(target, starts[:, columns], triangular(roots)))
    weighted = weigh(target, Laplace(mixture=modes), Goal(len(free)), _WORK)
    favoured = whole.log_integral > weighted.log_integral + _FAVOURED
    if favoured or weighted.effective_draws < _LEAST_EFFECTIVE:
        return {}
    draws = plain.named(weighted.draws(_DRAWS))
    return {name: draws[name] for name in free}
