"""Densities from draws, against the distributions that the draws came from."""

import numpy as np
import pytest
from scipy import signal, stats

from kohlab.analysis.density import density_of


def bumps(heights):
    return len(signal.find_peaks(np.r_[0, heights, 0], prominence=0.02 * heights.max())[0])


@pytest.mark.parametrize("truth", [stats.norm(), stats.gamma(3), stats.truncnorm(-1, 2)])
def test_a_few_hundred_draws_of_a_chain_show_one_peak(truth):
    rng = np.random.default_rng(0)
    scores = signal.lfilter([0.6], [1, -0.8], rng.standard_normal((40, 400)))
    chains = np.repeat(truth.ppf(stats.norm.cdf(scores)), 2, axis=1)  # half the moves are refused
    assert sum(bumps(density_of(chain, truth.support())[1]) > 1 for chain in chains) <= 1


@pytest.mark.parametrize(
    "truth", [stats.norm(1e6, 1e-3), stats.expon(7, 0.5), stats.lognorm(0.7), stats.t(2)]
)
def test_the_density_is_true_up_to_a_bound_and_into_a_tail(truth):
    x, y = density_of(truth.rvs(4000, random_state=0), truth.support())
    assert y == pytest.approx(truth.pdf(x), abs=0.1 * truth.pdf(x).max())


def test_an_edge_that_no_prior_declares_raises_no_ripples():
    _, y = density_of(np.random.default_rng(0).uniform(size=4000))
    assert y == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize(("gap", "count"), [(4, 1000), (300, 300)])
def test_real_peaks_stay(gap, count):
    rng = np.random.default_rng(0)
    x, y = density_of(rng.standard_normal(count) + gap * (rng.random(count) < 0.3))
    assert bumps(y) == 2
    assert np.interp([0, gap], x, y) == pytest.approx(stats.norm.pdf(0) * np.r_[0.7, 0.3], rel=0.25)
