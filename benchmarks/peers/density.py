"""The peers' log density, written once for JAX and PyTensor, and left to their autodiff.

It takes kohlab's own coordinates, the unknowns' normal scores. Densities, gradients and ELBOs can
then be compared number for number, and a normal variational family is the same family for both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

__all__ = [
    "DECAY",
    "FORMULAS",
    "Backend",
    "Density",
    "Emulation",
    "Held",
    "Mixing",
    "Model",
    "Term",
    "jax_backend",
]

Tensor = Any
DECAY = "amplitude * exp(-rate * time)"
FORMULAS = {DECAY: lambda xp, time, theta: theta[0] * xp.exp(-theta[1] * time)}


class Backend(NamedTuple):
    xp: Any
    cholesky: Callable[..., Tensor]
    solve_triangular: Callable[..., Tensor]
    erfc: Callable[..., Tensor]
    erfinv: Callable[..., Tensor]


class Mixing(NamedTuple):
    """How a campaign's processes make up the output at the n observed points."""

    centre: np.ndarray  # [n]
    loadings: np.ndarray  # [parts × columns, n]
    floor: np.ndarray  # [n, n]
    errors: np.ndarray  # [parts × columns, the same] moments of their standardised errors


class Held(NamedTuple):
    """A fitted emulator, factorised once."""

    lengths: Tensor  # [parts, dimensions]
    variance: Tensor  # [parts]
    nugget: Tensor  # [parts]
    whitening: Tensor  # [parts, s, s] L⁻¹
    weights: Tensor  # [parts, columns, s] K⁻¹z


@dataclass(frozen=True)
class Emulation:
    kernel: str
    points: np.ndarray  # [s, dimensions] scaled
    outputs: np.ndarray  # [parts, columns, s] standardised
    centre: np.ndarray  # of θ
    width: np.ndarray
    mixing: Mixing | None  # None for one process over inputs and θ
    kohlab_scores: np.ndarray  # [parts, dimensions + 2] as kohlab fitted them
    bends: np.ndarray | None  # of a campaign's axes, which the peers are given for nothing


@dataclass(frozen=True)
class Term:
    """One observable, in scaled units."""

    parameters: np.ndarray  # indices into θ
    scores: slice  # σ, then δ's length scales and sd, then any inferred emulator's
    inputs: np.ndarray
    output: np.ndarray
    variances: np.ndarray
    extra_noise: bool
    # δ's kernel, its points, and 1 for each pair of them that is in the same named group.
    discrepancy: tuple[str, np.ndarray, np.ndarray] | None
    emulation: Emulation | None
    formula: tuple[str, float, float] | None  # with the output's centre and spread


@dataclass(frozen=True)
class Model:
    names: list[str]
    low: np.ndarray
    high: np.ndarray
    normal: tuple[np.ndarray, np.ndarray] | None  # means and sds; None for uniform priors
    integrated: bool
    dimension: int
    terms: list[Term]


def jax_backend() -> Backend:
    import jax
    import jax.scipy as jsp

    jax.config.update("jax_enable_x64", True)
    # Work then runs on the calling thread, so chains on several threads run side by side.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return Backend(
        jax.numpy,
        lambda matrix: jax.lax.linalg.cholesky(matrix, symmetrize_input=False),
        jsp.linalg.solve_triangular,
        jsp.special.erfc,
        jsp.special.erfinv,
    )


@dataclass(frozen=True)
class Density:
    model: Model
    backend: Backend

    @classmethod
    def in_numpy(cls, model: Model) -> "Density":
        from scipy.linalg import solve_triangular

        return cls(
            model, Backend(np, np.linalg.cholesky, solve_triangular, special.erfc, special.erfinv)
        )

    def __call__(self, scores: Tensor, held: Sequence[Held | None]) -> Tensor:
        theta = self.theta(scores[: len(self.model.names)])
        total = -0.5 * ((scores**2).sum() + self.model.dimension * np.log(2 * np.pi))
        for term, emulator in zip(self.model.terms, held, strict=True):
            total += self._likelihood(term, theta[term.parameters], scores[term.scores], emulator)
        return total

    def theta(self, scores: Tensor) -> Tensor:
        model, share = self.model, self._normal_cdf(scores)
        if model.normal is None:
            return model.low + (model.high - model.low) * share
        mean, sd = model.normal
        first, last = special.erf((np.array([model.low, model.high]) - mean) / (np.sqrt(2) * sd))
        return mean + np.sqrt(2) * sd * self.backend.erfinv(first + (last - first) * share)

    def emulator_density(self, kernel: str, scores: Tensor, points: Tensor, z: Tensor) -> Tensor:
        """The posterior of one process's hyperparameters, given outputs z [columns, s] alone."""
        covariance = self._emulator_covariance(kernel, points, *self._emulator_values(scores))
        return self._gaussian(z.T, covariance, *z.shape) - 0.5 * (scores**2).sum()

    def hold(self, emulation: Emulation, scores: np.ndarray) -> Held:
        from scipy.linalg.lapack import dtrtri

        parts = []
        for row, z in zip(scores, emulation.outputs, strict=True):
            values = self._emulator_values(row)
            covariance = self._emulator_covariance(emulation.kernel, emulation.points, *values)
            whitening = dtrtri(self.backend.cholesky(covariance), lower=True)[0]
            parts.append((*values, whitening, z @ whitening.T @ whitening))
        return Held(*map(np.array, zip(*parts, strict=True)))

    def _likelihood(self, term: Term, theta: Tensor, scores: Tensor, held: Held | None) -> Tensor:
        xp, count, used = self.backend.xp, len(term.output), int(term.extra_noise)
        variances = term.variances + (self._half_normal(scores[0]) ** 2 if used else 0.0)
        if term.formula:
            text, centre, spread = term.formula
            mean = (FORMULAS[text](xp, term.inputs[:, 0], theta) - centre) / spread
            squares = (term.output - mean) ** 2 / variances
            return -0.5 * (squares + xp.log(2 * np.pi * variances)).sum()

        own = np.eye(count) * variances
        if term.discrepancy:
            kernel, points, together = term.discrepancy
            last = used + points.shape[1]
            scaled = points / xp.exp(scores[used:last])
            correlation = self._correlation(kernel, scaled, scaled) * together
            own += self._half_normal(scores[last]) ** 2 * (correlation + 1e-10 * np.eye(count))
            used = last + 1

        emulation = term.emulation
        assert emulation is not None
        theta = (theta - emulation.centre) / emulation.width
        if emulation.mixing:
            assert held is not None and emulation.bends is not None
            # The priors of these rows end where the design does, so θ is never beyond the warp.
            theta = xp.log1p(np.expm1(emulation.bends) * (theta + 0.5)) / emulation.bends - 0.5
            mean, covariance = self._campaign(emulation, emulation.mixing, held, theta)
            return self._gaussian(term.output - mean, covariance + own, 1, count)
        points = xp.concatenate([term.inputs, np.ones((count, 1)) * theta], axis=1)
        if held is not None:
            mean, covariance = self._scattered(emulation, held, points, count)
            return self._gaussian(term.output - mean, covariance + own, 1, count)

        size = len(emulation.points)
        points, values = xp.concatenate([points, emulation.points]), scores[used:]
        joint = self._emulator_covariance(emulation.kernel, points, *self._emulator_values(values))
        own = xp.concatenate([own, xp.zeros((count, size))], axis=1)
        joint += xp.concatenate([own, xp.zeros((size, count + size))])
        return self._gaussian(np.r_[term.output, emulation.outputs[0, 0]], joint, 1, count + size)

    def _scattered(
        self, emulation: Emulation, held: Held, points: Tensor, count: int
    ) -> tuple[Tensor, Tensor]:
        kernel, here = emulation.kernel, points / held.lengths[0]
        cross = held.variance[0] * self._correlation(
            kernel, emulation.points / held.lengths[0], here
        )
        projected = held.whitening[0] @ cross
        prior = held.variance[0] * self._correlation(kernel, here, here)
        prior += held.nugget[0] * np.eye(count)
        return held.weights[0, 0] @ cross, prior - projected.T @ projected

    def _campaign(
        self, emulation: Emulation, mixing: Mixing, held: Held, theta: Tensor
    ) -> tuple[Tensor, Tensor]:
        squared = held.lengths**-2 @ ((emulation.points - theta) ** 2).T
        cross = held.variance[:, None] * self._matern(emulation.kernel, squared)
        means = (held.weights * cross[:, None, :]).sum(-1).reshape((-1,))
        projected = held.whitening @ cross[:, :, None]
        variances = held.variance + held.nugget - (projected**2).sum((1, 2))
        widened = self.backend.xp.sqrt(variances)[:, None] * mixing.loadings
        covariance = mixing.floor + widened.T @ (mixing.errors @ widened)
        return mixing.centre + means @ mixing.loadings, covariance

    def _emulator_values(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Length scales, the variance and the nugget's variance, under the default priors."""
        exp = self.backend.xp.exp
        variance = exp(2 * scores[-2])
        return exp(scores[:-2]), variance, (1e-3 * exp(2 * scores[-1])) ** 2 + 1e-8 * variance

    def _emulator_covariance(
        self, kernel: str, points: Tensor, lengths: Tensor, variance: Tensor, nugget: Tensor
    ) -> Tensor:
        scaled, identity = points / lengths, self.backend.xp.eye(points.shape[0])
        return variance * self._correlation(kernel, scaled, scaled) + nugget * identity

    def _correlation(self, kernel: str, a: Tensor, b: Tensor) -> Tensor:
        return self._matern(kernel, (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T)

    def _matern(self, kernel: str, squared: Tensor) -> Tensor:
        xp, order = self.backend.xp, {"matern32": 3, "matern52": 5}[kernel]
        z = xp.sqrt(order * xp.maximum(squared, 1e-18))
        return (1 + z if order == 3 else 1 + z + z**2 / 3) * xp.exp(-z)

    def _gaussian(self, residuals: Tensor, covariance: Tensor, columns: int, size: int) -> Tensor:
        xp, lower = self.backend.xp, self.backend.cholesky(covariance)
        whitened = self.backend.solve_triangular(lower, residuals, lower=True)
        normaliser = xp.log(xp.diagonal(lower)).sum() + 0.5 * size * np.log(2 * np.pi)
        return -0.5 * (whitened**2).sum() - columns * normaliser

    def _half_normal(self, score: Tensor) -> Tensor:
        return 0.5 * np.sqrt(2) * self.backend.erfinv(self._normal_cdf(score))

    def _normal_cdf(self, scores: Tensor) -> Tensor:
        return 0.5 * self.backend.erfc(-scores / np.sqrt(2))
