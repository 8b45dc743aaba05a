"""The samplers on densities that have nothing to do with calibration."""

import numpy as np
import pytest
from scipy import stats

from kohlab.inference import diagnostics
from kohlab.inference.hmc import Hmc
from kohlab.inference.mixture import Mixture
from kohlab.inference.modes import mixture_of, search
from kohlab.inference.moves import DEEP, glide, guided_glide, jump
from kohlab.inference.proposals import UNSCREENED, log_proposal, propose
from kohlab.inference.state import Goal
from kohlab.inference.target import Guide, Target
from kohlab.inference.vi import Vi

# Deliberately unlike the standard normal that it is used on.
POOR = Mixture(
    np.array([0.7, 0.3]),
    np.array([[-1.0, 0.0], [1.5, 0.5]]),
    np.array([0.6 * np.eye(2), [[1.5, 0], [0.8, 1.0]]]),
)


def gaussian(mean, precision, **options):
    def log_density(x, _):
        pull = (x - mean) @ precision
        return -0.5 * np.vecdot(pull, x - mean), -pull

    return Target(len(mean), log_density, options.pop("cost", 1e-6), **options)


@pytest.mark.parametrize("move", ["glide", "guided_glide", "jump", "screened_jump"])
def test_each_move_leaves_the_target_invariant(move):
    rng = np.random.default_rng(0)
    guide = Guide(gaussian(np.array([0.6, 0.0]), 1.5 * np.eye(2)), np.arange(2))
    target = gaussian(np.zeros(2), np.eye(2), guide=guide)
    start = points = rng.standard_normal((4000, 2))
    for _ in range(4):
        values, step = target.values(points), np.full(len(points), 0.5)
        if move == "glide":
            points = glide(target, POOR, points, step, DEEP, rng).points
        elif move == "guided_glide":
            points = guided_glide(target, POOR, points, values, step, DEEP, rng).points
        else:
            screen = target, POOR, UNSCREENED if move == "jump" else 3.0
            weights = values - log_proposal(*screen, points)
            points = jump(propose(*screen, len(points), rng), points, values, weights, rng)[0][-1]
    assert (points != start).any(1).mean() > 0.6
    for axis in points.T:
        assert stats.kstest(axis, "norm").pvalue > 1e-3


def finish(method, target, **options):
    candidates = np.random.default_rng(0).standard_normal((64, target.dimension))
    state = method(mixture=mixture_of(search(target, candidates, 8)), **options)
    goal = Goal(target.dimension)
    while not state.done:
        state.advance(target, goal)
    return state.report(goal)


def test_a_funnel():
    def log_density(x, _):
        spread = np.exp(-2 * x[:, :1])
        squares = (x[:, 1:] ** 2 * spread).sum(1)
        value = -0.5 * x[:, 0] ** 2 - 3 * x[:, 0] - 0.5 * squares
        return value, np.column_stack([squares - x[:, 0] - 3, -x[:, 1:] * spread])

    report = finish(Hmc, Target(4, log_density, 1e-6))
    neck = report.draws[..., 0]
    assert abs(neck.mean()) < 0.15 and neck.std() == pytest.approx(1, rel=0.12)


def test_nuts_takes_over_in_many_skewed_dimensions():
    def log_density(x, _):
        return (2 * x - np.exp(x)).sum(1), 2 - np.exp(x)

    draws = finish(Hmc, Target(80, log_density, 1e-6)).draws.reshape(-1, 80)
    exact = stats.loggamma(2)
    np.testing.assert_allclose(draws.mean(0), exact.mean(), atol=0.2 * exact.std())
    assert draws.std(0).mean() == pytest.approx(exact.std(), rel=0.03)


@pytest.mark.parametrize("family", ["full_rank", "mean_field"])
def test_the_elbo_reaches_its_known_maximum(family):
    precision = np.array([[4.0, 1.5, 0.0], [1.5, 2.0, 0.5], [0.0, 0.5, 9.0]])
    target, goal = gaussian(np.array([1.0, -2.0, 0.5]), precision), Goal(3)
    state = Vi(mixture=Mixture(np.ones(1), np.zeros((1, 3)), 2 * np.eye(3)[None]), family=family)
    while not state.done:
        state.advance(target, goal)
    best = precision if family == "full_rank" else np.diag(np.diag(precision))
    assert state.report(goal).figures["elbo"] == pytest.approx(
        -0.5 * np.linalg.slogdet(best / (2 * np.pi))[1], abs=0.06
    )
    np.testing.assert_allclose(state.mixture.means[0], [1, -2, 0.5], atol=0.03)
    np.testing.assert_allclose(
        state.mixture.scales[0] @ state.mixture.scales[0].T, np.linalg.inv(best), atol=0.04
    )


@pytest.mark.parametrize("k", [0.3, 0.9])
def test_pareto_k_of_known_tails(k):
    log_weights = k * np.random.default_rng(0).exponential(size=40000)
    weights, found = diagnostics.smooth_weights(log_weights)
    assert found == pytest.approx(k, abs=0.15)
    assert (
        np.argmax(weights) == np.argmax(log_weights)
        or weights[np.argmax(log_weights)] == weights.max()
    )
