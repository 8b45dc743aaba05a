import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import kohlab
from classical.problems import WIDE, linear_fit, moments, noisy_line, observable, problem, uniform
from kohlab.analysis.surface import chi2_surface
from kohlab.problem.file import as_problem

LINE = {"a": WIDE, "b": WIDE}


def reasons(run):
    return " ".join(run.summary()["verdict"]["reasons"])


@pytest.mark.parametrize("case", ["ridge", "correlated_errors"])
def test_reported_errors_give_generalised_least_squares(fit, cases, case):
    run = fit(cases / case / "problem.toml", "chi2")
    observed = run.dataset.observables["y"].observations
    errors = np.diag(observed.error**2) if observed.covariance is None else observed.covariance
    design = np.vander(observed.inputs["x"], 2, increasing=True)
    best, covariance = linear_fit(design, observed.output, errors)
    draws = run.table("draws")[["a", "b"]]
    assert_allclose(draws.mean(), best, rtol=1e-7)
    assert_allclose(draws.cov(ddof=0), covariance, rtol=1e-7)
    misses, figures = observed.output - design @ best, run.summary()["diagnostics"]
    per_dof = misses @ np.linalg.solve(errors, misses) / (len(misses) - 2)
    assert_allclose([figures["chi2_per_dof"], figures["birge_factor"] ** 2], per_dof)
    predicted = run.predict(pd.DataFrame({"x": [30.0]}))
    assert_allclose(predicted["sd"], np.sqrt([1, 30] @ covariance @ [1, 30]), rtol=1e-6)


@pytest.mark.parametrize("highest", [5, 1e6])
def test_without_errors_it_is_curve_fit_however_wide_the_prior(fit, highest):
    x = np.linspace(0, 3, 25)
    y = 2 * np.exp(-1.3 * x) + np.random.default_rng(1).normal(0, 0.05, 25)
    best, covariance = optimize.curve_fit(lambda x, a, k: a * np.exp(-k * x), x, y)
    rate = {"prior": "log_normal", "log_mean": 0, "log_sd": np.log(highest)}
    run = fit(
        problem({"a": uniform(0, highest), "k": rate}, observable("a*exp(-k*x)", x, y)), "chi2"
    )
    assert_allclose(moments(run), [best, np.sqrt(np.diag(covariance))], rtol=1e-4)


def test_the_falling_ball(fit, reference_data):
    table = pd.read_csv(reference_data / "falling_ball/observations.csv")
    best, covariance = optimize.curve_fit(lambda h, g: np.sqrt(2 * h / g), *table.T.values, [9.0])
    run = fit(reference_data / "falling_ball/problem.toml", "chi2")
    assert_allclose(moments(run), [best, np.sqrt(covariance[0])], rtol=1e-5)


def test_type_weights_are_sons(fit):
    (x, y), (u, v) = noisy_line(20, 0, 0.1), noisy_line(6, 1, 0.5)
    design, data = np.vander(np.r_[x, u], 2, increasing=True), np.r_[y, v]
    weights = np.ones(2)
    for _ in range(100):
        best, covariance = linear_fit(design, data, np.diag(np.repeat(weights, [20, 6]) ** 2))
        weights = np.sqrt([26 / 24 * np.mean(r**2) for r in np.split(data - design @ best, [20])])
    run = fit(problem(LINE, observable("a+b*x", x, y), observable("a+b*x", u, v)), "chi2")
    assert_allclose(moments(run), [best, np.sqrt(np.diag(covariance))], rtol=1e-5)
    assert_allclose([p["mean"] for p in run.summary()["hyperparameters"].values()], weights, 1e-5)


def test_scatter_adds_to_reported_errors_and_never_shrinks_them(fit):
    x, y = noisy_line(sd=0.3)
    errors, design = np.linspace(0.05, 0.3, 20), np.vander(x, 2, increasing=True)
    run = fit(problem(LINE, observable("a+b*x", x, y, errors)), "chi2")
    variances = errors**2 + run.summary()["hyperparameters"]["y0.noise_sd"]["mean"] ** 2
    best, covariance = linear_fit(design, y, np.diag(variances))
    assert_allclose(np.sum((y - design @ best) ** 2 / variances), 18, rtol=1e-5)
    assert_allclose(moments(run), [best, np.sqrt(np.diag(covariance))], rtol=1e-6)

    run = fit(problem(LINE, observable("a+b*x", x, y, 2.0)), "chi2")
    assert_allclose(moments(run)[1] ** 2, np.diag(linear_fit(design, y, 4 * np.eye(20))[1]))
    run = fit(problem(LINE, observable("a+b*x", x, y, 0.01, extra_noise=False)), "chi2")
    assert "Birge factor" in reasons(run)


@pytest.mark.parametrize("few", [1, 2, 3])
def test_a_few_points_cannot_collapse_their_own_weight(fit, few):
    x, y = noisy_line()
    alone = moments(fit(problem(LINE, observable("a+b*x", x, y)), "chi2"))
    u = np.linspace(0.2, 0.9, few)
    exact = observable("a+b*x", u, 1.02 + 2 * u)
    together = moments(fit(problem(LINE, observable("a+b*x", x, y), exact), "chi2"))
    assert (together[1] > 0.4 * alone[1]).all()


def test_what_is_not_determined_is_named(fit):
    x, y = noisy_line()
    with pytest.raises(kohlab.FitError, match="do not determine a and c:"):
        fit(problem(LINE | {"c": WIDE}, observable("a + b*x + 3*c", x, y)), "chi2")
    with pytest.raises(kohlab.FitError, match="match every observation of y0 exactly"):
        fit(problem(LINE, observable("a + b*x", x[:2], y[:2])), "chi2")


def test_a_bound_holds(fit):
    x, y = noisy_line()
    run = fit(problem({"a": WIDE, "b": uniform(0, 1.5)}, observable("a+b*x", x, y)), "chi2")
    assert_allclose(moments(run)[0], [np.mean(y - 1.5 * x), 1.5], rtol=1e-7)
    assert "upper bound" in reasons(run)


@pytest.mark.parametrize(
    "constraint", ["a + b < 2", "0 < 2 - a - b < 9 and a > -5", "a + b <= 2 or a > 40"]
)
def test_a_constraint_holds(fit, constraint):
    x, y = noisy_line()
    run = fit(problem(LINE, observable("a+b*x", x, y), constraints=[constraint]), "chi2")
    slope = (x - 1) @ (y - 2) / np.sum((x - 1) ** 2)
    assert_allclose(moments(run)[0], [2 - slope, slope], rtol=1e-5)
    assert run.summary()["status"] == "converged"
    assert "on a constraint" in reasons(run)


@pytest.mark.parametrize("seed", range(3))
def test_the_deepest_of_many_minima_is_found(fit, seed):
    rng = np.random.default_rng(seed)
    x, frequency = np.sort(rng.uniform(0, 6, 40)), rng.uniform(2, 28)
    y = np.sin(frequency * x + 1) + rng.normal(0, 0.1, 40)
    wave = problem({"w": uniform(1, 30), "p": uniform(0, 3)}, observable("sin(w*x + p)", x, y))
    assert moments(fit(wave, "chi2"))[0, 0] == pytest.approx(frequency, abs=0.05)


def test_a_second_minimum_is_told_of(fit, cases):
    assert "Another minimum" in reasons(fit(cases / "two_modes" / "problem.toml", "chi2"))


def test_levels_are_each_profiled(fit):
    x, y = noisy_line()
    powers = {"a": WIDE, "b": WIDE, "n": {"levels": [0.5, 1, 2]}}
    run = fit(problem(powers, observable("a + b*x^n", x, y, 0.1, extra_noise=False)), "chi2")
    found = {row["level"]["n"]: row["objective"] for row in run.summary()["diagnostics"]["levels"]}
    expected = {n: np.polyfit(x**n, y, 1, full=True)[1][0] / 0.01 for n in (0.5, 1, 2)}
    assert found == pytest.approx(expected)
    chosen = run.summary()["parameters"]["n"]
    assert (chosen["mean"], chosen["sd"]) == (1, None)


@pytest.mark.parametrize("method", ["chi2", "l2", "ko"])
def test_units_change_only_the_units(fit, method):
    x, y = noisy_line()
    y = y + 0.5 * np.sin(6 * x)
    plain = fit(problem({"b": uniform(0, 5)}, observable("1 + b*x", x, y, 0.05)), method)
    moved = observable("1e6 + 1000*(1 + (b - 1e6)*(x - 7)/20)", 7 + 20 * x, 1e6 + 1000 * y, 50.0)
    shifted = moments(fit(problem({"b": uniform(1e6, 1e6 + 5)}, moved), method))
    assert_allclose(shifted - [[1e6], [0]], moments(plain), rtol=2e-3)


@pytest.mark.parametrize("formula", ["a + b*x", "a + b*x + c*x^2"])
def test_the_surface_of_a_linear_model_is_its_quadratic_form(fit, formula):
    x, y = noisy_line()
    parameters = {name: WIDE for name in "abc" if name in formula}
    run = fit(problem(parameters, observable(formula, x, y, 0.1, extra_noise=False)), "chi2")
    design = np.vander(x, len(parameters), increasing=True)
    best, covariance = linear_fit(design, y, 0.01 * np.eye(20))
    surface = chi2_surface(run, "b", "a")
    assert list(surface) == ["b", "a", "delta_chi2"]
    steps = surface[["a", "b"]].to_numpy() - best[:2]
    expected = np.vecdot(steps @ np.linalg.inv(covariance[:2, :2]), steps)
    assert_allclose(surface["delta_chi2"], expected, rtol=1e-5, atol=1e-6)
    with pytest.raises(kohlab.InputError, match="no free parameter"):
        chi2_surface(run, "a", "z")
    with pytest.raises(kohlab.InputError, match="two different"):
        chi2_surface(run, "a", "a")


def test_the_surface_leaves_out_what_a_constraint_forbids(fit):
    run = fit(problem(LINE, observable("a+b*x", *noisy_line()), constraints=["a + b < 3"]), "chi2")
    surface = chi2_surface(run, "a", "b")
    assert surface["delta_chi2"].isna().equals(surface["a"] + surface["b"] >= 3)


def test_a_python_simulator_is_never_called_past_a_bound(fit):
    def simulator(x, a, b):
        assert b <= 1.5
        return a + b * x

    given = observable(None, *noisy_line(), simulator=simulator)
    own = as_problem(problem({"a": WIDE, "b": uniform(0, 1.5)}, given))
    run = fit(own, "l2")
    assert chi2_surface(run, "a", "b", problem=own)["b"].max() == 1.5
    with pytest.raises(kohlab.InputError, match="never executes code"):
        chi2_surface(run, "a", "b")


def test_a_long_curved_valley_is_followed_to_its_end(fit):
    valley = observable("where(x == 0, 1000*(b - a^2), a)", [0, 1], [0, 1], 0.1, extra_noise=False)
    run = fit(problem(LINE, valley), "chi2")
    assert_allclose(moments(run)[0], [1, 1], atol=1e-4)
    assert run.summary()["status"] == "converged"
