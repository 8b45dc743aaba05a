"""Laplace's distribution as noise: a normal whose variance is exponential."""

import numpy as np
from scipy import stats

from kohlab.model.noise_models import NoiseModel
from kohlab.priors import families


class Laplace(NoiseModel):
    def __init__(self, noise_width):
        self.width, self.variance = noise_width, 2 * noise_width**2
        self.cdf, self.quantile = stats.laplace(0, self.width).cdf, stats.laplace(0, self.width).ppf

    def precision(self, u):
        variance, slope = families.gamma(1, 1 / self.variance)(-u)
        return 1 / variance, slope / variance**2

    def log_density(self, squares):
        return -np.sqrt(squares) / self.width - np.log(2 * self.width)

    def weights(self, squares):
        return 1 / (self.width * np.sqrt(squares))
