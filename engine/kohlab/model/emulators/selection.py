"""Choosing an emulator's form by cross-validation.

One setting is changed at a time, and a change is kept only if it lowers the left-out error by more
than that gain's own standard error (Breiman et al. 1984), so that chance wins few of them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kohlab.data.types import Simulations
from kohlab.model.emulators.base import Emulator
from kohlab.model.emulators.kinds import build
from kohlab.model.emulators.logarithm import has_logarithm
from kohlab.model.emulators.noise import fitted_noise, plainly_noisy, steadied_errors
from kohlab.model.emulators.recipe import USUAL_KERNEL, Form, Recipe
from kohlab.model.emulators.warping import even_warps
from kohlab.model.scaling import InputScale, Scale

__all__ = ["Selection", "select"]

_STEP = 1e-4  # of a range, for a slope
_WORTH_THINNING = 1.5  # times the size of a trial, below which all the simulations are used
_LEAST_GAIN = 0.03
# One kernel costs one factor, and cross-validation flatters many, so they must clearly win.
_LEAST_GAIN_OF_KIND = 0.1
_MOST_LOSS = 1.5  # a rival that predicts this much worse is not believed when it promises more
_TRIAL_SIZE = 200  # design points of a campaign, or simulations, on which the forms compete
_PASSES = 2  # a warp may pay only once the logarithm is taken, and the other way round
_TYPICAL_PRECISION = 0.01  # of measurements, as a share of a point's spread
_PLACES, _MOST_POINTS = 12, 100  # the values of θ, and the points, at which widths are forecast

Tick = Callable[[], None]


@dataclass(frozen=True)
class Selection:
    emulator: Emulator
    errors: dict[Form, float]  # of each form that was tried, as shares of the spread
    noise_fitted: bool


def select(simulations: Simulations, recipe: Recipe, kinds: list[str], tick: Tick) -> Selection:
    """The first of `kinds` is the simplest. The recipe's own form is ignored."""
    first = "dense" if kinds[0] in ("dense", "sparse") else "shared"
    best, errors = _best_form(_trial(simulations, first), simulations, recipe, first, tick)
    form, noise_fitted = best.recipe.form, plainly_noisy(best, tick)

    def on_all(form: Form) -> Emulator:
        same = best.simulations is simulations and form == best.recipe.form
        return best if same else _trained(simulations, recipe, form, tick)

    plain = kinds[0] if first == "dense" else first
    if noise_fitted:
        noise = fitted_noise(on_all(form._replace(kind=plain)), tick)
        simulations = replace(simulations, error=noise)
        best, errors = _best_form(_trial(simulations, first), simulations, recipe, first, tick)
        form = best.recipe.form
    elif simulations.error.any():
        noise = steadied_errors(on_all(form._replace(kind=plain)))
        if not np.allclose(noise, simulations.error, rtol=1e-3, atol=0):
            simulations = replace(simulations, error=noise)
            best = _trained(_trial(simulations, first), recipe, form, tick, best)
    best = _best_kind(best, kinds, errors, tick)
    form = best.recipe.form if len(kinds) > 1 else form._replace(kind=kinds[0])
    return Selection(on_all(form), errors, noise_fitted)


def _best_kind(
    shared: Emulator, kinds: list[str], errors: dict[Form, float], tick: Tick
) -> Emulator:
    """A rival must promise narrower results, and by much unless it also predicts clearly better."""
    recipe, best = shared.recipe, shared
    forms = [recipe.form._replace(kind=kind) for kind in kinds[1:]]
    if forms and recipe.settings.kernel == "auto":
        # The shared kernel had to suit the roughest points, and most of the others may be smooth.
        mean = "linear" if recipe.settings.mean == "auto" else recipe.form.mean
        forms.append(forms[-1]._replace(kernel="squared_exponential", mean=mean))
    width = _width(shared) if forms else 0.0
    for form in dict.fromkeys(forms):
        alike = form.kind != "components" and form.kernel == recipe.form.kernel
        rival = _trained(shared.simulations, recipe, form, tick, shared if alike else None)
        errors[form], narrower = _error(rival), _width(rival)
        margin = 0.0 if _beats(rival, best, _LEAST_GAIN_OF_KIND) else _LEAST_GAIN_OF_KIND
        if narrower < (1 - margin) * width and errors[form] < _MOST_LOSS * _error(shared):
            best, width = rival, narrower
    return best


def _best_form(
    trial: Simulations, whole: Simulations, recipe: Recipe, kind: str, tick: Tick
) -> tuple[Emulator, dict[Form, float]]:
    settings = recipe.settings
    can_log = settings.transform == "none" and has_logarithm(whole)
    axes = [Scale.of_range(trial.design)(trial.design)]
    axes += [InputScale(trial.inputs, names=False)(trial.inputs)] * (kind == "dense")
    form = Form(
        kind,
        USUAL_KERNEL if settings.kernel == "auto" else settings.kernel,
        "zero" if settings.mean == "auto" else settings.mean,
        settings.emulator_transform == "log",
        any(even_warps(points).any() for points in axes),
    )

    def changes() -> Iterator[Form]:
        """Each is made to the best form at the time that it is asked for."""
        if not recipe.inferred or kind == "shared":
            yield best.recipe.form._replace(warped=not best.recipe.form.warped)
        if recipe.inferred:
            return
        if settings.emulator_transform == "auto" and can_log:
            yield best.recipe.form._replace(logged=not best.recipe.form.logged)
        if settings.mean == "auto":
            yield best.recipe.form._replace(mean="linear")
        if settings.kernel == "auto":
            yield best.recipe.form._replace(kernel="squared_exponential")
            if best.recipe.form.kernel == USUAL_KERNEL and settings.mean == "auto":
                # A smooth kernel does badly while it must also carry a trend.
                yield best.recipe.form._replace(kernel="squared_exponential", mean="linear")
            if best.recipe.form.kernel == USUAL_KERNEL:
                yield best.recipe.form._replace(kernel="matern32")

    best = _trained(trial, recipe, form, tick)
    errors = {form: _error(best)}
    for _ in range(_PASSES):
        for form in changes():
            if form not in errors:
                rival = _trained(trial, recipe, form, tick)
                errors[form] = _error(rival)
                best = rival if _beats(rival, best, _LEAST_GAIN) else best
    return best, errors


def _trained(
    simulations: Simulations, recipe: Recipe, form: Form, tick: Tick, like: Emulator | None = None
) -> Emulator:
    emulator = build(simulations, replace(recipe, form=form))
    emulator.train(tick, like.saved() if like else None)
    return emulator


def _error(emulator: Emulator) -> float:
    return float(emulator.validation.losses.mean())


def _beats(rival: Emulator, incumbent: Emulator, least_gain: float) -> bool:
    with np.errstate(invalid="ignore"):
        gains = incumbent.validation.losses - rival.validation.losses
        chance = gains.std() / np.sqrt(len(gains) - 1)
    return bool(gains.mean() > max(chance, least_gain * _error(incumbent)))


def _width(emulator: Emulator) -> float:
    """The sd that typical measurements would leave the parameters, in geometric mean.

    A fit leans on the points and directions in which the emulator is best, and an RMSE sees only
    those in which it is worst.
    """
    campaign = emulator.simulations.campaign
    assert campaign is not None
    rng, ranges = np.random.default_rng(0), Scale.of_range(campaign.design).width
    some = rng.permutation(len(campaign.points))[:_MOST_POINTS]
    respond = emulator.at(campaign.points.iloc[some])
    spread = Scale.of_spread(campaign.output[:, some], fallback=float(emulator.scale.width)).width
    noise, logs = np.diag((_TYPICAL_PRECISION * spread / emulator.scale.width) ** 2), []
    for theta in rng.permuted(campaign.design, axis=0)[:_PLACES]:
        moments = respond(np.vstack([theta, theta + _STEP * np.diag(ranges)]), None, False)
        assert moments.covariance is not None
        slopes = (moments.mean[1:] - moments.mean[0]) / _STEP
        information = slopes @ np.linalg.solve(moments.covariance[0] + noise, slopes.T)
        # A uniform prior over the range has a variance of 1/12.
        logs.append(np.log(np.diag(np.linalg.inv(information + 12 * np.eye(len(ranges))))) / 2)
    return float(np.exp(np.mean(logs)))


def _trial(simulations: Simulations, kind: str) -> Simulations:
    """The part of the simulations that the forms compete on."""
    count = len(simulations.output if kind == "dense" else simulations.design)
    if count <= _WORTH_THINNING * _TRIAL_SIZE:
        return simulations
    chosen = np.random.default_rng(0).permutation(count) < _TRIAL_SIZE
    return simulations.rows(chosen) if kind == "dense" else simulations.only(chosen)
