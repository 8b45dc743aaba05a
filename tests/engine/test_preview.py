"""Reweighting draws to other priors, against the normal's closed forms."""

import numpy as np
import pandas as pd
import pytest

from kohlab.analysis.preview import reweighted
from kohlab.problem.schema import Parameter


def uniform(low, high):
    return {"a": Parameter(prior="uniform", low=low, high=high)}


def normal(mean, sd):
    return {"a": Parameter(prior="normal", mean=mean, sd=sd)}


@pytest.fixture
def draws():
    a, other = np.random.default_rng(0).standard_normal((2, 4000))
    return pd.DataFrame({"a": a, "b": a + other})


def test_a_normal_prior_gives_the_product_and_moves_what_is_correlated(draws):
    found = reweighted(draws, uniform(-9, 9), normal(1, 1))
    assert [*found.mean(), found["a"].std()] == pytest.approx([0.5, 0.5, 0.5**0.5], abs=0.05)


def test_a_new_bound_cuts_the_posterior(draws):
    found = reweighted(draws, uniform(-9, 9), uniform(0, 20))["a"]
    assert found.min() > 0 and found.mean() == pytest.approx((2 / np.pi) ** 0.5, abs=0.05)


@pytest.mark.parametrize(
    "after", [normal(5, 1), normal(0, 0.01), uniform(7, 8), {"a": Parameter(fixed=0)}]
)
def test_a_prior_that_few_draws_serve_has_no_preview(draws, after):
    assert reweighted(draws, uniform(-9, 9), after) is None


def test_a_bound_that_held_the_posterior_cannot_be_lifted(draws):
    assert reweighted(draws.abs(), uniform(0, 9), uniform(-9, 9)) is None
