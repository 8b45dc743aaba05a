"""A small simulation-based calibration, on problems that the full benchmark never uses."""

import numpy as np
import pandas as pd
import pytest
from benchmarks.calibration import METHODS, PROBLEMS, SCHEMES, measure
from scipy import stats

COUNT = 25  # for each scheme


def calibrated(ranks):
    """The truths' ranks are uniform, so the squares of their normal scores sum to a χ²."""
    low, high = stats.chi2(ranks.shape[-1]).interval(0.99)
    squares = (stats.norm.ppf(ranks) ** 2).sum(-1)
    return (low < squares) & (squares < high)


@pytest.mark.parametrize(("coverage", "least", "most"), [(0.9, 0.98, 1), (0.7, 0, 0.03)])
def test_the_check_has_power(coverage, least, most):
    pulls = np.random.default_rng(0).standard_normal((4000, COUNT * len(SCHEMES)))
    pulls *= stats.norm.ppf(0.95) / stats.norm.ppf(0.5 + coverage / 2)
    assert least <= calibrated(stats.norm.cdf(pulls)).mean() <= most


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_ninety_per_cent_intervals_cover(method):
    numbers = range(PROBLEMS, PROBLEMS + COUNT)
    results = pd.DataFrame(measure(scheme, method, n) for scheme in SCHEMES for n in numbers)
    assert results["converged"].mean() >= 0.9 and calibrated(results["theta_rank"].to_numpy())
    assert results["theta"].mean() >= 0.8
    assert results["theta_sd"].mean() < 0.27  # the prior's is 0.29
    # Five points of each problem, which err together.
    assert 0.8 <= results["process"].mean() < 1 and 0.8 <= results["measurement"].mean() <= 0.98
