"""Cauchy's distribution as a prior."""

import numpy as np
from scipy import stats


def cauchy(centre, width):
    prior = stats.cauchy(centre, width)

    def from_normal(u):
        value = np.where(u < 0, prior.ppf(stats.norm.cdf(u)), prior.isf(stats.norm.sf(u)))
        return value, stats.norm.pdf(u) / prior.pdf(value)

    return from_normal
