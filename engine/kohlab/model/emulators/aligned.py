"""Gaussian processes over θ alone, for campaigns that ran every design point at the same points."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.types import Campaign
from kohlab.model import linalg
from kohlab.model.emulators.base import Emulator, Recipe, Validation
from kohlab.model.emulators.gaps import fill_gaps
from kohlab.model.emulators.interpolation import Interpolation
from kohlab.model.emulators.warping import fit_bends, warp
from kohlab.model.process import Conditional, Factor, Process
from kohlab.model.response import Bordered, Moments, Response
from kohlab.model.scaling import Scale
from kohlab.model.training import leave_one_out

__all__ = ["MOST_COMPONENTS", "AlignedEmulator"]

MOST_COMPONENTS = 16
_VARIANCE_LEFT = 1e-5


class AlignedEmulator(Emulator):
    """Each point is standardised by itself, and then emulated in one of three ways.

    - shared: one kernel for all points, and so one factor.
    - components: one process for each principal component. The rest is kept as error.
    - per_point: one process for each point.

    How the errors of the processes go together, and their true size, are measured by leaving
    design points out. Each parameter's axis is first warped to suit the outputs.
    """

    def __init__(self, kind: str, campaign: Campaign, recipe: Recipe) -> None:
        self.kind, self._campaign, self._recipe = kind, campaign, recipe
        self.scale = Scale.of_spread(campaign.output.ravel())
        self._theta = Scale.of_range(campaign.design)
        self._points = Scale.of_spread(campaign.output, fallback=1e-9 * float(self.scale.width))
        widths = dict(zip(recipe.parameters, self._theta.width, strict=True))
        self._part_unknowns = lambda label="": recipe.unknowns(widths, 1.0, label)

    def train(self, tick: Callable[[], None]) -> None:
        table, _ = self._bend(np.zeros(len(self._theta.width)), tick)
        self._decompose(fit_bends(self.process, table, self._part_unknowns(), tick), tick)
        super().train(tick)

    def restore(self, saved: Mapping[str, Array]) -> None:
        if not hasattr(self, "outputs"):
            self._decompose(saved["bends"], lambda: None, len(saved["hyperparameters"]))
        super().restore(saved)

    def saved(self) -> dict[str, np.ndarray]:
        return super().saved() | {"bends": self.bends}

    def _bend(self, bends: Array, tick: Callable[[], None]) -> tuple[Array, Array]:
        """Set the process, and return the standardised outputs with their gaps filled."""
        self.bends = bends
        points = warp(self._theta(self._campaign.design), bends)[0]
        self.process = Process(self._recipe.kernel, points, np.arange(len(bends)))
        table = self._points(self._campaign.output)
        return fill_gaps(self.process, table, self._part_unknowns(), tick)

    def _decompose(self, bends: Array, tick: Callable[[], None], parts: int | None = None) -> None:
        """Set the outputs of the processes, and the loadings that turn them back into points."""
        table, gaps = self._bend(bends, tick)
        size, points = table.shape
        self._table, self._loadings, self._rest = table, np.eye(points), np.zeros((0, points))
        self._gap_variance, latent = gaps, table.T
        if self.kind == "components":
            left, singular, right = np.linalg.svd(table, full_matrices=False)
            beyond = np.cumsum(singular[::-1] ** 2)[::-1]
            needed = int(np.sum(beyond > _VARIANCE_LEFT * beyond[0]))
            kept = parts or max(1, min(needed, MOST_COMPONENTS, size // 3))
            loadings = singular[:, None] * right / np.sqrt(size)
            latent = left.T[:kept] * np.sqrt(size)
            # Components were chosen to fit these design points, so a new one leaves more over.
            self._loadings, self._rest = loadings[:kept], loadings[kept:] * size / (size - kept)
        self.outputs = np.ascontiguousarray(
            latent[None] if self.kind == "shared" else latent[:, None]
        )
        labels = [""] if self.kind == "shared" else [f".{i + 1}" for i in range(len(latent))]
        self.unknowns = [u for label in labels for u in self._part_unknowns(label)]

    def coordinates(self, inputs: pd.DataFrame, theta: Array) -> Array:
        return warp(self._theta(theta), self.bends)[0][:, None]

    def rows(self, count: int) -> int:
        return 1

    def at(self, inputs: pd.DataFrame, *, mean_only: bool = False) -> Response:
        centre, loadings, floor = self._mixing(inputs)
        parts, errors = len(self.outputs), self._error_moments
        # With one part, its variance only scales a matrix that never changes.
        fixed = loadings.T @ errors @ loadings if parts == 1 else None

        def covariance_of(variances: Array) -> Array:
            if fixed is None:
                widened = np.sqrt(variances)[..., None] * loadings
                covariance = widened.mT @ (errors @ widened)
            else:
                covariance = variances[..., None] * fixed
            covariance += floor
            return covariance

        def respond(theta: Array, hyperparameters: Array | None, gradient: bool) -> Moments:
            batch, held = len(theta), hyperparameters is None
            factor = self.factor(hyperparameters, gradient)
            given, slopes = self._latent(theta, factor, held, mean_only, gradient)
            by_theta = partial(_by_theta, batch=batch, held=held)

            def by_part(array: Array, like: Array) -> Array:
                array = array.reshape(batch, parts, -1)
                return (array.swapaxes(0, 1) if held else array).reshape(like.shape)

            variances = np.maximum(by_theta(given.covariance), 1e-30)
            covariance = None if mean_only else covariance_of(variances)

            def pullback(by_mean: Array, by_covariance: Array | None) -> tuple[Array, Array | None]:
                if by_covariance is None:
                    by_variances = np.zeros_like(variances)
                elif fixed is None:
                    sds = np.sqrt(variances)
                    by_latent = loadings @ linalg.symmetric(by_covariance) @ loadings.T
                    by_variances = np.matvec(by_latent * errors, sds) / sds
                else:
                    by_variances = np.tensordot(linalg.symmetric(by_covariance), fixed)[:, None]
                by_points, by_hyperparameters = given.pullback(
                    by_part(by_mean @ loadings.T, given.mean),
                    by_part(by_variances, given.covariance),
                )
                total = (
                    by_theta(by_points).reshape(batch, parts, -1).sum(1)
                    * slopes
                    / self._theta.width
                )
                if by_hyperparameters is None:
                    return total, None
                return total, by_hyperparameters.reshape(batch, -1)

            mean = centre + by_theta(given.mean) @ loadings
            return Moments(mean, covariance, pullback, 0.0 if held else factor.log_evidence)

        return respond

    def bordered_at(
        self, inputs: pd.DataFrame, size: int
    ) -> Callable[[Array, Array | None], Bordered]:
        centre, loadings, floor = self._mixing(inputs)

        def respond(theta: Array, hyperparameters: Array | None) -> Bordered:
            held = hyperparameters is None
            given, _ = self._latent(theta, self.factor(hyperparameters, False), held, False, False)
            means, variances = (
                _by_theta(array, len(theta), held) for array in (given.mean, given.covariance)
            )
            widened = np.sqrt(np.maximum(variances, 1e-30))[..., None] * loadings
            mixed = self._error_moments @ widened
            return Bordered(
                centre + means @ loadings,
                (widened * mixed).sum(1) + np.diag(floor),
                widened.mT @ mixed[..., :size] + floor[:, :size],
            )

        return respond

    def _mixing(self, inputs: pd.DataFrame) -> tuple[Array, Array, Array]:
        """At `inputs`: the centre, the processes' loadings, and the covariance that θ leaves."""
        centre, weights, unexplained = self._interpolation(inputs)
        centre, weights = self.scale(centre), weights.T / self.scale.width
        loadings, rest = self._loadings @ weights, self._rest @ weights
        floor = rest.T @ rest + (weights.T * self._gap_variance) @ weights
        floor += unexplained / self.scale.width**2
        return centre, loadings, floor

    def _latent(
        self, theta: Array, factor: Factor, held: bool, mean_only: bool, gradient: bool
    ) -> tuple[Conditional, Array]:
        """The processes at θ, and the slopes of the warp."""
        # Held, each part's one factor takes all θ at once. Otherwise each θ has its own.
        parts, (scaled, slopes) = len(self.outputs), warp(self._theta(theta), self.bends)
        points = np.tile(scaled, (parts, 1, 1)) if held else np.repeat(scaled, parts, 0)[:, None]
        if mean_only:
            return self.process.mean(factor, points, gradient), slopes
        return self.process.conditional(factor, points, joint=False, gradient=gradient), slopes

    def cost(self, count: int, inferred: bool) -> float:
        parts, columns, size = self.outputs.shape
        flops = parts * (size**2 + 2 * columns * (size + count) + 2 * count**2)
        return linalg.seconds(flops, parts * size + count**2 / 3) + self._factor_cost(inferred)

    @cached_property
    def validation(self) -> Validation:
        """Whole design points are left out: their other points would give them away."""
        errors, sds = self._left_out
        latent = self.outputs.reshape(errors.shape) - errors
        if self.kind == "components":
            widened = sds.T[..., None] * self._loadings
            variance = (widened * (self._error_moments @ widened)).sum(1)
        else:
            variance = sds.T**2 * np.diag(self._error_moments)
        variance += (self._rest**2).sum(0) + self._gap_variance
        known = np.isfinite(self._campaign.output)
        return Validation(
            self._campaign.output[known],
            self._points.restore(latent.T @ self._loadings)[known],
            (self._points.width * np.sqrt(variance))[known],
            np.nonzero(known)[1],
        )

    @cached_property
    def _left_out(self) -> tuple[Array, Array]:
        """Each process's errors [processes, design points], and its sds [parts, design points]."""
        errors, variances = leave_one_out(self.held)
        return errors.reshape(-1, len(self._table)), np.sqrt(variances)

    @cached_property
    def _error_moments(self) -> Array:
        """The second moments of the standardised errors, shrunk where the processes are many."""
        standardised = np.divide(*self._left_out)
        processes, size = standardised.shape
        estimate = standardised @ standardised.T / size
        own = np.diag(estimate)
        # With several kernels each was tuned to these very points, so small errors prove nothing.
        own = np.maximum(own, 1.0) if len(self.outputs) > 1 else own
        shrinkage = min(0.1 if len(self.outputs) == 1 else 1.0, processes / size)
        moments = (1 - shrinkage) * estimate
        np.fill_diagonal(moments, own)
        return moments

    @cached_property
    def _interpolation(self) -> Interpolation:
        return Interpolation(self._campaign.points, self._points, self._table, self._recipe)


def _by_theta(array: Array, batch: int, held: bool) -> Array:
    """A result of `_latent`, with one row for each θ."""
    return (array.swapaxes(0, 1) if held else array).reshape(batch, -1)
