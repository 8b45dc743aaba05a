"""The cases of a closure test: a known θ, data made at it, and emulators that have not seen it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import special, stats

from kohlab.arrays import Array
from kohlab.data.rows import rows_among
from kohlab.data.types import Dataset, Measurements
from kohlab.errors import FitError, InputError
from kohlab.model import linalg
from kohlab.model.assembly import assemble
from kohlab.model.composed import Composed
from kohlab.model.emulators.base import Emulator
from kohlab.model.emulators.warping import even_warps
from kohlab.model.posterior import Posterior
from kohlab.model.scaling import Scale
from kohlab.model.starts import find_modes
from kohlab.phrases import listed
from kohlab.priors import quantile
from kohlab.priors.tied import Tied
from kohlab.problem.schema import Parameter, Problem

__all__ = ["Case", "Cases"]

_FOLD_SHARE = 0.05  # of the design points may be left out together, which changes little
_UNLIKE = 1e-3  # the chance below which a design is not taken for a sample of the prior
_SPARE_DRAWS = 4  # from the priors for each case, since a simulator may fail at some


@dataclass(frozen=True)
class Case:
    truth: dict[str, float]
    posterior: Posterior


class Cases:
    """Truths are design points if those hold whole curves, and else come from the priors."""

    def __init__(
        self,
        dataset: Dataset,
        emulators: Mapping[str, Emulator],
        trusted: Problem | None,
        most: int,
    ) -> None:
        self._emulators, self._trusted = emulators, trusted
        self.notes: list[str] = []
        self._real = assemble(dataset, emulators, trusted)
        if not self._real.parameters.free:
            raise InputError("Every parameter is fixed, so there is no truth to look for.")
        rng = np.random.default_rng([dataset.problem.fit.seed, 8])
        lead = next((e for e in emulators.values() if e.measured and e.recipe.parameters), None)
        self.dataset = replace(dataset, parameters=self._priors(dataset, lead))
        self._truths = self._draw_truths(lead, most, rng)
        self._fold = max(1, int(_FOLD_SHARE * len(lead.simulations.design))) if lead else 1
        self._scatter = self._fitted_scatter()
        self._explain(lead)
        if lead and len(self) < most:
            self.notes.append(f"The design has only {len(self)} design points to test.")
        if emulators and not dataset.problem.fit.emulator_uncertainty:
            self.notes.append("These fits leave out the emulator's error, as the problem asks.")

    def __len__(self) -> int:
        return len(self._truths)

    def __call__(self, number: int) -> Case:
        rng, truth = (
            np.random.default_rng([self.dataset.problem.fit.seed, 9, number]),
            self._truths.iloc[number],
        )
        first = number - number % self._fold
        observables, emulators = {}, {}
        sources = {
            key: 0 for own in self.dataset.observables.values() for key in own.observations.sources
        }
        pulls = {key: rng.standard_normal() for key in sources}
        for name, data in self.dataset.observables.items():
            emulator = self._emulators.get(name)
            observed, noise = self._exact(name, truth, rng)
            observed += sum(shift * pulls[key] for key, shift in data.observations.sources.items())
            observables[name] = replace(
                data, observations=self._measured(name, observed, noise, rng), test=None
            )
            if emulator and self._row_of(name, truth) is not None:
                together = self._truths.iloc[first : first + self._fold].iterrows()
                rows = {self._row_of(name, each) for _, each in together} - {None}
                emulators[name] = _without(emulator, frozenset(rows))
            elif emulator:
                count = len(emulator.simulations.design)
                half = np.random.default_rng(0).permutation(count)[: count // 2]
                emulators[name] = _without(emulator, frozenset(half.tolist()))
        # A fixed parameter that the design varies is fixed at this design point's value.
        parameters = {
            name: given if given.fixed is None else given.model_copy(update={"fixed": truth[name]})
            for name, given in self.dataset.parameters.items()
        }
        dataset = replace(self.dataset, parameters=parameters, observables=observables)
        free = {name: float(truth[name]) for name in self._real.parameters.free}
        return Case(free, assemble(dataset, emulators, self._trusted))

    def _priors(self, dataset: Dataset, lead: Emulator | None) -> dict[str, Parameter]:
        """Ranks are uniform only under the prior that the truths come from."""
        parameters, changed = dict(dataset.parameters), []
        for name, values in (
            zip(lead.recipe.parameters, lead.simulations.design.T, strict=True) if lead else ()
        ):
            own = parameters.get(name)
            if (
                own
                and own.prior
                and not isinstance(own, Tied)
                and not _is_sample_of(parameters[name], values)
            ):
                parameters[name] = _spanning(values)
                changed.append(name)
        if changed:
            self.notes.append(
                f"The design points are not spread like the prior of {listed(changed)}, so the "
                "test takes the design's range as the prior."
            )
        return parameters

    def _draw_truths(
        self, lead: Emulator | None, most: int, rng: np.random.Generator
    ) -> pd.DataFrame:
        priors = self._real.parameters
        count = len(lead.simulations.design) if lead else _SPARE_DRAWS * most
        truths = pd.DataFrame(
            priors.complete(priors.sample(count, rng)), columns=list(priors.given)
        )
        if lead:
            data = self.dataset.observables[lead.recipe.name]
            for name, values in zip(
                data.simulated, rng.permutation(lead.simulations.design).T, strict=True
            ):
                for member in {*data.members(name), name} & set(truths):
                    truths[member] = values
        kept = priors.allowed(truths[priors.free].to_numpy())
        for name in priors.free:
            given = priors.given[name]
            kept &= (
                truths[name].between(*quantile(given, [0, 1]))
                if given.prior
                else truths[name].isin(given.levels)
            )
        for name, own in self._real.likelihoods.items():
            if name not in self._emulators:
                theta = truths[self.dataset.observables[name].parameters].to_numpy()
                with np.errstate(all="ignore"):
                    kept &= np.isfinite(
                        own.source.at(own.observed.inputs)(theta, None, False).mean
                    ).all(1)
        if not kept.any():
            raise FitError("No design point or draw from the priors can serve as a truth.")
        return truths[kept].iloc[:most]

    def _fitted_scatter(self) -> dict[str, Array]:
        """For observables with measurements that report no error, the σ of the real data."""
        observables, problem = self.dataset.observables, self.dataset.problem
        blank = [name for name, data in observables.items() if not data.observations.error.all()]
        if not (blank := [name for name in blank if problem.observables[name].extra_noise]):
            return {}
        fitted = self._real.dataset.problem.with_settings(scheme="modular", method="map")
        modular = replace(self._real.dataset, problem=fitted)
        posterior = Posterior(modular, self._real.sources)
        values = posterior.named(find_modes(posterior, problem.fit.seed).modes[0].point)
        scatters = {}
        for name in blank:
            own, noise = posterior.likelihoods[name], posterior.likelihoods[name].noise
            variances = noise.scatter_variance(own.own(noise, posterior.arguments(name, values)[1]))
            scatters[name] = own.site.spread * np.sqrt(variances[0])
        return scatters

    def _explain(self, lead: Emulator | None) -> None:
        self.notes.insert(
            0,
            "Each case takes a design point out of the emulator, adds the experimental noise to "
            "its outputs, and fits them."
            if lead
            else "Each case draws the parameters from their priors, adds the experimental noise to "
            "the simulator's outputs, and fits them.",
        )
        if stand_ins := [
            name for name in self._emulators if self._row_of(name, self._truths.iloc[0]) is None
        ]:
            self.notes.append(
                f"The simulations of {listed(stand_ins)} are scattered, or of another design. The "
                "emulator of all of them stands in for the simulator, and one of half of them is "
                "tested. That cannot show what all the simulations miss."
            )
        self.notes += [
            f"{name} lacks reported errors, so its noise is the fitted scatter, "
            f"{listed(f'{sd:.3g}' for sd in np.unique(sds))}."
            for name, sds in self._scatter.items()
        ]

    def _row_of(self, name: str, truth: pd.Series) -> int | None:
        """The design point at the truth, if it has a curve."""
        emulator, data = self._emulators[name], self.dataset.observables[name]
        values = [np.unique(truth[data.members(own)]) for own in data.simulated]
        theta = [own[0] if len(own) == 1 else np.nan for own in values]
        rows = np.flatnonzero((emulator.simulations.design == theta).all(1))
        return int(rows[0]) if emulator.measured and len(rows) else None

    def _exact(self, name: str, truth: pd.Series, rng: np.random.Generator) -> tuple[Array, Array]:
        """The simulator at the observed inputs, and the Monte Carlo error that this carries."""
        source, inputs = (
            self._real.sources[name],
            self.dataset.observables[name].observations.inputs,
        )
        theta = truth[self.dataset.observables[name].parameters].to_numpy(float)
        moments, noise = source.at(inputs)(theta[None], None, False), np.zeros(len(inputs))
        outputs, emulator = moments.mean[0], self._emulators.get(name)
        if emulator is None or moments.covariance is None:
            return source.scale.restore(outputs), noise
        if (row := self._row_of(name, truth)) is None:
            spread = linalg.root(linalg.symmetric(moments.covariance[0]))
            return source.scale.restore(
                outputs + spread @ rng.standard_normal(spread.shape[1])
            ), noise
        # Where the design point was not run at an observed input, the emulator fills it in.
        own = emulator.simulations.rows(emulator.simulations.design_point == row)
        where = rows_among(own.inputs, inputs)
        outputs, found = source.scale.restore(outputs), where >= 0
        simulated, slopes = own.output[where[found]], np.ones(found.sum())
        if isinstance(source, Composed):
            simulated, slopes = source.measured(inputs[found], theta, simulated)
        outputs[found], noise[found] = simulated, np.abs(slopes) * own.error[where[found]]
        return outputs, noise

    def _measured(
        self, name: str, exact: Array, noise: Array, rng: np.random.Generator
    ) -> Measurements:
        """With the experiment's noise. A simulation's is there already, and is reported too."""
        real = self.dataset.observables[name].observations
        misses, covariance = real.error * rng.standard_normal(len(exact)), real.covariance
        if covariance is not None:
            spread = linalg.root(covariance)
            misses, covariance = (
                spread @ rng.standard_normal(spread.shape[1]),
                covariance + np.diag(noise**2),
            )
        misses += self._scatter.get(name, 0.0) * rng.standard_normal(len(exact))
        misses *= self._real.likelihoods[name].noise.model.widenings(rng, misses.shape)
        return replace(
            real,
            output=exact + misses,
            error=np.hypot(real.error, noise),
            covariance=covariance,
            faint=None,
            sides=None,
            skew=None,
        )


@lru_cache(maxsize=4)  # the cases of a fold follow each other
def _without(emulator: Emulator, design_points: frozenset[int]) -> Emulator:
    return emulator.without(
        np.isin(np.arange(len(emulator.simulations.design)), list(design_points))
    )


def _is_sample_of(prior: Parameter, values: Array) -> bool:
    shares = special.ndtr(np.linspace(-5, 5, 1001))
    ranks = np.interp(values, quantile(prior, shares), shares)
    # A design may stop short of the prior, which the ranks alone would show only when it is large.
    return bool(stats.ks_1samp(ranks, stats.uniform.cdf).pvalue > _UNLIKE and np.ptp(ranks) > 0.7)


def _spanning(values: Array) -> Parameter:
    steep = values.min() > 0 and even_warps(Scale.of_range(values)(values)[:, None])[0] > 0
    ends = np.log([values.min(), values.max()]) if steep else np.array([values.min(), values.max()])
    # A design stops short of its box, and no truth should lie on a bound.
    ends += np.array([-0.5, 0.5]) * np.ptp(ends) / len(values)
    low, high = np.exp(ends) if steep else ends
    return Parameter(prior="log_uniform" if steep else "uniform", low=low, high=high)
