"""The KO estimate of Tuo and Wu: argmin εᵀΦ⁻¹ε, for a correlation Φ with a fixed φ = 1/ℓ.

Noisy observations must not be interpolated, so there Φ becomes Φ + N/η: N is the noise's
covariance, and η the variance of δ that best explains the misses of a least-squares fit.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize

from kohlab.arrays import Array
from kohlab.classical.result import Minimum, Result
from kohlab.classical.space import Space
from kohlab.classical.squares import Squares
from kohlab.classical.truth import Truths
from kohlab.classical.weights import Weights, reported, weighted_misses
from kohlab.model import linalg
from kohlab.model.emulators.base import Emulator
from kohlab.model.profiles import profile
from kohlab.model.region import Region
from kohlab.model.stationary import StationaryKernel
from kohlab.runs.summary import Diagnostics

__all__ = ["KennedyOHagan"]

_ROUNDING = 1e-14  # eigenvalues of Φ below this share of the largest are rounding error


class KennedyOHagan:
    def __init__(self, space: Space, truths: Truths) -> None:
        self._space, observables = space, space.posterior.dataset.observables
        self._regions = {name: Region(d.observations.inputs) for name, d in observables.items()}
        self._noises = {name: self._noise(name, truths.noise(name)) for name in observables}
        equal = {name: Weights(np.ones(len(r.points))) for name, r in self._regions.items()}
        self._plain = weighted_misses(space, equal)
        self._pilot = self._plain.search()
        self.fill_distance = max(region.fill_distance for region in self._regions.values())
        # It grows without limit as the design fills Ω, while φh tends to 0.
        self.growing_phi = self.fill_distance**-0.5 if self.fill_distance else 1.0

    def result(self, phi: float | None) -> Result:
        used = phi or self.growing_phi
        squares, minima = self.minimise(used, widely=True)
        squares.covariance_root(minima[0].point)  # refuses parameters that are not determined
        how = "as you set it" if phi else "which is h^(−1/2) and so grows as the design fills"
        note = f"φ = {used:.4g}, {how}. The fill distance h is {self.fill_distance:.3g}."
        figures: Diagnostics = {"phi": used, "fill_distance": self.fill_distance}
        # The objective is about 1 for each observation, in units where 4 is 2 sds.
        count = sum(len(region.points) for region in self._regions.values())
        cautions = self._space.rivals(minima, (1 + 4 / count) * minima[0].value)
        shifts = self._left_out(squares, minima[0].point)
        return Result(minima, minima[0].point[None], figures, [note], cautions, left_out=shifts)

    def _left_out(self, squares: Squares, point: Array) -> dict[str, Array]:
        """How each point's prediction moves in a fit without it, for a linear simulator.

        To leave a point out is to give it a free offset of its own.
        """
        sizes, columns = [len(r.points) for r in self._regions.values()], self._space.continuous
        shifts = np.zeros(sum(sizes))
        if len(columns):
            slopes, offsets = squares.jacobian(point, columns), squares.weigh(np.eye(sum(sizes)))
            moves = np.linalg.lstsq(slopes, offsets.T)[0].T
            rest = offsets - moves @ slopes.T
            pulls = rest @ squares.residuals(point[None])[0] / (np.vecdot(rest, rest) + 1e-300)
            shifts = -pulls * np.vecdot(self._plain.jacobian(point, columns), moves)
        return dict(zip(self._regions, np.split(shifts, np.cumsum(sizes)[:-1]), strict=True))

    def minimise(
        self, phi: float, known: Sequence[Minimum] = (), *, widely: bool = False
    ) -> tuple[Squares, list[Minimum]]:
        """From the least-squares minima and any `known` ones and, if asked, all over the priors."""
        weights, variances = zip(*(self._weights(name, phi) for name in self._regions), strict=True)
        squares = weighted_misses(self._space, dict(zip(self._regions, weights, strict=True)))
        minima = squares.search([found.point for found in (*self._pilot, *known)], widely=widely)
        # One observable keeps its own units. Several are each divided by their η.
        width = float(next(iter(self._space.simulators.values())).scale.width)
        unit = variances[0] * width**2 if len(weights) == 1 else 1.0
        return squares, [replace(minimum, value=minimum.value * unit) for minimum in minima]

    def _noise(self, name: str, sd: float) -> Weights | None:
        """None where there is none. An emulator's error would be magnified just as noise is."""
        likelihood = self._space.posterior.likelihoods[name]
        variance = sd**2
        if isinstance(source := likelihood.source, Emulator):
            variance += float(source.validation.rmse / source.scale.width) ** 2
        if variance or likelihood.observed.error.any():
            return reported(likelihood).plus(variance)
        return None

    def _weights(self, name: str, phi: float) -> tuple[Weights, float]:
        """Those of the covariance ηΦ + N, and η."""
        noise, correlation = self._noises[name], self._correlation(name, phi)
        misses = self._space.misses(name, self._pilot[0].point[None])[0]
        if noise is None:
            values, axes = np.linalg.eigh(correlation)
            # Leaving out Φ's null space averages any replicates.
            kept = values > _ROUNDING * values[-1]
            values, axes = values[kept], axes[:, kept]
            variance = max(float(np.mean((misses @ axes) ** 2 / values)), 1e-24)
            return Weights(variance * values, axes), variance
        values, axes = np.linalg.eigh(noise(noise(correlation).T))
        values, axes = np.maximum(values, 0), noise(np.eye(len(values))) @ axes
        variance = _likeliest_variance(values, (misses @ axes) ** 2)
        return Weights(1 + variance * values, axes), variance

    def _correlation(self, name: str, phi: float) -> Array:
        settings, region = (
            self._space.posterior.dataset.problem.observables[name],
            self._regions[name],
        )
        shape = profile(settings.discrepancy_kernel, settings.discrepancy_nu)
        # Φ is so nearly singular that distances need all their digits.
        kernel = StationaryKernel(
            replace(shape, rough=True), settings.discrepancy_form == "product"
        )
        lengths = np.full((1, region.points.shape[1]), 1 / phi)
        lower, _ = kernel.within(region.points[None], lengths, np.ones(1), False)
        return linalg.symmetric(lower[0]) * (region.groups[:, None] == region.groups)


def _likeliest_variance(values: Array, squares: Array) -> float:
    """The η under which independent misses with variances 1 + η `values` are likeliest."""

    def deviance(log_variance: float) -> float:
        variances = 1 + np.exp(log_variance) * values
        return float(np.sum(np.log(variances) + squares / variances))

    grid = np.arange(-4.0, 50.0) - np.log(values[-1])
    near = min(grid, key=deviance)
    return float(np.exp(optimize.minimize_scalar(deviance, bounds=(near - 1, near + 1)).x))
