"""One Gaussian process over inputs and parameters together, for simulations laid out anyhow."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.types import Simulations
from kohlab.model import linalg
from kohlab.model.emulators.base import Emulator, State
from kohlab.model.emulators.folds import Folds
from kohlab.model.emulators.measured_error import ErrorCurves, Spectrum
from kohlab.model.emulators.recipe import Recipe
from kohlab.model.emulators.warping import fit_warps, warp
from kohlab.model.process import Factor, Process
from kohlab.model.response import Bordered, Moments, Response
from kohlab.model.scaling import InputScale, Scale

__all__ = ["DenseEmulator"]

_CURVE = 3  # simulations of a design point, on average, from which they count as its curve
_ANCHORS = 4  # inputs at which the process's variance gives the size of a measured error
_SPAN = 100  # inputs over which the error's spectrum is measured


class DenseEmulator(Emulator):
    def __init__(self, simulations: Simulations, recipe: Recipe) -> None:
        super().__init__(simulations, recipe)
        self._inputs = InputScale(simulations.inputs)
        self._theta = Scale.of_range(simulations.parameters)
        points = np.hstack([self._inputs(simulations.inputs), self._theta(simulations.parameters)])
        widths = self._inputs.widths | dict(zip(recipe.parameters, self._theta.width, strict=True))
        length_of = np.r_[self._inputs.length_of, len(self._inputs.widths) : len(widths)]
        noise = (self._noise[None] / self._inner.width) ** 2 if self._noise.any() else None
        self._straight = Process(recipe.kernel, points, length_of, noise)
        self._width = len(self._inputs.length_of)  # the inputs' coordinates, which come first
        self._standardised = self._inner(self._output)
        self.unknowns = recipe.unknowns(widths, float(self._inner.width))

    @property
    def measured(self) -> bool:
        """Where design points were each run at several inputs, and there are some to leave out."""
        count = len(self.simulations.design)
        return count > 2 and len(self.simulations.output) >= _CURVE * count

    def _fit_warps(self, tick: Callable[[], None], start: State | None) -> Array | None:
        axes = np.ones(len(self._straight.length_of), bool)
        axes[len(self._inputs.numeric) : self._width] = False  # names have no order to stretch
        self.warps = np.zeros(len(axes))
        if not self.recipe.form.warped:
            return None
        first = None if start is None else (start["warps"], start["scores"])
        self.warps, scores = fit_warps(
            self._straight, self._standardised[None], self.unknowns, tick, axes, first
        )
        return scores

    def _lay_out(self, warps: Array, tick: Callable[[], None], parts: int | None) -> None:
        self.warps = warps = np.broadcast_to(warps, self._straight.length_of.shape)
        self._whole = replace(self._straight, points=warp(self._straight.points, warps)[0])
        self.process, self.outputs = self._whole, self._standardised[None, None]

    def _given(self, rows: np.ndarray) -> tuple[Process, Factor]:
        """The process given only the simulations marked."""
        process = self._whole.subset(np.flatnonzero(rows))
        return process, process.hold(self.hyperparameters, self._standardised[None, None, rows])

    def coordinates(self, inputs: pd.DataFrame, theta: Array) -> Array:
        return self._joined(self._placed(inputs), theta)[0]

    def _placed(self, inputs: pd.DataFrame) -> Array:
        return warp(self._inputs(inputs), self.warps[: self._width])[0]

    def _joined(self, coordinates: Array, theta: Array) -> tuple[Array, Array]:
        """The points [batch, inputs, dimensions], and their slopes by θ [batch, parameters]."""
        warped, slopes = warp(self._theta(theta), self.warps[self._width :])
        points = np.empty((len(theta), len(coordinates), len(self.warps)))
        points[..., : self._width], points[..., self._width :] = coordinates, warped[:, None]
        return points, slopes / self._theta.width

    def rows(self, count: int) -> int:
        return count

    def _response(self, inputs: pd.DataFrame, mean_only: bool) -> Response:
        coordinates, count = self._placed(inputs), len(inputs)
        if sized := self.measured and not mean_only:
            coordinates = np.vstack([coordinates, self._simulated(_ANCHORS)])

        def respond(theta: Array, hyperparameters: Array | None, gradient: bool) -> Moments:
            points, slopes = self._joined(coordinates, theta)
            factor = self.factor(hyperparameters, gradient)
            if mean_only:
                given = self.process.mean(factor, points, gradient)
            else:
                given = self.process.conditional(factor, points, joint=not sized, gradient=gradient)

            def pullback(by_mean: Array, by_covariance: Array | None) -> tuple[Array, Array | None]:
                adjoint, by_means = np.zeros_like(given.covariance), np.zeros_like(given.mean)
                by_means[:, :count, 0] = by_mean
                if by_covariance is not None and sized:
                    adjoint[:, count:] = by_covariance / (len(coordinates) - count)
                elif by_covariance is not None:
                    adjoint = by_covariance
                by_points, by_hyperparameters = given.pullback(by_means, adjoint)
                return by_points[..., self._width :].sum(1) * slopes, by_hyperparameters

            covariance = None if mean_only else given.covariance
            if sized:
                covariance = given.covariance[:, count:].mean(1, keepdims=True)
            evidence = 0.0 if hyperparameters is None else factor.log_evidence
            return Moments(given.mean[:, :count, 0], covariance, pullback, evidence)

        return respond

    def _bordered(
        self, inputs: pd.DataFrame, size: int
    ) -> Callable[[Array, Array | None], Bordered]:
        if self.measured:
            return super()._bordered(inputs, size)
        coordinates = self._placed(inputs)

        def respond(theta: Array, own: Array | None) -> Bordered:
            factor = self.factor(None if self.error_unknowns else own, False)
            given = self.process.bordered(factor, self._joined(coordinates, theta)[0], size)
            if not self.error_unknowns:
                return given
            squares = (self._optimism * (np.ones((1, 1)) if own is None else own)) ** 2
            return Bordered(
                given.mean, squares * given.variances, squares[..., None] * given.border
            )

        return respond

    def _error_at(self, inputs: pd.DataFrame) -> ErrorCurves:
        errors = self._optimism * self._folds.errors(self.process, self.held, self._placed(inputs))
        # What is unknown even at a design point: the simulator between its inputs.
        central = np.abs(self._theta(self.simulations.design)).max(1).argmin()
        at = self.coordinates(inputs, self.simulations.design[None, central])
        floor = linalg.symmetric(self.process.conditional(self.held, at, joint=True).covariance[0])
        typical = self._folds.sizes.mean()
        linalg.diagonal(floor)[:] += self._spectrum.unseen * typical * np.mean(errors**2, 0)
        return ErrorCurves(self._spectrum.mixing @ errors, floor)

    def _simulated(self, most: int) -> Array:
        """The coordinates of some simulated inputs."""
        rows = np.random.default_rng(0).permutation(len(self._whole.points))[:most]
        return self._whole.points[rows, : self._width]

    @cached_property
    def _folds(self) -> Folds:
        design_point = self.simulations.design_point
        return Folds(self._given, self._whole.points, design_point, self._simulated(_ANCHORS))

    @cached_property
    def _spectrum(self) -> Spectrum:
        return Folds.spectrum(self._folds.errors(self.process, self.held, self._simulated(_SPAN)))

    def slopes_at(self, inputs: pd.DataFrame) -> Callable[[Array], Array]:
        """From one θ to the derivatives of the mean, [parameters, inputs]."""
        coordinates = self._placed(inputs)

        def derivatives(theta: Array) -> Array:
            points, slopes = self._joined(coordinates, theta[None])
            given = self.process.mean(self.held, points, True)
            outer = self._logarithm(given.mean)[1] if self._logarithm else np.ones_like(given.mean)
            # Each mean depends on its own point alone, so one pullback gives them all.
            return (given.pullback(outer, given.covariance)[0][0, :, self._width :] * slopes).T

        return derivatives

    def cost(self, count: int, inferred: bool) -> float:
        size = len(self.process.points)
        flops, elements = count * size * (size + count), count * (size + count / 2)
        return linalg.seconds(flops, elements) + self._factor_cost(inferred)

    def _left_out(self) -> tuple[Array, Array, np.ndarray | None]:
        if self.measured:
            errors = self._standardised - self._folds.means
            variances = self._folds.variances + (self._noise / self._inner.width) ** 2
        else:
            errors, variances = self._each_left_out()
        campaign, width = self.simulations.campaign, self._inner.width
        point = np.nonzero(np.isfinite(campaign.output))[1] if campaign else None
        return width * errors, width * np.sqrt(variances), point
