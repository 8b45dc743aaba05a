"""Gaussian processes over θ alone, for campaigns that ran every design point at the same points."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.types import Simulations
from kohlab.model import linalg
from kohlab.model.emulators.base import Emulator, State
from kohlab.model.emulators.gaps import fill_gaps
from kohlab.model.emulators.interpolation import Interpolation, curves_meet
from kohlab.model.emulators.measured_error import ErrorCurves, folds_of, spectrum
from kohlab.model.emulators.recipe import Recipe
from kohlab.model.emulators.warping import even_warps, fit_warps, warp
from kohlab.model.process import Process
from kohlab.model.response import Moments, Response
from kohlab.model.scaling import Scale, named_columns, numeric_columns
from kohlab.model.training import leave_one_out, precision

__all__ = ["GROUPS", "MOST_COMPONENTS", "AlignedEmulator"]

MOST_COMPONENTS = 16
GROUPS = 8  # these gain nearly all that a kernel for each point would
_VARIANCE_LEFT = 1e-5
_FAINT_NOISE = 1e-3  # as a share of a point's spread; below it, noise does not set the point's unit
_MOST_MEASURED = 400  # design points on which the error's covariance is measured


class AlignedEmulator(Emulator):
    """Each point is standardised by itself, and then emulated in one of four ways.

    - shared: one kernel for all points, and so one factor.
    - components: one process for each principal component. The rest is kept as error.
    - groups: one kernel for each run of neighbouring points.
    - per_point: one process for each point.

    Noisy points are standardised by their noise, so that it is the same at all points of a design
    point, and one factor still serves (Binois, Gramacy and Ludkovski 2018).
    """

    def __init__(self, simulations: Simulations, recipe: Recipe) -> None:
        super().__init__(simulations, recipe)
        assert simulations.campaign is not None
        self._campaign, self._theta = simulations.campaign, Scale.of_range(simulations.design)
        table, noise = simulations.on_grid(self._output), simulations.on_grid(self._noise)
        self._points = Scale.of_spread(table, fallback=1e-9 * float(self._inner.width))
        if self._noise.any():
            shares = np.sqrt(np.nanmean(noise**2, 0)) / self._points.width
            shares = np.maximum(shares, _FAINT_NOISE)
            widths = self._points.width * shares * np.sqrt(np.mean(shares**-2))
            self._points = Scale(self._points.centre, widths)
        self._with_gaps, variances = self._points(table), (noise / self._points.width) ** 2
        self._row_noise = np.nanmean(variances, 1)
        self._cell_noise = np.where(np.isnan(variances), self._row_noise[:, None], variances)
        widths = dict(zip(recipe.parameters, self._theta.width, strict=True))
        self._part_unknowns = partial(recipe.unknowns, widths, 1.0)

    def _fit_warps(self, tick: Callable[[], None], start: State | None) -> Array | None:
        straight = self._process(np.zeros(len(self._theta.width)), self._row_noise[None])
        self.warps, unknowns = np.zeros(len(self._theta.width)), self._part_unknowns()
        if not self.recipe.form.warped:
            return None
        even = self._process(even_warps(straight.points), self._row_noise[None])
        table, _ = fill_gaps(even, self._with_gaps, unknowns, tick)
        first = None if start is None else (start["warps"], start["scores"][: len(unknowns)])
        axes = np.ones(len(self.warps), bool)
        self.warps, scores = fit_warps(straight, table.T, unknowns, tick, axes, first)
        return scores

    def _process(self, warps: Array, noise: Array) -> Process:
        points = warp(self._theta(self._campaign.design), warps)[0]
        known = noise if self._noise.any() else None
        return Process(self.recipe.kernel, points, np.arange(len(warps)), known)

    def _lay_out(self, warps: Array, tick: Callable[[], None], parts: int | None) -> None:
        """Set the outputs of the processes, and the loadings that turn them back into points."""
        self.warps, shared = warps, self._process(warps, self._row_noise[None])
        table, self._gap_variance = fill_gaps(shared, self._with_gaps, self._part_unknowns(), tick)
        self._table, self._rest = table, np.zeros_like(table)
        # Rows of the loadings are the columns of the parts. None stands for the identity.
        self._loadings: Array | None = None
        latent, noise, points = table.T[None], self._row_noise[None], table.shape[1]
        if self.kind == "components":
            axes = self._axes(parts)
            sizes = np.sqrt(np.mean((axes @ table.T) ** 2, 1, keepdims=True)) + 1e-12
            latent, noise = (
                (axes @ table.T / sizes)[:, None],
                axes**2 @ self._cell_noise.T / sizes**2,
            )
            self._loadings, self._rest = sizes * axes, table - table @ axes.T @ axes
        elif self.kind != "shared":
            members = self._members(points if self.kind == "per_point" else min(GROUPS, points))
            latent, noise = table.T[members], self._cell_noise.T[members].mean(1)
            self._loadings = np.zeros((members.size, points))
            self._loadings[np.unique(members, return_index=True)[1], np.arange(points)] = 1.0
        self.process, self.outputs = self._process(warps, noise), np.ascontiguousarray(latent)
        # How much of each part's variance reaches each point, or all points alike.
        self._reach = np.ones((1, 1))
        if self._loadings is not None:
            self._reach = (self._loadings**2).reshape(len(latent), -1, points).sum(1)
        labels = [""] if self.kind == "shared" else [f".{i + 1}" for i in range(len(latent))]
        self.unknowns = [u for label in labels for u in self._part_unknowns(label)]

    def _axes(self, count: int | None) -> Array:
        """The leading principal axes, found mostly from the precise design points."""
        weights = (self._row_noise + _FAINT_NOISE**2) ** -0.5
        _, singular, axes = np.linalg.svd(weights[:, None] * self._table, full_matrices=False)
        beyond = np.cumsum(singular[::-1] ** 2)[::-1]
        needed = int(np.sum(beyond > _VARIANCE_LEFT * beyond[0]))
        return axes[: count or max(1, min(needed, MOST_COMPONENTS, len(weights) // 3))]

    def _members(self, groups: int) -> np.ndarray:
        """The points of each group. A smaller one repeats its last, so that all are one size."""
        points = self._campaign.points
        keys = [*named_columns(points), *numeric_columns(points)]
        order = points.sort_values(keys).index.to_numpy() if groups < len(points) else points.index
        size = -(-len(points) // groups)
        return np.array(
            [
                np.pad(g, (0, size - len(g)), "edge")
                for g in np.array_split(np.asarray(order), groups)
            ]
        )

    def coordinates(self, inputs: pd.DataFrame, theta: Array) -> Array:
        return warp(self._theta(theta), self.warps)[0][:, None]

    def rows(self, count: int) -> int:
        return 1

    def _mixing(self, inputs: pd.DataFrame) -> tuple[Array, Array, Array, Array]:
        """At `inputs`, the mean is centre + means × loadings, and v is variances × reach + rest."""
        centre, weights, _ = self._interpolation(inputs)
        centre, loadings = self._inner(centre), weights.T / self._inner.width
        if self._loadings is None:
            return centre, loadings, self._reach, self._rest_variance
        shares = _shares(weights)
        return centre, self._loadings @ loadings, self._reach @ shares, self._rest_variance @ shares

    def _response(self, inputs: pd.DataFrame, mean_only: bool) -> Response:
        parts, (centre, loadings, reach, rest) = len(self.outputs), self._mixing(inputs)

        def respond(theta: Array, hyperparameters: Array | None, gradient: bool) -> Moments:
            batch, held = len(theta), hyperparameters is None
            factor = self.factor(hyperparameters, gradient)
            scaled, slopes = warp(self._theta(theta), self.warps)
            # Held, each part's one factor takes all θ at once. Otherwise each θ has its own.
            at = np.tile(scaled, (parts, 1, 1)) if held else np.repeat(scaled, parts, 0)[:, None]
            if mean_only:
                given = self.process.mean(factor, at, gradient)
            else:
                given = self.process.conditional(factor, at, joint=False, gradient=gradient)

            def by_theta(array: Array) -> Array:
                return (array.swapaxes(0, 1) if held else array).reshape(batch, -1)

            def by_part(array: Array, like: Array) -> Array:
                array = array.reshape(batch, parts, -1)
                return (array.swapaxes(0, 1) if held else array).reshape(like.shape)

            def pullback(by_mean: Array, by_size: Array | None) -> tuple[Array, Array | None]:
                by_variances = np.zeros((batch, parts)) if by_size is None else by_size @ reach.T
                by_points, by_own = given.pullback(
                    by_part(by_mean @ loadings.T, given.mean),
                    by_part(by_variances, given.covariance),
                )
                total = by_theta(by_points).reshape(batch, parts, -1).sum(1)
                total *= slopes / self._theta.width
                return total, None if by_own is None else by_own.reshape(batch, -1)

            size = np.maximum(by_theta(given.covariance), 0) @ reach + rest
            mean, evidence = centre + by_theta(given.mean) @ loadings, factor.log_evidence
            return Moments(mean, None if mean_only else size, pullback, 0.0 if held else evidence)

        return respond

    def _error_at(self, inputs: pd.DataFrame) -> ErrorCurves:
        _, weights, unexplained = self._interpolation(inputs)
        shares, weights = _shares(weights), weights.T / self._inner.width
        curves, typical, unseen = self._error
        floor = (weights.T * (unseen + self._gap_variance)) @ weights
        curves = curves * np.sqrt(typical) @ weights / np.sqrt(typical @ shares)
        return ErrorCurves(curves, floor + unexplained / self._inner.width**2)

    def cost(self, count: int, inferred: bool) -> float:
        parts, columns, size = self.outputs.shape
        flops = parts * (size**2 + 2 * columns * (size + count))
        entries = parts * size + count**2 / 3 * (1 + self.recipe.form.logged)
        return linalg.seconds(flops, entries) + self._factor_cost(inferred)

    def _left_out(self) -> tuple[Array, Array, np.ndarray]:
        errors, sizes = self._errors(*leave_one_out(self.held))
        # Each point's own multiple of v, which is 1 as far as noise hides it.
        weights = (sizes / (sizes + self._row_noise[:, None])) ** 2
        excess = np.sum(weights * (errors**2 - self._cell_noise) / sizes, 0) / weights.sum(0)
        own = np.maximum(excess, 1 - np.sqrt(weights.mean(0)))
        variances = sizes * own + self._cell_noise + self._gap_variance
        known, width = np.isfinite(self._campaign.output), self._points.width
        return (width * errors)[known], (width * np.sqrt(variances))[known], np.nonzero(known)[1]

    def _errors(
        self, errors: Array, variances: Array, rows: np.ndarray | slice = slice(None)
    ) -> tuple[Array, Array]:
        """From the processes' left-out errors [parts, columns, rows] and variances [parts, rows],
        the points' errors and v, both [rows, points]."""
        if self.process.noise is not None:
            variances = np.maximum(variances - self.process.noise[:, rows], 1e-9 * variances)
        errors = errors.reshape(-1, errors.shape[2]).T
        if self._loadings is not None:
            errors = errors @ self._loadings + self._rest[rows]
        sizes = np.maximum(variances.T @ self._reach + self._rest_variance, 1e-30)
        return errors, np.broadcast_to(sizes, errors.shape)

    @cached_property
    def _rest_variance(self) -> Array:
        """What the components leave out at each point, less the noise in it."""
        if self.kind != "components":
            return np.zeros(self._reach.shape[1])
        noise = self._row_noise[:, None] * (1 - len(self.outputs) / self._rest.shape[1])
        weights = (self._row_noise + _FAINT_NOISE**2) ** -2
        return np.maximum(np.average(self._rest**2 - noise, 0, weights), 0.0)

    @cached_property
    def _error(self) -> tuple[Array, Array, Array]:
        """At the campaign's points: the error's curves, a typical v, and the variance left over."""
        errors, sizes = self._errors(*leave_one_out(self.held))
        signal = np.mean(sizes / (sizes + self._row_noise[:, None]), 1)
        # Noisy design points say little of the emulator's error.
        order = np.random.default_rng(0).permutation(len(sizes))
        measured = order[np.argsort(-signal[order], kind="stable")[:_MOST_MEASURED]]
        weights = signal / np.sqrt(np.mean(signal[measured] ** 2))

        def standardised(errors: Array, sizes: Array, rows: np.ndarray) -> Array:
            return errors * weights[rows, None] / np.sqrt(sizes + self._row_noise[rows, None])

        def splits() -> Iterator[tuple[Array, Array]]:
            """Errors of the kept design points as they would be without the others, and theirs."""
            inverse, pulls = linalg.symmetric(precision(self.held)), self.held.weights
            assert pulls is not None
            for fold in folds_of(len(measured)):
                held, kept = measured[fold], np.delete(measured, fold)
                covariance = np.linalg.inv(inverse[:, held[:, None], held]).astype(float)
                missed, links = pulls[..., held] @ covariance, inverse[:, held[:, None], kept]
                left = linalg.diagonal(inverse)[:, kept] - (links * (covariance @ links)).sum(1)
                variances = 1 / np.maximum(left, 1e-12 * linalg.diagonal(inverse)[:, kept])
                others = (pulls[..., kept] - missed @ links) * variances[:, None]
                yield (
                    standardised(*self._errors(others, variances, kept), kept),
                    standardised(*self._errors(missed, linalg.diagonal(covariance), held), held),
                )

        seen = standardised(errors[measured], sizes[measured], measured)
        found = spectrum(seen, splits(), float(np.mean((weights**2 * signal)[measured])))
        typical = np.average(sizes[measured], 0, weights[measured] ** 2)
        unseen = found.unseen * typical * np.mean(seen**2, 0)
        return self._optimism * found.mixing @ seen, typical, self._optimism**2 * unseen

    @cached_property
    def _interpolation(self) -> Interpolation:
        known = self._campaign.points, self._points, self._table
        return Interpolation(*known, self.recipe, self._one_spread)

    @cached_property
    def _one_spread(self) -> bool:
        return curves_meet(self._points.width * self._table.std(0))

    def saved(self) -> dict[str, np.ndarray]:
        return super().saved() | {"one_spread": np.array(self._one_spread)}

    def restore(self, saved: State) -> None:
        super().restore(saved)
        self._one_spread = bool(saved.get("one_spread", False))  # a saved run predicts as it did


def _shares(weights: Array) -> Array:
    """[points, inputs]: how much each of the campaign's points counts at each input."""
    return weights.T**2 / np.maximum(np.sum(weights**2, 1), 1e-300) + 1e-300
