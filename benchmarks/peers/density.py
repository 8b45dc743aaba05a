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
Kernel = tuple[str, str]  # its name, and its mean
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
    reach: np.ndarray  # [parts, n or 1] from their variances to those of the points
    rest: np.ndarray  # [n or 1] the variance that no process carries
    error: tuple[np.ndarray, np.ndarray]  # [n, n] the shape of the error, and its floor
    anchor: tuple[np.ndarray, np.ndarray]  # the same, held near the fit


class Held(NamedTuple):
    """A fitted emulator, factorised once."""

    lengths: Tensor  # [parts, dimensions]
    variance: Tensor  # [parts]
    nugget: Tensor  # [parts]
    whitening: Tensor  # [parts, s, s] L⁻¹
    weights: Tensor  # [parts, columns, s] K⁻¹z


@dataclass(frozen=True)
class Emulation:
    kernel: Kernel
    points: np.ndarray  # [s, dimensions] scaled
    outputs: np.ndarray  # [parts, columns, s] standardised
    centre: np.ndarray  # of θ
    width: np.ndarray
    mixing: Mixing | None  # None for one process over inputs and θ
    kohlab_scores: np.ndarray  # [parts, dimensions + 2] as kohlab fitted them
    # The peers are given kohlab's choice of form for nothing.
    warps: np.ndarray  # of θ
    logarithm: tuple[float, float, float, float] | None  # its centre and spread; the output's
    optimism: float


@dataclass(frozen=True)
class Term:
    """One observable, in scaled units."""

    parameters: np.ndarray  # indices into θ
    scores: slice  # σ, then δ's length scales and sd, then τ or the inferred emulator's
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
    def in_numpy(cls, model: Model) -> Density:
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

    def emulator_density(self, kernel: Kernel, scores: Tensor, points: Tensor, z: Tensor) -> Tensor:
        """The posterior of one process's hyperparameters, given outputs z [columns, s] alone."""
        covariance = self._emulator_covariance(
            kernel, points, *self._emulator_values(kernel, scores)
        )
        return self._gaussian(z.T, covariance, *z.shape) - 0.5 * (scores**2).sum()

    def hold(self, emulation: Emulation, scores: np.ndarray) -> Held:
        from scipy.linalg.lapack import dtrtri

        parts = []
        for row, z in zip(scores, emulation.outputs, strict=True):
            values = self._emulator_values(emulation.kernel, row)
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
        if emulation.warps.any():
            # The priors of these rows end where the design does, so θ never nears a warp's pole.
            warps = emulation.warps + 1e-9
            theta = xp.log1p(np.expm1(warps) * (theta + 0.5)) / warps - 0.5
        if held is not None:
            return self._given(term, emulation, held, theta, scores[used], own)

        points = xp.concatenate([term.inputs, np.ones((count, 1)) * theta], axis=1)
        size = len(emulation.points)
        points, values = xp.concatenate([points, emulation.points]), scores[used:]
        joint = self._emulator_covariance(
            emulation.kernel, points, *self._emulator_values(emulation.kernel, values)
        )
        own = xp.concatenate([own, xp.zeros((count, size))], axis=1)
        joint += xp.concatenate([own, xp.zeros((size, count + size))])
        return self._gaussian(np.r_[term.output, emulation.outputs[0, 0]], joint, 1, count + size)

    def _given(
        self,
        term: Term,
        emulation: Emulation,
        held: Held,
        theta: Tensor,
        score: Tensor,
        own: Tensor,
    ) -> Tensor:
        """The modular scheme. `score` is that of τ, and `own` the covariance of δ and the noise."""
        xp, count, mixing = self.backend.xp, len(term.output), emulation.mixing
        square = self._normal_cdf(-score) ** -0.5
        if mixing:
            mean, variances = self._campaign(emulation, mixing, held, theta)
            sds = xp.sqrt(square * variances)
            covariance = sds[:, None] * sds[None, :] * mixing.error[0] + mixing.error[1]
        else:
            points = xp.concatenate([term.inputs, np.ones((count, 1)) * theta], axis=1)
            mean, covariance = self._scattered(emulation, held, points, count)
            covariance *= square * emulation.optimism**2
        if emulation.logarithm:
            inner_centre, inner_spread, centre, spread = emulation.logarithm
            output = xp.exp(inner_centre + inner_spread * mean)
            mean, slopes = (output - centre) / spread, output * inner_spread / spread
            covariance *= slopes[:, None] * slopes[None, :]
        lower = self.backend.cholesky(covariance + own)
        total = self._whitened_density(term.output - mean, lower, 1, count)
        if mixing:
            anchored = self.backend.cholesky(square * mixing.anchor[0] + mixing.anchor[1] + own)
            total += 0.6 * xp.log(xp.diagonal(lower) / xp.diagonal(anchored)).sum()
        return total

    def _scattered(
        self, emulation: Emulation, held: Held, points: Tensor, count: int
    ) -> tuple[Tensor, Tensor]:
        kernel, values = emulation.kernel, (held.lengths[0], held.variance[0])
        cross = self._between(kernel, emulation.points, points, *values)
        projected = held.whitening[0] @ cross
        prior = self._between(kernel, points, points, *values) + held.nugget[0] * np.eye(count)
        return held.weights[0, 0] @ cross, prior - projected.T @ projected

    def _campaign(
        self, emulation: Emulation, mixing: Mixing, held: Held, theta: Tensor
    ) -> tuple[Tensor, Tensor]:
        (name, mean), points = emulation.kernel, emulation.points
        squared = held.lengths**-2 @ ((points - theta) ** 2).T
        cross = held.variance[:, None] * self._profile(name, squared) + _trend(mean, points @ theta)
        means = (held.weights * cross[:, None, :]).sum(-1).reshape((-1,))
        projected = held.whitening @ cross[:, :, None]
        variances = held.variance + held.nugget + _trend(mean, (theta**2).sum())
        variances -= (projected**2).sum((1, 2))
        return mixing.centre + means @ mixing.loadings, variances @ mixing.reach + mixing.rest

    def _emulator_values(self, kernel: Kernel, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Length scales, the variance and the nugget's variance, under the default priors."""
        exp = self.backend.xp.exp
        variance = exp(2 * scores[-2])
        floor = 1e-8 * variance + 1e-11 * (kernel[1] != "zero")
        return exp(scores[:-2]), variance, (1e-3 * exp(2 * scores[-1])) ** 2 + floor

    def _emulator_covariance(
        self, kernel: Kernel, points: Tensor, lengths: Tensor, variance: Tensor, nugget: Tensor
    ) -> Tensor:
        identity = self.backend.xp.eye(points.shape[0])
        return self._between(kernel, points, points, lengths, variance) + nugget * identity

    def _between(
        self, kernel: Kernel, a: Tensor, b: Tensor, lengths: Tensor, variance: Tensor
    ) -> Tensor:
        covariance = variance * self._correlation(kernel[0], a / lengths, b / lengths)
        return covariance if kernel[1] == "zero" else covariance + _trend(kernel[1], a @ b.T)

    def _correlation(self, name: str, a: Tensor, b: Tensor) -> Tensor:
        return self._profile(name, (a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T)

    def _profile(self, name: str, squared: Tensor) -> Tensor:
        xp = self.backend.xp
        if name == "squared_exponential":
            return xp.exp(-squared / 2)
        order = {"matern32": 3, "matern52": 5}[name]
        z = xp.sqrt(order * xp.maximum(squared, 1e-18))
        return (1 + z if order == 3 else 1 + z + z**2 / 3) * xp.exp(-z)

    def _gaussian(self, residuals: Tensor, covariance: Tensor, columns: int, size: int) -> Tensor:
        return self._whitened_density(residuals, self.backend.cholesky(covariance), columns, size)

    def _whitened_density(
        self, residuals: Tensor, lower: Tensor, columns: int, size: int
    ) -> Tensor:
        xp = self.backend.xp
        whitened = self.backend.solve_triangular(lower, residuals, lower=True)
        normaliser = xp.log(xp.diagonal(lower)).sum() + 0.5 * size * np.log(2 * np.pi)
        return -0.5 * (whitened**2).sum() - columns * normaliser

    def _half_normal(self, score: Tensor) -> Tensor:
        return 0.5 * np.sqrt(2) * self.backend.erfinv(self._normal_cdf(score))

    def _normal_cdf(self, scores: Tensor) -> Tensor:
        return 0.5 * self.backend.erfc(-scores / np.sqrt(2))


def _trend(mean: str, products: Tensor) -> Tensor:
    """The covariance that a mean with N(0, 2²) coefficients adds."""
    return {"zero": 0.0, "linear": 4 * (1 + products)}[mean]
