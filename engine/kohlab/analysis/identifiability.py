"""Do three definitions of θ agree? The KO estimate against φ, the L2 projection, the posterior."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kohlab.analysis.reopen import reopen
from kohlab.analysis.study import BAYESIAN, Trusted, result_of
from kohlab.analysis.wording import value_of, with_error
from kohlab.classical.ko import KennedyOHagan
from kohlab.classical.l2 import project
from kohlab.classical.result import Minimum
from kohlab.classical.space import Space
from kohlab.classical.truth import Truths
from kohlab.errors import InputError
from kohlab.inference.modes import mixture_of
from kohlab.model.posterior import Posterior
from kohlab.model.size import check_size
from kohlab.model.starts import find_modes
from kohlab.parallel import single_threaded_blas
from kohlab.problem.wording import listed
from kohlab.runs.run import Run

__all__ = ["Identifiability", "identifiability"]

Moments = dict[str, tuple[float, float]]

_PHIS = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 10.0, 15.0, 30.0, 50.0, 100.0)


@dataclass(frozen=True)
class Identifiability:
    table: pd.DataFrame  # parameter, phi, estimate
    l2: Moments  # each parameter's mean and sd
    posterior: Moments  # empty where a parameter has levels
    ranking: pd.DataFrame | None  # phi, level, objective, for the first parameter with levels
    sentence: str

    def side_by_side(self) -> pd.DataFrame:
        """`table`, with the mean and sd of the L2 projection and of the posterior in each row."""
        table = self.table
        for kind, moments in (("l2", self.l2), ("posterior", self.posterior)):
            columns = [f"{kind}_mean", f"{kind}_sd"]
            beside = pd.DataFrame.from_dict(moments, orient="index", columns=columns)
            table = table.join(beside, on="parameter")
        return table


def identifiability(run: Run, *, problem: Trusted = None) -> Identifiability:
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
        space = Space(reopen(run, problem))
        truths = Truths(space)
        draws = project(space, truths).draws
        l2 = {
            name: (float(column.mean()), float(column.std()))
            for name, column in zip(space.names, draws.T, strict=True)
        }
        ko, minima = KennedyOHagan(space, truths), {}
        known: list[Minimum] = []
        for phi in sorted({*_PHIS, summary["diagnostics"].get("phi", 1.0)}, reverse=True):
            known = minima[phi] = ko.minimise(phi, known)[1]
        if summary["method"] in BAYESIAN:
            posterior = {name: (p["mean"], p["sd"]) for name, p in summary["parameters"].items()}
        else:
            posterior = {} if len(space.discrete) else _laplace(space)
    rows = [
        (name, phi, minima[phi][0].point[column])
        for column, name in enumerate(space.names)
        for phi in sorted(minima)
    ]
    table = pd.DataFrame(rows, columns=["parameter", "phi", "estimate"])
    sentence = _sentence(space, table, l2, posterior)
    return Identifiability(table, l2, posterior, _ranking(space, minima), sentence)


def _laplace(space: Space) -> Moments:
    """Variant M by the modes and their curvatures."""
    dataset = space.posterior.dataset
    settings = {"method": "map", "discrepancy": "gp", "emulator_uncertainty": True}
    dataset = replace(dataset, problem=dataset.problem.with_settings(**settings))
    check_size(dataset)
    model = Posterior(dataset, space.posterior.sources)
    mixture = mixture_of(find_modes(model, dataset.problem.fit.seed))
    draws = model.named(mixture.normal_draws(space.rng(2), 4000))
    return {name: (float(draws[name].mean()), float(draws[name].std())) for name in space.names}


def _ranking(space: Space, minima: dict[float, list[Minimum]]) -> pd.DataFrame | None:
    if not len(space.discrete):
        return None
    rows = [(phi, m.point[space.discrete[0]], m.value) for phi in minima for m in minima[phi]]
    table = pd.DataFrame(rows, columns=["phi", "level", "objective"])
    return table.groupby(["phi", "level"], as_index=False).min()


def _sentence(space: Space, table: pd.DataFrame, l2: Moments, posterior: Moments) -> str:
    findings = []
    for column, name in enumerate(space.names):
        estimates = table.loc[table["parameter"] == name, "estimate"].to_numpy()
        mean, sd = l2[name]
        if column in space.discrete:
            if (other := estimates != estimates[0]).any() or abs(estimates[0] - mean) > sd:
                phi = table["phi"].to_numpy()[other.argmax()]
                later = f", but {estimates[other][0]:g} at φ = {phi:.3g}" if other.any() else ""
                findings.append(
                    f"KO picks {name} = {estimates[0]:g} at φ = 1{later}, and the L2 projection "
                    f"picks {value_of(mean, sd)}"
                )
            continue
        # Less than a hundredth of the prior's width matters to nobody, however exact the data.
        least = 0.01 * space.spread[column]
        allowed, parts = max(2 * sd, least), []
        # A vague L2 projection agrees with anything, so KO must also stay near the posterior.
        centre, width = posterior.get(name, (mean, sd))
        drifts = min(np.ptp(estimates), np.abs(estimates - centre).max()) > max(2 * width, least)
        if drifts or np.abs(estimates - mean).max() > allowed:
            ends = estimates.min(), estimates.max()
            low, high = (with_error(end, np.ptp([*ends, mean]))[0] for end in ends)
            parts.append(f"KO gives {low} to {high} as φ changes")
        if name in posterior and abs(posterior[name][0] - mean) > np.hypot(
            allowed, 2 * posterior[name][1]
        ):
            parts.append(f"the posterior is {value_of(*posterior[name])}")
        if parts:
            findings.append(
                f"the L2 projection of {name} is {value_of(mean, sd)}, while {' and '.join(parts)}"
            )
    if not findings:
        return (
            f"The estimates of {listed(space.names)} agree, so they hardly depend on how the "
            "discrepancy is modelled. A bias of the same shape as a parameter's effect would still "
            "be absorbed by all of them."
        )
    more = f" (and {len(findings) - 2} more)" if len(findings) > 2 else ""
    return (
        f"The estimates disagree: {'; '.join(findings[:2])}{more}. The data cannot tell a change "
        "of parameters from a discrepancy, so treat them as tuning values, not as measurements. "
        "The L2 projection is the one that brings the simulator closest to the data."
    )
