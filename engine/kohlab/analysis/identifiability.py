"""Do three definitions of θ agree? The KO estimate against φ, the L2 projection, the posterior."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kohlab.analysis.quoting import bound_reached, choose_quote
from kohlab.analysis.reopen import reopen
from kohlab.analysis.scales import is_logarithmic, scaled
from kohlab.analysis.study import Trusted, parameter_draws, result_of
from kohlab.arrays import Array
from kohlab.classical.ko import KennedyOHagan
from kohlab.classical.l2 import project
from kohlab.classical.result import Minimum
from kohlab.classical.space import Space
from kohlab.classical.truth import Truths
from kohlab.errors import InputError
from kohlab.inference.modes import mixture_of
from kohlab.methods import BAYESIAN
from kohlab.model.posterior import Posterior
from kohlab.model.size import check_size
from kohlab.model.starts import find_modes
from kohlab.parallel import single_threaded_blas
from kohlab.phrases import listed
from kohlab.problem.overrides import FitOverrides
from kohlab.rounding import with_error
from kohlab.runs.folder import RunFolder
from kohlab.runs.quote import Quote

__all__ = ["Identifiability", "identifiability"]

Moments = dict[str, tuple[float, float]]

_PHIS = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 10.0, 15.0, 30.0, 50.0, 100.0)
_NEGLIGIBLE = 0.01  # of the prior's sd: less matters to nobody, however exact the data
_MOST_FINDINGS = 2  # that are spelled out


@dataclass(frozen=True)
class Identifiability:
    table: pd.DataFrame  # parameter, phi, estimate
    l2: Moments  # each parameter's mean and sd
    posterior: Moments  # empty where a parameter has levels
    ranking: pd.DataFrame | None  # phi, level, objective, for the first parameter with levels
    sentence: str
    l2_quotes: dict[str, Quote]
    posterior_quotes: dict[str, Quote]
    doubtful: list[str]  # the parameters whose estimates disagree

    def side_by_side(self) -> pd.DataFrame:
        """`table`, with the mean, sd and quote of the L2 projection and of the posterior."""
        table = self.table
        for kind, moments in (("l2", self.l2), ("posterior", self.posterior)):
            columns = [f"{kind}_mean", f"{kind}_sd"]
            beside = pd.DataFrame.from_dict(moments, orient="index", columns=columns)
            table = table.join(beside, on="parameter")
        for kind, quotes in (("l2", self.l2_quotes), ("posterior", self.posterior_quotes)):
            table[f"{kind}_quote"] = [str(quotes.get(name, "")) for name in table["parameter"]]
        return table


def identifiability(run: RunFolder, *, problem: Trusted = None) -> Identifiability:
    """The run may be of any method. `problem` supplies Python simulators."""
    summary, dataset = result_of(run), run.dataset
    inputs = [data.observations.inputs for data in dataset.observables.values()]
    if not any((table.select_dtypes("number").nunique() > 1).any() for table in inputs):
        raise InputError(
            "The identifiability view needs an input that is a number and varies: without one, "
            "the discrepancy has no length scale."
        )
    if not summary["parameters"]:
        raise InputError("This run has no free parameter.")
    with single_threaded_blas():
        space = Space(reopen(run, problem, plain=True))
        truths = Truths(space)
        projected = dict(zip(space.names, project(space, truths).draws.T, strict=True))
        ko, minima = KennedyOHagan(space, truths), {}
        known: list[Minimum] = []
        for phi in sorted({*_PHIS, summary["diagnostics"].get("phi", 1.0)}, reverse=True):
            known = minima[phi] = ko.minimise(phi, known)[1]
        if summary["method"] in BAYESIAN:
            sampled = {k: own for k, own in parameter_draws(run).items() if k in space.names}
        else:
            sampled = {} if len(space.discrete) else _laplace(space)
    rows = [
        (name, phi, minima[phi][0].point[column])
        for column, name in enumerate(space.names)
        for phi in sorted(minima)
    ]
    table = pd.DataFrame(rows, columns=["parameter", "phi", "estimate"])
    findings = {}
    for column, name in enumerate(space.names):
        own = table[table["parameter"] == name]
        if found := _finding(space, column, own, projected[name], sampled.get(name)):
            findings[name] = found
    l2, posterior = (
        {name: (float(own.mean()), float(own.std())) for name, own in draws.items()}
        for draws in (projected, sampled)
    )
    quotes = (
        {name: choose_quote(own, dataset.parameters[name]) for name, own in draws.items()}
        for draws in (projected, sampled)
    )
    sentence, ranking = _sentence(space.names, findings), _ranking(space, minima)
    shaped = any(own.discrepancy_size for own in run.problem.observables.values())
    if findings and shaped and summary["method"] in BAYESIAN:
        sentence = (
            f"{' '.join([*findings.values()][:_MOST_FINDINGS])} Only the posterior uses the "
            "size that you gave the discrepancy. If that is right, the others are mere tuning "
            "values."
        )
    return Identifiability(
        table, l2, posterior, ranking, sentence, next(quotes), next(quotes), [*findings]
    )


def _laplace(space: Space) -> dict[str, Array]:
    """Variant M by the modes and their curvatures."""
    dataset = space.posterior.dataset
    settings: FitOverrides = {"method": "map", "discrepancy": "gp", "emulator_uncertainty": True}
    dataset = replace(dataset, problem=dataset.problem.with_settings(**settings))
    check_size(dataset)
    model = Posterior(dataset, space.posterior.sources)
    mixture = mixture_of(find_modes(model, dataset.problem.fit.seed).modes)
    draws = model.named(mixture.normal_draws(space.rng(2), 4000))
    return {name: draws[name] for name in space.names}


def _ranking(space: Space, minima: dict[float, list[Minimum]]) -> pd.DataFrame | None:
    if not len(space.discrete):
        return None
    rows = [(phi, m.point[space.discrete[0]], m.value) for phi in minima for m in minima[phi]]
    table = pd.DataFrame(rows, columns=["phi", "level", "objective"])
    return table.groupby(["phi", "level"], as_index=False).min()


def _finding(
    space: Space, column: int, ko: pd.DataFrame, l2: Array, posterior: Array | None
) -> str:
    """How the estimates of one parameter disagree, or nothing. `l2` and `posterior` are draws."""
    name, given, estimates = space.names[column], space.given[column], ko["estimate"].to_numpy()
    projection = choose_quote(l2, given)
    if given.levels:
        other = estimates != estimates[0]
        if not other.any() and abs(estimates[0] - l2.mean()) <= l2.std():
            return ""
        phi = ko["phi"].to_numpy()[other.argmax()]
        later = f", but {estimates[other][0]:g} at φ = {phi:.3g}" if other.any() else ""
        return (
            f"KO picks {name} = {estimates[0]:g} at φ = 1{later}, and the L2 projection picks "
            f"{projection}."
        )
    # Agreement on a bound is the bound's doing, so that counts too.
    pinned = [value for value in estimates if bound_reached(np.array([value]), given)]
    if not pinned and not _apart(space, column, estimates, l2, posterior):
        return ""
    ends = [
        with_error(end, np.ptp([*estimates, l2.mean()]) + l2.std())[0]
        for end in (estimates.min(), estimates.max())
    ]
    if len(pinned) == len(estimates) and ends[0] == ends[1]:
        said = f"KO is pinned to the bound {pinned[0]:.6g}"
    else:
        said = f"KO gives {ends[0]}" + f" to {ends[1]} as φ changes" * (ends[0] != ends[1])
        said += " and reaches a bound" * bool(pinned)
    said += f", the L2 projection is {projection}"
    if posterior is not None:
        said += f", and the posterior is {choose_quote(posterior, given)}"
    return f"For {name}, {said}."


def _apart(space: Space, column: int, ko: Array, l2: Array, posterior: Array | None) -> bool:
    """Whether any two of the three lie more than 2 sd apart, or two of KO's own."""
    logged = is_logarithmic(space.given[column])
    prior_sd = np.log10(space.high[column] / space.low[column]) / 12**0.5 if logged else None
    least = _NEGLIGIBLE * (prior_sd or space.spread[column])
    # Each on its own, since a vague one agrees with anything.
    ko, *others = (scaled(own, logged) for own in (ko, l2, posterior) if own is not None)
    means, sds = np.array([(own.mean(), own.std()) for own in others]).T
    strays = np.abs(ko[:, None] - means) > np.maximum(2 * sds, least)
    drifts = np.ptp(ko) > max(2 * sds.min(), least)
    return bool(strays.any() or drifts or np.ptp(means) > max(2 * np.linalg.norm(sds), least))


def _sentence(names: list[str], findings: dict[str, str]) -> str:
    if not findings:
        return (
            f"The estimates of {listed(names)} agree, so they hardly depend on how the "
            "discrepancy is modelled. A bias of the same shape as a parameter's effect would still "
            "be absorbed by all of them."
        )
    return (
        f"The estimates of {listed(findings)} disagree, or are held by a bound. "
        f"{' '.join([*findings.values()][:_MOST_FINDINGS])} The data cannot tell a change of these "
        "from a discrepancy, so treat them as tuning values, not as measurements. The L2 "
        "projection brings the simulator closest to the data."
    )
