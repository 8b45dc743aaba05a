import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kohlab
from classical.problems import WIDE, linear_fit, moments, noisy_line, observable, problem, uniform
from kohlab.analysis.identifiability import identifiability
from kohlab.model.region import Region
from kohlab_examples.ball_drop.make import truth

TIMES = np.linspace(0, 1, 41)
# Tuo and Wu's φ, in exp(−φ (x − x′)²) on [−1, 1], and εᵀΦ⁻¹ε of the three codes.
TABLE = {
    1: [15.335, 37.316, 17978.65],
    2: [19.656, 36.683, 180.644],
    3: [23.297, 39.486, 35.572],
    4: [26.363, 41.912, 18.808],
}


def ball_drop(times=TIMES, noise=0.0, **settings):
    fall = observable("8 - x - g*x^2/2", times, truth(times) + noise, **settings)
    return problem({"g": uniform(3, 12)}, fall)


def objectives(run):
    rows = sorted(run.summary()["diagnostics"]["levels"], key=lambda row: row["level"]["code"])
    return [row["objective"] for row in rows]


def matern52(x, phi):
    z = np.sqrt(5) * phi * np.abs(np.subtract.outer(x, x))
    return (1 + z + z**2 / 3) * np.exp(-z)


@pytest.mark.parametrize(("phi", "expected"), TABLE.items())
def test_the_table_of_three_codes(fit, phi, expected):
    run = fit("tuo-wu", "ko", phi=np.sqrt(8 * phi))
    assert_allclose(objectives(run), expected, atol=6e-4, rtol=3e-7)
    assert moments(run)[0, 0] == 1 + np.argmin(expected)


def test_l2_picks_the_third_code_and_the_ranking_turns_over(fit):
    run = fit("tuo-wu", "l2")
    assert_allclose(objectives(run), [10, 10, 0.5], rtol=1e-3)  # norms² over a length of 2
    found = identifiability(run)
    places = found.ranking.pivot(index="phi", columns="level", values="objective").rank(axis=1)
    assert (places.loc[3.0, 3], places.loc[6.0, 3]) == (3, 1)
    assert (found.l2, found.posterior) == ({"code": (3, 0)}, {})
    assert "disagree" in found.sentence


@pytest.mark.parametrize("extra_noise", [False, True])
def test_the_noise_free_ball_drop(fit, extra_noise):
    run = fit(ball_drop(extra_noise=extra_noise), "l2")
    assert moments(run)[0, 0] == pytest.approx(7.491, abs=6e-4)
    estimates = identifiability(run).table.set_index("phi")["estimate"]
    expected = [5.801, 6.677, 7.213, 7.400, 7.455]
    assert_allclose(estimates[[1, 3, 10, 30, 100]], expected, atol=0.02 if extra_noise else 6e-4)


def test_growing_phi_approaches_the_projection(fit):
    misses = []
    for count in (11, 41, 161):
        run = fit(ball_drop(np.linspace(0, 1, count), extra_noise=False), "ko")
        figures, fill = run.summary()["diagnostics"], 0.5 / (count - 1)
        assert_allclose([figures["fill_distance"], figures["phi"]], [fill, fill**-0.5])
        misses.append(abs(moments(run)[0, 0] - 7.491))
    assert misses == sorted(misses, reverse=True)


def test_noise_free_replicates_are_averaged(fit):
    twice = ball_drop(np.tile(TIMES, 2), np.repeat([0.01, -0.01], 41), extra_noise=False)
    assert moments(fit(twice, "ko", phi=3))[0, 0] == pytest.approx(6.677, abs=6e-4)


def test_ko_with_noise_is_generalised_least_squares(fit):
    noise = np.random.default_rng(0).normal(0, 0.05, 41)
    run = fit(ball_drop(noise=noise, error=0.05, extra_noise=False), "ko", phi=3)
    design, y = -(TIMES[:, None] ** 2) / 2, truth(TIMES) + noise - 8 + TIMES
    misses = y - design @ linear_fit(design, y, np.eye(41))[0]
    covariances = [v * matern52(TIMES, 3) + 0.0025 * np.eye(41) for v in np.geomspace(1e-3, 1, 500)]
    likeliest = min(
        covariances, key=lambda c: np.linalg.slogdet(c)[1] + misses @ np.linalg.solve(c, misses)
    )
    assert_allclose(moments(run)[0], linear_fit(design, y, likeliest)[0], atol=2e-3)


def test_names_have_independent_discrepancies(fit):
    x = np.r_[TIMES[::4], TIMES[::8]]
    names, y = np.repeat(["one", "two"], [11, 6]), np.sin(3 * x) + np.repeat([0, 0.4], [11, 6])
    table = pd.DataFrame({"x": x, "shot": names, "y": y})
    given = observable("b*x", x, y, observations=table, inputs=["x", "shot"], extra_noise=False)
    run = fit(problem({"b": WIDE}, given), "ko", phi=4)
    expected = linear_fit(x[:, None], y, matern52(x, 4) * (names[:, None] == names))[0]
    assert_allclose(moments(run)[0], expected, rtol=1e-6)
    assert run.summary()["diagnostics"]["fill_distance"] == pytest.approx(0.1)


def test_l2_does_not_follow_where_the_points_crowd(fit):
    run = fit(ball_drop(TIMES**3, extra_noise=False), "l2")
    assert moments(run)[0, 0] == pytest.approx(7.491, abs=2e-3)


def test_the_uncertainty_of_l2_is_that_of_the_noise(fit):
    """For a linear simulator on an even design, it tends to least squares' with the true σ."""
    x = np.linspace(0, 1, 101)
    run = fit(ball_drop(x, np.random.default_rng(0).normal(0, 0.1, 101), error=0.1), "l2")
    (mean,), (sd,) = moments(run)
    assert sd == pytest.approx(0.1 / np.linalg.norm(x**2 / 2), rel=0.15)
    assert abs(mean - 7.491) < 3 * sd


def test_several_observables_count_by_their_points_and_spreads(fit):
    x, u = TIMES, TIMES[::4]
    first, second = (observable("b*x", a, k * a, extra_noise=False) for a, k in ((x, 1), (u, 2)))
    weights = np.array([41 / x.var(), 11 / (2 * u).var()])
    run = fit(problem({"b": WIDE}, first, second), "l2")
    assert_allclose(moments(run)[0], np.average([1, 2], weights=weights), rtol=1e-3)


def test_the_region_is_the_hull_of_the_inputs():
    corners = pd.DataFrame({"u": [0.0, 2, 0], "v": [0.0, 0, 10]})
    region = Region(pd.concat([corners] * 2))
    assert_allclose(region.weights @ region.nodes, [2 / 3, 10 / 3], rtol=0.06)
    assert region.fill_distance == pytest.approx(np.sqrt(0.5), rel=0.02)
    on_a_line = Region(pd.DataFrame({"u": [0.0, 1, 4], "v": [0.0, 2, 8]}))
    assert on_a_line.fill_distance == pytest.approx(np.sqrt(2) * 3 / 8)
    assert_allclose(on_a_line.weights @ on_a_line.nodes**2, [16 / 3, 64 / 3])


def test_an_unbiased_simulator_is_found_identifiable(fit):
    line = problem({"a": WIDE, "b": WIDE}, observable("a + b*x", *noisy_line(40), 0.1))
    found = identifiability(fit(line, "chi2"))
    assert "disagree" not in found.sentence
    assert found.posterior["b"][0] == pytest.approx(found.l2["b"][0], abs=0.1)


def test_identifiability_needs_a_numeric_input(fit):
    table = pd.DataFrame({"y": [1.0, 1.2, 0.9]})
    constant = problem({"a": WIDE}, {"observations": table, "formula": "a", "output": "y"})
    for method in ("chi2", "l2", "ko"):
        run = fit(constant, method)
        assert moments(run)[0, 0] == pytest.approx(table["y"].mean(), abs=1e-3)
    with pytest.raises(kohlab.InputError, match="needs an input that is a number"):
        identifiability(run)


def test_an_emulators_rounding_is_not_taken_for_a_failure_to_converge(fit):
    summary = fit("beta-decay", "ko").summary()
    assert summary["status"] == "converged"
    assert summary["parameters"]["v0"]["mean"] == pytest.approx(-2)  # on its bound


def test_the_ko_estimate_predicts_each_point_from_the_others():
    """At a very large φ it is least squares, whose left-out misses are known."""
    x = np.r_[np.linspace(0, 0.5, 7), 1.0]
    y = 1 + x + np.random.default_rng(0).normal(0, 0.2, len(x))
    own = {"observations": pd.DataFrame({"x": x, "y": y}), "inputs": ["x"], "output": "y"}
    parameters = dict.fromkeys("ab", uniform(-5, 5))
    problem = {"parameters": parameters, "observables": {"y": own | {"formula": "a + b * x"}}}
    found = kohlab.fit(problem, method="ko", phi=1e4).table("predictions")["mean"]
    refits = [np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), 1), x[i]) for i in range(8)]
    np.testing.assert_allclose(found, refits, atol=1e-4)
