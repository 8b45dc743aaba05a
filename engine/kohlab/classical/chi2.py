"""Least squares with reported errors and one fitted scatter for each observable.

After Son (2023), appendix B. The weight of a point is w² = e² + s², and s brings its observable's
χ² to its share of the degrees of freedom. Without reported errors, that is Son's r_type. An
emulator's error at the best fit counts as one more reported error, with its correlations.
"""

import numpy as np
from scipy import optimize, special

from kohlab.arrays import Array
from kohlab.classical.result import Result, matched_normals
from kohlab.classical.space import Space
from kohlab.classical.squares import Squares
from kohlab.classical.weights import Weights, reported, weighted_misses
from kohlab.errors import FitError
from kohlab.inference.exploration import explore
from kohlab.model.composed import inner_of
from kohlab.model.emulators.base import Emulator
from kohlab.model.misfit import misfit_of, worth_exploring
from kohlab.phrases import listed
from kohlab.priors.joint import JointPrior
from kohlab.runs.summary import Diagnostics

__all__ = ["ChiSquare", "scatter_about"]

_DRAWS = 1000
_SPARE_POINTS = 2  # with fewer beyond its parameters, an observable could zero its own scatter
_RIVAL = 4.0  # a second minimum within this Δχ² is worth telling of
_DESCENTS = 12  # from the wide search, whose priors may have put the best minimum lower
_ROUNDS = 200
_EMULATOR_ROUNDS = 3  # after these its error is held: θ then moves by a small part of its own
_ANCHORS = 8  # values of θ over which an emulator's error is averaged for the first search


class ChiSquare:
    """Made by fitting: `minima` and `squares` are those of the final weights."""

    def __init__(self, space: Space) -> None:
        self.space, dataset = space, space.posterior.dataset
        self._emulators = {
            name: source
            for name, source in space.posterior.sources.items()
            if isinstance(source, Emulator) and dataset.problem.fit.emulator_uncertainty
        }
        self._reported = {name: reported(own) for name, own in space.posterior.likelihoods.items()}
        self._count_emulators(space.candidates(space.combinations[0], _ANCHORS))
        self._sizes = {name: len(weights.variances) for name, weights in self._reported.items()}
        self._errors = {name: d.observations.error for name, d in dataset.observables.items()}
        self.dof = sum(self._sizes.values()) - len(space.continuous)
        self._fitted = [
            name
            for name, settings in dataset.problem.measured.items()
            if settings.extra_noise or not self._errors[name].any()
        ]
        continuous = {space.names[column] for column in space.continuous}
        self._few = [
            name
            for name, data in dataset.observables.items()
            if self._sizes[name] - len(continuous & set(data.parameters)) < _SPARE_POINTS
        ]
        self.scatters = {name: float(name in self._fitted) for name in self._sizes}
        self.minima, self.settled, self.saturated = self.squares.search(), True, True
        self._explore()
        if not self._fitted and not self._emulators:
            return
        # One observable without errors has equal weights, so its scatter moves no minimum.
        widely = len(self._sizes) > 1 or any(errors.any() for errors in self._errors.values())
        widely |= bool(self._emulators)
        for _ in range(4):
            point = self._reweight(self.minima[0].point)
            value = self.squares.values(point[None])[0]
            starts = [point, *(minimum.point for minimum in self.minima[1:])]
            self.minima = self.squares.search(starts, widely=widely)
            if self.minima[0].value > value - 1e-3:
                return
        self.settled = False

    @property
    def squares(self) -> Squares:
        return weighted_misses(self.space, self._weights())

    def result(self) -> Result:
        space, best = self.space, self.minima[0]
        root = self.squares.covariance_root(best.point)
        draws = np.tile(best.point, (_DRAWS, 1))
        draws[:, space.continuous] += matched_normals(_DRAWS, len(root), space.rng(1)) @ root.T
        per_dof = best.value / self.dof if self.dof > 0 else np.nan
        names = [space.names[column] for column in space.continuous]
        figures: Diagnostics = {
            "chi2": best.value,
            "dof": self.dof,
            "chi2_per_dof": per_dof,
            "birge_factor": np.sqrt(per_dof),
            "covariance": {
                name: dict(zip(names, row, strict=True))
                for name, row in zip(names, root @ root.T, strict=True)
            },
            "search_saturated": self.saturated,
            "modes": sum(minimum.value < best.value + _RIVAL for minimum in self.minima),
        }
        settings = space.posterior.dataset.problem.observables
        notes = [
            f"{name} reports no errors, so χ² is weighted by its scatter."
            for name in self._fitted
            if not settings[name].extra_noise
        ]
        cautions = self._cautions(np.linalg.norm(root, axis=1))
        cautions += space.rivals(self.minima, best.value + _RIVAL)
        return Result(self.minima, draws, figures, notes, cautions, self.scatters, self.settled)

    def _explore(self) -> None:
        """Descend also from the best places of a far wider search."""
        space, weights = self.space, self._weights()
        if not worth_exploring(space.posterior):
            return
        # A fitted scatter may come out at any size.
        misfit = misfit_of(space.posterior, weights, float(not self._fitted), space.tick)
        lows, self.saturated = explore(misfit, np.zeros((1, misfit.dimension)), space.rng(2))
        prior = JointPrior(space.posterior.parameters.unknowns)
        starts = [prior.values(low.point[None])[0] for low in lows[:_DESCENTS]]
        self.minima = self.squares.search([*starts, *(m.point for m in self.minima)], widely=False)

    def _weights(self) -> dict[str, Weights]:
        return {name: self._reported[name].plus(s**2) for name, s in self.scatters.items()}

    def _count_emulators(self, points: Array) -> None:
        """Add their errors, averaged over `points`, to the reported ones."""
        posterior = self.space.posterior
        for name, emulator in self._emulators.items():
            used = posterior.parameters.columns(posterior.dataset.observables[name].parameters)
            theta, own = posterior.parameters.complete(points)[:, used], posterior.likelihoods[name]
            # Levels can put θ on a design point, where the simulations need no emulator.
            simulated = (
                emulator is inner_of(emulator)
                and (emulator.simulations.design == theta[:1]).all(1).any()
            )
            exact = emulator.measured and simulated and not emulator.simulations.error.any()
            error = (
                None
                if exact or not len(theta)
                else emulator.typical_error(own.observed.inputs, theta)
            )
            self._reported[name] = reported(own, error)

    def _reweight(self, point: Array) -> Array:
        """Fit the weights and θ by turns."""
        for turn in range(_ROUNDS):
            before = self.scatters
            if moving := bool(self._emulators) and turn < _EMULATOR_ROUNDS:
                self._count_emulators(point[None])
            self.scatters = before | {name: self._scatter(name, point) for name in self._fitted}
            point = self.squares.descend(point).point
            same = np.allclose([*before.values()], [*self.scatters.values()], rtol=1e-6, atol=1e-9)
            if same and not moving:
                return point
        self.settled = np.allclose([*before.values()], [*self.scatters.values()], rtol=1e-3)
        return point

    def _scatter(self, name: str, point: Array) -> float:
        misses, size = self.space.misses(name, point[None])[0], self._sizes[name]
        share, least = size * self.dof / sum(self._sizes.values()), 0.0
        if name in self._few and len(self.space.continuous):
            share, least = self._guard(name, point)
        has_errors = self._errors[name].all()
        if faint := self.space.posterior.likelihoods[name].observed.faint:
            # A scatter in decades cannot explain a faint point's miss, and would grow without end.
            misses, share = misses * faint.clear, share * faint.clear.mean()
            if not faint.clear.any():
                return 0.0
        if share > 1e-6:
            return max(_excess(self._reported[name], misses, share), 0.0 if has_errors else least)
        if has_errors or least:
            return 0.0 if has_errors else least
        self.squares.covariance_root(point)  # which may name a plainer cause
        raise FitError(
            f"The parameters can match every observation of {name} exactly, so its scatter and "
            "their errors are not determined. Give its errors, or fix a parameter."
        )

    def _guard(self, name: str, point: Array) -> tuple[float, float]:
        """The degrees of freedom that few points really keep, and the least scatter they may have:
        the error with which the larger observables predict them."""
        slopes = {
            key: weighted_misses(self.space, {key: weights}).jacobian(point, self.space.continuous)
            for key, weights in self._weights().items()
        }
        everything = np.vstack([*slopes.values()])
        sizes = np.linalg.norm(everything, axis=0) + 1e-300

        def against(rows: Array) -> Array:
            return slopes[name] / sizes @ np.linalg.pinv(rows / sizes, rtol=1e-7)

        share = self._sizes[name] - np.sum(against(everything) ** 2)
        others = [rows for key, rows in slopes.items() if key not in self._few]
        if not others:
            return share, 0.0
        variances = (against(np.vstack(others)) ** 2).sum(1) * self._weights()[name].variances
        least = float(np.sqrt(variances.mean()))
        return share, least if least > 1e-9 else 0.0

    def _cautions(self, sds: Array) -> list[str]:
        space, value, notes = self.space, self.minima[0].value, []
        if self.dof > 0 and special.chdtrc(self.dof, value) < 0.01:
            notes.append(
                f"χ²/dof is {value / self.dof:.3g}: the misses exceed the reported errors, so the "
                "parameters' errors are too small. Allow extra noise, or multiply them by the "
                f"Birge factor, {np.sqrt(value / self.dof):.3g}."
            )
        if loose := [
            space.names[c] for c in space.continuous[sds > space.spread[space.continuous]]
        ]:
            notes.append(
                f"The data hardly determine {listed(loose)}: the error is wider than the prior, "
                "of which χ² uses only the bounds."
            )
        point = self.minima[0].point
        nearby = np.tile(point, (2 * len(sds), 1))
        nearby[:, space.continuous] += 0.01 * np.vstack([np.diag(sds), -np.diag(sds)])
        if not space.allowed(nearby).all():
            notes.append("The best fit lies on a constraint. Its errors ignore the constraint.")
        return notes


def scatter_about(space: Space, point: Array) -> dict[str, float]:
    """Each observable's standardised scatter about the simulator, beyond its reported errors."""
    return {
        name: _excess(reported(own), space.misses(name, point[None])[0], len(own.output))
        for name, own in space.posterior.likelihoods.items()
    }


def _excess(weights: Weights, misses: Array, target: float) -> float:
    """The scatter that brings χ² down to `target` (Paule and Mandel 1982), or 0."""
    squares = weights.rotate(misses) ** 2

    def surplus(scatter: float) -> float:
        return float(np.sum(squares / (weights.variances + scatter**2))) - target

    if not surplus(0.0) > 0:
        return 0.0
    return optimize.brentq(surplus, 0.0, 1.01 * np.sqrt(squares.sum() / target), xtol=1e-15)
