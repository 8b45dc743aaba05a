"""The samplers on densities that have nothing to do with calibration."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from kohlab.inference import diagnostics
from kohlab.inference.flow import Examples, Flow, _to_noise
from kohlab.inference.hmc import Hmc
from kohlab.inference.mcmc import Mcmc
from kohlab.inference.mixture import Mixture
from kohlab.inference.modes import mixture_of, search
from kohlab.inference.moves import (
    DEEP,
    DualAveraging,
    independence_steps,
    nuts_step,
    surrogate_nuts_step,
)
from kohlab.inference.proposals import Proposer
from kohlab.inference.state import Goal
from kohlab.inference.target import Target
from kohlab.inference.vi import Vi
from kohlab.parallel import map_threads

# Deliberately unlike the standard normal that it is used on.
POOR = Mixture(
    np.array([0.7, 0.3]),
    np.array([[-1.0, 0.0], [1.5, 0.5]]),
    np.array([0.6 * np.eye(2), [[1.5, 0], [0.8, 1.0]]]),
)
HALF, UNKNOWN = DualAveraging.starting(0.5, 0.8), (np.empty(0),) * 2


def gaussian(mean, precision, **options):
    def log_density(x, _):
        pull = (x - mean) @ precision
        return -0.5 * np.vecdot(pull, x - mean), -pull

    return Target(len(mean), log_density, options.pop("cost", 1e-6), **options)


def bent(mixture, watched):
    flow = Flow.around(mixture, watched)
    return replace(flow, weights=np.random.default_rng(1).normal(0, 0.1, len(flow.weights)))


@pytest.mark.parametrize("watched", [1, 2])
def test_a_flow_draws_from_its_own_density(watched):
    flow, axis = bent(POOR, watched), np.linspace(-30, 30, 601)
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2) + 0.05
    masses = np.exp(flow.log_density(grid)) * 0.1**2
    draws = flow.draws(np.random.default_rng(0), 100_000)
    assert masses.sum() == pytest.approx(1, abs=2e-3)
    for corner in [(0, 0), (-2, 1), (2, -1), (3, 3)]:
        below = (draws < corner).all(1).mean()
        assert below == pytest.approx(masses[(grid < corner).all(1)].sum(), abs=0.006)


def test_the_flows_gradient_equals_finite_differences():
    rng, flow = np.random.default_rng(0), bent(POOR, 1)
    inputs, adjoint = flow._inputs(rng.normal(size=(20, 2))), rng.normal(size=20)
    layers = flow._layers(flow.weights)

    def value(layers):
        noise, log_slope, _ = _to_noise(layers, inputs)
        return adjoint @ (log_slope - (noise**2).sum(0) / 2)

    for name, slope in _to_noise(layers, inputs)[2](adjoint)._asdict().items():
        step = 1e-6 * rng.normal(size=slope.shape)
        up, down = (layers._replace(**{name: getattr(layers, name) + s}) for s in (step, -step))
        assert (value(up) - value(down)) / 2 == pytest.approx((slope * step).sum(), rel=1e-5)


def funnel(x, _):
    spread = np.exp(-2 * x[:, -1:])
    squares = (x[:, :-1] ** 2 * spread).sum(1)
    value = -0.5 * x[:, -1] ** 2 - 3 * x[:, -1] - 0.5 * squares
    return value, np.column_stack([-x[:, :-1] * spread, squares - x[:, -1] - 3])


@pytest.mark.parametrize("seed", range(5))
def test_a_flow_learns_a_funnel_from_a_few_hundred_values(seed):
    rng, target = np.random.default_rng(seed), Target(4, funnel, 1e-6)
    normal = Mixture(np.ones(1), np.zeros((1, 4)), np.eye(4)[None])
    flow = Flow.around(normal, 3)
    for _ in range(2):
        points, values, log_weights = Proposer(normal, flow, 0.9).propose(target, 400, rng)
        examples = Examples(points, values, diagnostics.log_clipped_weights(log_weights))
        flow = flow.fitted(examples, stiffness=1)
    worth = [
        diagnostics.independence_efficiency(proposer.propose(target, 20_000, rng).log_weights)
        for proposer in (Proposer(normal), Proposer(normal, flow, 0.9))
    ]
    assert worth[0] < 0.1 and worth[1] > 0.5


def test_long_tails_ask_for_more_draws():
    rng = np.random.default_rng(0)
    draws = np.array([rng.normal(size=400_000), rng.laplace(size=400_000)])
    np.testing.assert_allclose(diagnostics.tail_factor(draws, 400), [2 / 4, 5 / 4], rtol=0.05)
    np.testing.assert_allclose(diagnostics.tail_factor(draws, 800), [1 / 2, 5 / 8], rtol=0.05)


@pytest.mark.parametrize("move", ["nuts", "nuts_in_flow", "surrogate_nuts", "mixture", "flow"])
def test_each_move_leaves_the_target_invariant(move):
    rng = np.random.default_rng(0)
    surrogate = gaussian(np.array([0.6, 0.0]), 1.5 * np.eye(2))
    target = gaussian(np.zeros(2), np.eye(2), surrogate=surrogate)
    start = points = rng.standard_normal((4000, 2))
    for _ in range(4):
        values, gradients = target.gradients(points)
        if "nuts" in move:
            step = surrogate_nuts_step if move == "surrogate_nuts" else nuts_step
            shape = bent(POOR, 1) if move == "nuts_in_flow" else POOR
            moved = step(target, shape, points, values, gradients, HALF, DEEP, rng)
            np.testing.assert_allclose(moved.values, target.values(points := moved.points))
        else:
            proposer = Proposer(POOR) if move == "mixture" else Proposer(POOR, bent(POOR, 1), 0.7)
            weights = values - proposer.log_density(points)
            proposals = proposer.propose(target, len(points), rng)
            points = independence_steps(proposals, points, values, weights, rng)[0][-1]
    assert (points != start).any(1).mean() > 0.6
    for axis in points.T:
        assert stats.kstest(axis, "norm").pvalue > 1e-3


def test_a_chain_beyond_the_flows_coordinates_stays_there():
    flow = Flow.around(Mixture(np.ones(1), np.zeros((1, 2)), 1e-14 * np.eye(2)[None]), 1)
    points, rng = np.ones((2, 2)), np.random.default_rng(0)
    moved = nuts_step(gaussian(np.zeros(2), np.eye(2)), flow, points, *UNKNOWN, HALF, 2, rng)
    assert (moved.points == points).all() and (moved.values == -1).all()


def finish(method, target, **options):
    candidates = np.random.default_rng(0).standard_normal((64, target.dimension))
    state = method(mixture=mixture_of(search(target, candidates, 8).modes), **options)
    goal = Goal(target.dimension)
    while not state.done:
        state.advance(target, goal)
    return state.report(goal)


def test_a_funnel():
    neck = finish(Mcmc, Target(4, funnel, 1e-6)).draws[..., -1]
    assert abs(neck.mean()) < 0.15 and neck.std() == pytest.approx(1, rel=0.12)


def test_hmc_keeps_one_draw_and_its_energy_for_each_transition():
    sds = np.array([1.0, 1e-2, 1e-4])
    target = gaussian(np.zeros(3), np.diag(sds**-2))
    report = finish(Hmc, target)
    draws = report.draws.reshape(-1, 3)
    assert report.converged and report.figures["nuts_transitions"] == len(draws)
    np.testing.assert_allclose(draws.std(0), sds, rtol=0.1)
    # Position and momentum each give the Hamiltonian half a χ² of three degrees.
    assert report.energies.var() == pytest.approx(3, rel=0.25)
    assert np.corrcoef(report.energies.ravel(), -target.values(draws))[0, 1] > 0.4


def test_dual_averaging_finds_the_wanted_acceptance_from_a_tiny_step():
    rng, target = np.random.default_rng(0), gaussian(np.zeros(10), np.eye(10))
    unit = Mixture(np.ones(1), np.zeros((1, 10)), np.eye(10)[None])
    points, step = rng.standard_normal((50, 10)), DualAveraging.starting(0.2, 0.8)
    for _ in range(60):
        moved = nuts_step(target, unit, points, *UNKNOWN, step, DEEP, rng)
        points, step = moved.points, moved.averaging
    frozen = DualAveraging.starting(np.exp(step.log_average_step), 0.8)
    start = rng.standard_normal((1000, 10))
    found = nuts_step(target, unit, start, *UNKNOWN, frozen, DEEP, rng)
    assert found.averaging.error_sum == pytest.approx(0, abs=0.06)  # the miss in the acceptance


@pytest.mark.parametrize("method", [Mcmc, Hmc])
def test_nothing_adapts_while_draws_are_kept(method):
    target, goal, tunings = gaussian(np.ones(2), 9 * np.eye(2)), Goal(2), set()
    state = method(mixture=POOR)
    while not state.done:
        state.advance(target, goal)
        if state.diverging.size:
            parts = state.mixture.means, state.mixture.scales, state.flow.weights
            tunings.add((state.step_size, state.flow_share, *(part.tobytes() for part in parts)))
    assert len(tunings) == 1


def test_the_length_doubles_until_the_chains_converge(monkeypatch):
    shares, lengths = iter([0.5, 0.9, 1.0]), []

    def share_converged(draws, *_):
        lengths.append(draws.shape[1])
        return next(shares)

    monkeypatch.setattr(diagnostics, "share_converged", share_converged)
    assert finish(Mcmc, gaussian(np.ones(2), 9 * np.eye(2))).converged
    np.testing.assert_allclose(np.divide(lengths, lengths[0]), [1, 2, 4], rtol=0.02)


def test_divergences_count_only_beyond_chance():
    counts = (0, 4), (1, 32), (3, 32), (12, 1000), (25, 1000)
    assert [diagnostics.diverge_too_often(*each) for each in counts] == [0, 0, 1, 0, 1]


@pytest.mark.slow
def test_the_chains_converge_in_many_skewed_dimensions():
    def log_density(x, _):
        return (2 * x - np.exp(x)).sum(1), 2 - np.exp(x)

    draws = finish(Mcmc, Target(80, log_density, 1e-6)).draws.reshape(-1, 80)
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
    order = np.argsort(log_weights)
    assert (np.diff(weights[order]) >= 0).all() and weights.sum() == pytest.approx(1)
    body = order[:39000]  # only the tail is smoothed
    assert np.ptp(np.log(weights[body]) - log_weights[body]) < 1e-9


def test_a_graph_on_a_compute_thread_does_not_wait_for_the_others():
    """The closure test has chains on every such thread at once, and none would ever come free."""

    def log_density(x, _):
        assert set(map_threads(lambda _: threading.get_ident(), range(2))) == {
            threading.get_ident()
        }
        return -0.5 * np.vecdot(x, x), -x

    def transition(wanted):
        points, rng = np.zeros((2, 2)), np.random.default_rng(0)
        target = Target(2, log_density, 1e-6)
        return wanted and nuts_step(target, POOR, points, *UNKNOWN, HALF, DEEP, rng).leapfrogs

    assert map_threads(transition, [True, False])[0] > 1
