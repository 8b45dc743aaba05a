"""An emulator of the outputs' logarithm, seen on the scale that the data are fitted on.

The mean is exponentiated, and the covariance carried along to first order.
"""

from dataclasses import dataclass, replace

import numpy as np

from kohlab.arrays import Array
from kohlab.data.types import Simulations
from kohlab.model import linalg
from kohlab.model.response import Bordered, Moments
from kohlab.model.scaling import Scale

__all__ = ["Logarithm", "has_logarithm"]


def has_logarithm(simulations: Simulations) -> bool:
    """Whether the outputs are all of one sign."""
    return bool((simulations.output > 0).all() or (simulations.output < 0).all())


@dataclass(frozen=True)
class Logarithm:
    inner: Scale  # of ln(sign × output)
    outer: Scale  # of the output
    sign: float

    def __call__(self, mean: Array) -> tuple[Array, Array]:
        """From the inner scale to the outer, and the slopes."""
        output = self.sign * np.exp(self.inner.restore(mean))
        return self.outer(output), output * (self.inner.width / self.outer.width)

    def moments(self, inner: Moments) -> Moments:
        mean, slopes = self(inner.mean)
        if (covariance := inner.covariance) is None:
            return replace(
                inner, mean=mean, pullback=lambda by_mean, _: inner.pullback(by_mean * slopes, None)
            )
        products = slopes[:, :, None] * slopes[:, None]

        def pullback(by_mean: Array, by_covariance: Array | None) -> tuple[Array, Array | None]:
            assert by_covariance is not None
            by_inner = by_covariance * products
            # Each slope is proportional to exp(width × its own inner mean).
            by_log_slopes = 2 * linalg.symmetric(by_inner * covariance).sum(2)
            return inner.pullback(by_mean * slopes + self.inner.width * by_log_slopes, by_inner)

        return replace(inner, mean=mean, covariance=covariance * products, pullback=pullback)

    def bordered(self, inner: Bordered) -> Bordered:
        mean, slopes = self(inner.mean)
        few = slopes[:, None, : inner.border.shape[2]]
        return Bordered(mean, inner.variances * slopes**2, inner.border * slopes[..., None] * few)
