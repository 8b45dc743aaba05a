"""Shaped, orthogonal and scaled discrepancies, kinds of point, and priors in the user's units."""

import numpy as np
import pandas as pd
import pytest
from benchmarks.discrepancy import problems
from scipy import special, stats

import kohlab
from engine.test_log_density import check_gradient
from kohlab.analysis.discrepancy_curves import discrepancy_curves
from kohlab.data.load import load_data
from kohlab.errors import InputError
from kohlab.model.joint import joint_at
from kohlab.model.prediction import predict_at
from kohlab.problem.file import as_problem
from problems import aligned, posterior_of, scattered, some_scores
from twin import kernel, normal

X = np.array([0.0, 0.1, 0.25, 0.3, 0.55, 0.6, 0.8, 1.0]) * 4
POWER = {"r": problems.uniform(0, 3)}
FACTOR = {"discrepancy_factor": {"prior": "log_normal", "log_mean": -2, "log_sd": 0.5}}
SIZES = {
    None: lambda x, f, v: 1 + 0 * x,
    "x^r": lambda x, f, v: x ** v["r"],
    "simulator * (b + x)": lambda x, f, v: f * (v["b"] + x),
}


def decay(size=None, **settings):
    y = 3 * np.exp(-0.5 * X) + 0.05 * X + np.random.default_rng(0).normal(0, 0.05, len(X))
    own = problems.observable(X, y, 0.05, "a * exp(-b * x)") | {"discrepancy_size": size}
    parameters = {"a": problems.uniform(2, 4), "b": problems.uniform(0.2, 1)}
    parameters |= POWER if "^r" in (size or "") else {}
    return {"parameters": parameters, "observables": {"y": own | settings}}


def twin_covariance(kind, size, v, x):
    """Of δ at `x`, with the integrals by a fine midpoint rule or the exact slopes' quadrature."""
    nodes, weights = special.roots_legendre(100)
    nodes, weights, every = 2 * (nodes + 1), weights / 2, np.r_[2 * (nodes + 1), x]

    def sizes(at):
        return SIZES[size](at, v["a"] * np.exp(-v["b"] * at), v)

    k = kernel(every[:, None], every[:, None], v["y.discrepancy_length.x"], 1.0)
    if kind == "scaled":
        slack = np.diag(1 / (len(X) / 2 * weights))
        k -= k[:, :100] @ np.linalg.solve(k[:100, :100] + slack, k[:100])
    sd = v.get("y.discrepancy_factor") or v["y.discrepancy_sd"] / np.sqrt(np.mean(sizes(X) ** 2))
    k *= sd**2 * np.outer(sizes(every), sizes(every))
    if kind == "orthogonal":
        sums = np.exp(-v["b"] * nodes)[:, None] * np.c_[nodes**0, nodes] * weights[:, None]
        k -= k[:, :100] @ sums @ np.linalg.solve(sums.T @ k[:100, :100] @ sums, sums.T @ k[:100])
    return k[100:, 100:]


@pytest.mark.parametrize("kind", ["gp", "orthogonal", "scaled"])
@pytest.mark.parametrize(("size", "priors"), [*((size, {}) for size in SIZES), ("x^r", FACTOR)])
def test_density_gradient_and_predictions_match_the_twin(kind, size, priors):
    posterior = posterior_of(problem := decay(size, discrepancy=kind, priors=priors))
    y, new = problem["observables"]["y"]["observations"]["y"].to_numpy(), np.array([0.7, 3.9, 5])
    scores = some_scores(posterior)[0]
    v = {name: float(value) for name, value in posterior.named(scores).items()}
    prior, n = twin_covariance(kind, size, v, np.r_[X, new]), len(X)
    total = prior[:n, :n] + (0.05**2 + v["y.noise_sd"] ** 2) * np.eye(n)
    misses = y - v["a"] * np.exp(-v["b"] * X)
    expected = normal(misses / y.std(), total / y.var()) + stats.norm.logpdf(scores).sum()
    assert posterior.target().values(scores[None])[0] == pytest.approx(expected, abs=0.02)
    check_gradient(posterior)

    own, arguments = posterior.likelihoods["y"], posterior.arguments("y", posterior.named(scores))
    weights = np.linalg.solve(total, prior[:n, n:]).T
    mean, covariance = weights @ misses, prior[n:, n:] - weights @ prior[:n, n:]
    found = predict_at(own, *arguments, inputs := pd.DataFrame({"x": new}))
    np.testing.assert_allclose(found.discrepancy_mean[0] * y.std(), mean, atol=2e-3)
    np.testing.assert_allclose(found.discrepancy_variance[0] * y.var(), np.diag(covariance), 0.01)
    joint = joint_at(own, inputs, "discrepancy")(arguments[0][0], arguments[1][0])[1]
    np.testing.assert_allclose(joint * y.var(), covariance, atol=0.01 * covariance.max())


@pytest.mark.parametrize("scheme", ["modular", "integrated"])
@pytest.mark.parametrize("kind", ["gp", "orthogonal", "scaled"])
@pytest.mark.parametrize("make", [scattered, aligned])
def test_gradient_beside_an_emulator(scheme, kind, make):
    fit, size = {"scheme": scheme, "discrepancy": kind}, "simulator * (x + a)^r"
    transform = "log10" if make is aligned else "none"
    problem = make(
        fit=fit, discrepancy_size=size, kernel="matern32", mean="zero", transform=transform
    )
    problem["parameters"] |= POWER
    posterior = posterior_of(problem)
    assert posterior.dataset.observables["y"].parameters == ["a", "b"]
    check_gradient(posterior)


def test_a_size_does_not_depend_on_units():
    seconds, milliseconds = decay("x^r"), decay("x^r", formula="a * exp(-b * x / 1000)")
    milliseconds["observables"]["y"]["observations"]["x"] *= 1000
    scores = some_scores(first := posterior_of(seconds))
    other = posterior_of(milliseconds).target().values(scores)
    np.testing.assert_allclose(first.target().values(scores), other, rtol=1e-9)


def test_priors_in_the_users_units():
    priors = {
        "discrepancy_sd": {"prior": "uniform", "low": 0.2, "high": 0.4},
        "discrepancy_length": {"x": {"fixed": 1.5}},
        "noise_sd": {"prior": "gamma_precision", "shape": 2, "rate": 0.01},
    }
    posterior = posterior_of(decay(priors=priors))
    values = posterior.named(np.zeros(len(posterior.unknowns)))
    assert values["y.discrepancy_sd"] == pytest.approx(0.3)
    assert values["y.discrepancy_length.x"] == pytest.approx(1.5)
    assert values["y.noise_sd"] ** -2 == pytest.approx(stats.gamma(2, scale=100).median())
    check_gradient(posterior)


def test_the_discrepancy_is_switched_off_for_one_observable():
    problem = problems.dragged_ball(0).problem
    problem["observables"]["fall"]["discrepancy"] = "none"
    names = [unknown.name for unknown in posterior_of(problem).unknowns]
    assert "speed.discrepancy_sd" in names and "fall.discrepancy_sd" not in names
    assert names.count("r") == 1


@pytest.mark.parametrize("settings", [{"method": "chi2"}, {"discrepancy": "none", "method": "map"}])
def test_a_parameter_of_a_discrepancy_that_is_off_is_held(settings):
    summary = kohlab.fit("dragged-ball", **settings).summary()
    assert list(summary["parameters"]) == ["g"] and summary["fixed"] == {"r": 1.5}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"size": "x^q"}, 'unknown name "q"'),
        ({"size": "log(x - 1)"}, 'no value at "x = 0"'),
        ({"size": "0 * x"}, "is 0 everywhere"),
        ({"priors": FACTOR}, "needs discrepancy_size"),
        ({"priors": {"discrepancy_length": {"t": {"fixed": 1}}}}, '"t" is not an input'),
        ({"priors": {"noise_sd": {"prior": "normal", "mean": 1, "sd": 1}}}, "cannot be negative"),
    ],
)
def test_what_cannot_be_meant_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        load_data(as_problem(decay(**settings)))


def two_kinds(**settings):
    """Multiplicities near 1,600 and flow coefficients near 0.05, under one emulator."""
    rng = np.random.default_rng(0)
    points = pd.DataFrame(
        {"kind": np.repeat(["dNch", "v2"], 8), "c": np.tile(np.linspace(0, 1, 8), 2)}
    )

    def simulator(kind, c, a, b):
        return np.where(kind == "dNch", 1600 * a * np.exp(-2 * c), 0.05 * b * (1 + c))

    runs = pd.DataFrame(rng.uniform(0.5, 1.5, (25, 2)), columns=["a", "b"]).merge(
        points, how="cross"
    )
    exact = simulator(**points, a=1.1, b=0.9)
    seen = points.assign(y=rng.normal(exact, 0.02 * exact), e=0.02 * exact)
    own = {"observations": seen, "simulations": runs.assign(y=simulator(**runs))}
    own |= {"inputs": ["kind", "c"], "output": "y", "error": "e"}
    return {"parameters": {"a": {}, "b": {}}, "observables": {"y": own | settings}}


def test_each_kind_of_point_has_its_own_discrepancy_and_scatter():
    formula = {"simulations": None, "formula": "where(w > 0, 1600*a*exp(-2*c), 0.05*b*(1+c))"}
    problem = two_kinds(**formula, inputs=["kind", "c", "w"])
    problem["parameters"] = dict.fromkeys("ab", problems.uniform(0.5, 1.5))
    seen = problem["observables"]["y"]["observations"]
    seen["w"] = (seen["kind"] == "dNch") * 1.0
    posterior = posterior_of(problem)
    scores = some_scores(posterior)[0]
    v, expected = posterior.named(scores), stats.norm.logpdf(scores).sum()
    curves = {
        "dNch": lambda c: 1600 * v["a"] * np.exp(-2 * c),
        "v2": lambda c: 0.05 * v["b"] * (1 + c),
    }
    for kind, rows in seen.groupby("kind"):
        c, spread = rows[["c"]].to_numpy(), seen["y"].std(ddof=0)
        total = kernel(c, c, v["y.discrepancy_length.c"], v[f"y.discrepancy_sd.{kind}"])
        total += np.diag(rows["e"] ** 2 + v[f"y.noise_sd.{kind}"] ** 2)
        expected += normal((rows["y"] - curves[kind](rows["c"])) / spread, total / spread**2)
    assert posterior.target().values(scores[None])[0] == pytest.approx(expected, abs=1e-5)
    check_gradient(posterior)


@pytest.mark.parametrize(
    "settings",
    [
        {"discrepancy": "orthogonal", "discrepancy_size": "simulator"},
        {"discrepancy": "none", "normalisation_error": 0.03},
    ],
)
def test_gradient_with_kinds(settings):
    check_gradient(posterior_of(two_kinds(**settings)))


def test_kinds_are_fitted_predicted_and_drawn_each_on_its_own_scale():
    run = kohlab.fit(two_kinds(), method="vi")
    found = run.summary()["hyperparameters"]
    assert found["y.noise_sd.v2"]["q95"] < 0.005 and found["y.noise_sd.dNch"]["q95"] > 2
    new = run.predict(pd.DataFrame({"kind": ["v2", "dNch"], "c": 0.0}))
    widths = (new["measurement_q95"] - new["measurement_q05"]) / new["mean"]
    assert widths.between(0.02, 0.3).all()
    assert "/ sd" in run.figure("residuals").drawing.panels[0].opts.get().kwargs["ylabel"]
    ratios = run.figure("residuals", misses="ratios").drawing.panels[0].Scatter.values()[0]["y"]
    assert np.abs(ratios - 1).max() < 0.15


@pytest.mark.parametrize("method", ["mcmc", "vi"])
def test_the_dragged_ball(cases, method):
    g = kohlab.fit(cases / "dragged_ball", method=method).summary()["parameters"]["g"]
    assert abs(g["mean"] - 9.8) < 2 * g["sd"] < 1.2


def test_the_orthogonal_discrepancy_finds_the_l2_value_and_narrows():
    few, many = (
        kohlab.Model(problems.ball_drop(count), discrepancy="orthogonal").fit().draws["g"]
        for count in (30, 120)
    )
    assert abs(many.mean() - 7.49) < 2.5 * many.std() < 1.6 * few.std() < 0.25


def test_a_truncated_series_gives_its_breakdown_scale():
    problem, truth = problems.truncated_series(100)
    draws = kohlab.Model(problem, method="vi").fit().draws
    assert all(
        abs(draws[name].mean() - value) < 3 * draws[name].std() for name, value in truth.items()
    )
    assert np.log(draws["Lambda"]).std() < 0.35  # the prior's is 0.98


@pytest.mark.parametrize(("kind", "method"), [("orthogonal", "hmc"), ("scaled", "map")])
def test_other_methods_and_closure(kind, method):
    problem = decay("x^r", discrepancy=kind) | {"fit": {"method": method}}
    assert kohlab.Model(problem).fit().converged
    assert kohlab.closure(problem, 2).cases["converged"].all()


def test_the_curves_of_a_shaped_discrepancy_meet_where_the_theory_holds():
    curves = discrepancy_curves(load_data(as_problem("dragged-ball")))["acceleration"]
    spreads = (curves.draws - curves.simulator).std(0)
    assert spreads[0] == 0 < spreads[-1] and abs(curves.at["g"] - 9.8) < 0.6


def test_a_size_that_the_data_leave_open_is_never_plainly_good(tmp_path):
    problem, _ = problems.truncated_series(3)  # its first terms left out nearly cancel
    verdict = kohlab.fit(problem, tmp_path / "run", method="map").summary()["verdict"]
    assert any("rest on the prior of Lambda" in reason for reason in verdict["reasons"])
