"""Whether to trust a result, in plain words."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from kohlab.analysis.emulator_cautions import emulator_cautions
from kohlab.analysis.quoting import bound_reached
from kohlab.analysis.reliance_cautions import reliance_cautions
from kohlab.arrays import Array
from kohlab.data.parameters import reach, slack
from kohlab.data.types import Dataset
from kohlab.inference.diagnostics import MOST_PARETO_K, MOST_R_HAT, diverge_too_often
from kohlab.methods import METHODS
from kohlab.phrases import listed
from kohlab.priors import quantile
from kohlab.runs.summary import Findings, Level, Verdict

__all__ = ["verdict"]


def verdict(
    summary: Findings, dataset: Dataset, draws: Mapping[str, Array], ending: str | None
) -> Verdict:
    """`ending` says why the fit was cut short, if it was: "stopped" or "budget"."""
    grave, remarks = reliance_cautions(summary, dataset)
    cautions = [
        *grave,
        *emulator_cautions(summary, dataset),
        *_bounds(summary, dataset, draws),
        *_extrapolation(dataset, draws),
        *_predictions(summary, dataset),
        *_search(summary),
        *_modes(summary),
        *summary["diagnostics"].get("cautions", []),
    ]
    if summary["status"] != "converged":
        why = {"stopped": "the fit was stopped", "budget": "the time budget ran out"}
        headline = f"Not converged: {why.get(ending or '', 'the check failed')}."
        reasons = _failures(summary, dataset, ending) + cautions
        return {
            "level": "bad",
            "headline": f"{headline} Do not quote these numbers.",
            "reasons": reasons,
        }
    method = METHODS[summary["method"]]
    if cautions and method.checked:
        headline = "The fit converged, but read this before you quote it."
        return {"level": "caution", "headline": headline, "reasons": cautions + remarks}
    level: Level = "caution" if cautions or method.rough else "good"
    return {"level": level, "headline": method.when_good, "reasons": cautions + remarks}


def _failures(summary: Findings, dataset: Dataset, ending: str | None) -> list[str]:
    fit, figures, reasons = dataset.problem.fit, summary["diagnostics"], []
    parameters = summary["parameters"]
    if apart := [name for name, p in parameters.items() if (p["r_hat"] or 0) > MOST_R_HAT]:
        reasons.append(f"The chains disagree about {listed(apart)} (R-hat above {MOST_R_HAT}).")
    if few := [name for name, p in parameters.items() if 0 < (p["ess_bulk"] or 0) < fit.min_ess]:
        reasons.append(f"There are fewer than {fit.min_ess:,} effective draws of {listed(few)}.")
    if diverge_too_often(figures["divergences"] or 0, figures.get("nuts_transitions", 0)):
        reasons.append(
            f"{figures['divergences']} transitions diverged, so part of the posterior may be "
            "missed. Narrower priors, or no discrepancy, may help."
        )
    if (figures["pareto_k"] or 0) > MOST_PARETO_K:
        reasons.append(
            f"Pareto k is {figures['pareto_k']:.2f}, above {MOST_PARETO_K}: the approximation "
            "is too narrow somewhere."
        )
    if ending and not reasons and METHODS[fit.method].checked:
        reasons.append("The tails are not yet explored enough, so an sd may be too small.")
    if ending == "stopped":
        return [*reasons, "Resume the fit to go on from here."]
    advice = [f"a larger max_seconds than {fit.max_seconds:g} s"] if ending else []
    if METHODS[fit.method].elbo:
        advice += ['family = "auto"'] * (fit.family != "auto") + ['method = "mcmc"']
    if fit.scheme == "integrated" and ending:
        advice.append('scheme = "modular", which is much faster')
    advice.append("fixing parameters that the data do not determine")
    return [*reasons, f"Try {', or '.join(advice)}."]


def _bounds(summary: Findings, dataset: Dataset, draws: Mapping[str, Array]) -> list[str]:
    reasons, quotes = [], summary["quotes"]
    for name, parameter in dataset.parameters.items():
        if not parameter.prior or name.endswith(".spread"):  # a population may well have none
            continue
        values = draws[name].ravel()
        if side := bound_reached(values, parameter):
            bound = parameter.support[side == "upper"]
            limit = quotes[name]["kind"].endswith("limit")
            so = "is quoted as a limit" if limit else "depends on where that bound is"
            reasons.append(
                f"{name} piles up on its {side} bound, {bound:g}, so it {so}. Widen the prior, "
                "unless the bound is physical."
            )
        low, high = quantile(parameter, [0.001, 0.999])
        if (
            parameter.prior not in ("uniform", "log_uniform")
            and not low <= np.median(values) <= high
        ):
            reasons.append(f"{name} lies far out in its prior's tail: the prior and data conflict.")
    return reasons


def _extrapolation(dataset: Dataset, draws: Mapping[str, Array]) -> list[str]:
    outside: dict[str, float] = {}
    for data in dataset.observables.values():
        if data.simulations is None:
            continue
        for simulated, column in zip(data.simulated, data.simulations.parameters.T, strict=True):
            for name in filter(draws.__contains__, data.members(simulated)):
                low, high = reach(column)
                # A Latin hypercube stops short of its box by about one spacing.
                spare = 2 / len(np.unique(column)) * np.ptp(column) / slack(column)
                low, high = (
                    end + max(1, spare) * (far - end)
                    for end, far in ((column.min(), low), (column.max(), high))
                )
                beyond = (draws[name] < low) | (draws[name] > high)
                outside[name] = max(outside.get(name, 0.0), float(beyond.mean()))
    return [
        f"{share:.0%} of the posterior of {name} lies outside the simulations' range, where the "
        "emulator guesses. Add simulations there, or narrow the prior."
        for name, share in outside.items()
        if share > 0.05
    ]


def _predictions(summary: Findings, dataset: Dataset) -> list[str]:
    reasons = []
    for name, figures in summary["observables"].items():
        data = dataset.observables[name]
        for covered, points, what in (
            (figures["test_coverage_90"], data.test, "test"),
            (figures["loo_coverage_90"], data.observations, "fitted"),
        ):
            judged = METHODS[summary["method"]].explains_data
            if judged and points and _too_few_covered(covered, len(points.output)):
                plain = dataset.problem.discrepancy_of(name) == "none"
                reasons.append(
                    f"The 90% intervals hold only {covered:.0%} of the {what} points of "
                    f"{name}, so the uncertainties are too small. "
                    + ("Try a discrepancy, or extra noise." if plain else "Look for outliers.")
                )
                break
        coverage = figures["emulator_coverage_90"]
        if data.simulations and _too_few_covered(coverage, len(data.simulations.output)):
            reasons.append(
                f"The emulator of {name} is overconfident: its 90% intervals hold {coverage:.0%} "
                "of left-out simulations. Try a rougher kernel, or add simulations."
            )
    return reasons


def _too_few_covered(coverage: float | None, count: int) -> bool:
    if coverage is None or coverage >= 0.8:
        return False
    return bool(special.bdtr(round(coverage * count), count, 0.9) < 0.01)


def _search(summary: Findings) -> list[str]:
    if summary["diagnostics"].get("search_saturated", True):
        return []
    return [
        "The search was still finding new solutions when it ended, so a better one may be missing. "
        "Narrow the priors, or try another seed and compare."
    ]


def _modes(summary: Findings) -> list[str]:
    names = [name for name in summary["parameters"] if summary["quotes"][name]["kind"] == "peaks"]
    if not names:
        return []
    return [
        f"There are separate peaks in {listed(names)}. Mean ± sd describes none of them: look at "
        "the density."
    ]
