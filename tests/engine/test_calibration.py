"""A small simulation-based calibration, on problems that the full benchmark never uses."""

import pandas as pd
import pytest
from benchmarks.calibration import METHODS, PROBLEMS, SCHEMES, measure
from scipy import stats

COUNT = 10


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_ninety_per_cent_intervals_cover(method):
    numbers = range(PROBLEMS, PROBLEMS + COUNT)
    results = pd.DataFrame(measure(scheme, method, n) for scheme in SCHEMES for n in numbers)
    assert results["converged"].mean() >= 0.9
    assert results["theta"].sum() >= stats.binom(len(results), 0.9).ppf(0.005)
    assert results["theta_sd"].mean() < 0.27  # the prior's is 0.29
    # Five points of each problem, which err together.
    assert 0.75 <= results["process"].mean() < 1 and 0.78 <= results["measurement"].mean() <= 0.98
