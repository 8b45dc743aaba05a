import numpy as np
import pytest
from scipy import stats

from kohlab.model.unknowns import hyperpriors
from kohlab.priors import density_curve, normal_map
from kohlab.problem.schema import Hyperpriors, Prior

FAMILIES = [
    (Prior(prior="uniform", low=-2, high=5), stats.uniform(-2, 7)),
    (Prior(prior="log_uniform", low=1e-6, high=2), stats.loguniform(1e-6, 2)),
    (Prior(prior="normal", mean=3, sd=0.2), stats.norm(3, 0.2)),
    (
        Prior(prior="truncated_normal", mean=1, sd=2, low=0, high=4),
        stats.truncnorm(-0.5, 1.5, 1, 2),
    ),
    (Prior(prior="truncated_normal", mean=0, sd=1, low=9), stats.truncnorm(9, np.inf)),
    (Prior(prior="truncated_normal", mean=0, sd=1, high=-1), stats.truncnorm(-np.inf, -1)),
    (Prior(prior="log_normal", log_mean=1, log_sd=0.5), stats.lognorm(0.5, scale=np.e)),
    (Prior(prior="half_normal", sd=3), stats.halfnorm(scale=3)),
    (Prior(prior="gamma", shape=2.5, rate=4), stats.gamma(2.5, scale=0.25)),
    (Prior(prior="beta", alpha=2, beta=0.7, low=1, high=3), stats.beta(2, 0.7, 1, 2)),
]
SCORES = np.linspace(-4, 4, 33)


@pytest.mark.parametrize(("prior", "exact"), FAMILIES, ids=lambda p: getattr(p, "prior", ""))
def test_normal_scores_map_to_the_prior(prior, exact):
    values, slopes = normal_map(prior)(SCORES)
    np.testing.assert_allclose(values, exact.ppf(stats.norm.cdf(SCORES)), rtol=1e-8)
    np.testing.assert_allclose(slopes, stats.norm.pdf(SCORES) / exact.pdf(values), rtol=1e-6)
    values, density = density_curve(prior)
    np.testing.assert_allclose(density, exact.pdf(values), rtol=1e-6)


def test_a_half_normal_keeps_its_digits_near_zero():
    values, _ = normal_map(Prior(prior="half_normal", sd=1))(stats.norm.ppf([1e-14]))
    assert values[0] == pytest.approx(1e-14 * np.sqrt(np.pi / 2), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("kind", "quantity", "exact"),
    [
        ("emulator_length", lambda length: np.exp(-1 / (4 * length)), stats.beta(1, 0.3)),
        ("emulator_sd", lambda sd: -(sd**-2), stats.gamma(10, scale=1 / 10)),
        ("discrepancy_sd", lambda sd: -(sd**-2), stats.gamma(10, scale=1 / 0.3)),
        ("noise_sd", lambda sd: -(sd**-2), stats.gamma(10, scale=1 / 0.0015)),
    ],
)
def test_sons_preset(kind, quantity, exact):
    scores, transform = SCORES / 2, hyperpriors("son", Hyperpriors())[kind]
    values, slopes = transform(scores)
    rising = quantity(values)
    shares = exact.cdf(rising) if rising[0] > 0 else exact.sf(-rising)
    np.testing.assert_allclose(shares, stats.norm.cdf(scores), rtol=1e-6)
    differences = (transform(scores + 1e-6)[0] - transform(scores - 1e-6)[0]) / 2e-6
    np.testing.assert_allclose(slopes, differences, rtol=1e-6)


def test_a_hyperprior_replaces_only_its_own_kind():
    priors = hyperpriors("default", Hyperpriors(noise_sd=Prior(prior="uniform", low=1, high=3)))
    assert priors["noise_sd"](np.zeros(1))[0] == pytest.approx(2)
    assert priors["discrepancy_sd"](np.zeros(1))[0] == pytest.approx(stats.halfnorm.median(0, 0.5))
