import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kohlab
from kohlab.analysis import predictions
from kohlab.analysis.predictions import at_measurements, at_new_inputs, compare
from kohlab.model import prediction
from kohlab.model.joint import joint_at
from kohlab.model.means import SimulatorMean
from problems import aligned, posterior_of, scattered, some_scores, values_at
from twin import Twin, normal

NEW = pd.DataFrame(np.random.default_rng(3).uniform(size=(230, 2)), columns=["x", "w"])
COVARIANCE = pd.DataFrame(0.002 * (np.eye(9) + 0.7))


@pytest.mark.parametrize("scheme", ["modular", "integrated"])
@pytest.mark.parametrize("part", ["process", "simulator", "discrepancy"])
def test_predictions_mix_the_conditional_normals(scheme, part, monkeypatch):
    monkeypatch.setattr(prediction, "_piece_size", lambda _: 100)
    posterior = posterior_of(scattered(fit={"scheme": scheme}))
    scores = some_scores(posterior)
    means, variances = [], []
    for point in scores:
        twin = Twin(posterior.dataset, "y", values_at(posterior, point), NEW.to_numpy())
        prior = {"process": twin.f + twin.delta, "simulator": twin.f, "discrepancy": twin.delta}
        mean, variance = twin.given(prior[part], twin.new)
        means.append(mean + twin.centre * (part != "discrepancy"))
        variances.append(variance)
    table = at_new_inputs(posterior, "y", posterior.named(scores), NEW, part)
    np.testing.assert_allclose(table["mean"], np.mean(means, 0), atol=1e-6)
    np.testing.assert_allclose(
        table["sd"] ** 2, np.mean(variances, 0) + np.var(means, 0), atol=1e-7
    )
    for column, level in [("q05", 0.05), ("q50", 0.5), ("q95", 0.95)]:
        below = stats.norm(means, np.sqrt(variances)).cdf(table[column].to_numpy()).mean(0)
        np.testing.assert_allclose(below, level, atol=1e-3)


@pytest.mark.parametrize("scheme", ["modular", "integrated"])
@pytest.mark.parametrize("emulator", ["shared", "components", "dense"])
def test_pointwise_predictions_are_the_diagonal_of_joint_ones(scheme, emulator):
    problem = aligned(12, emulator=emulator, discrepancy_mean="linear", fit={"scheme": scheme})
    observable = problem["observables"]["y"]
    for key in ("observations", "simulations"):
        observable[key] = observable[key].assign(shot=lambda t: np.where(t.x > 0.5, "a", "b"))
    observable["inputs"] = ["x", "w", "shot"]
    posterior, new = posterior_of(problem), NEW[:8].assign(shot=list("abababab"))
    likelihood = posterior.likelihoods["y"]
    arguments = posterior.arguments("y", posterior.named(some_scores(posterior)))
    found = prediction.predict_at(likelihood, *arguments, new)
    for row, draw in enumerate(zip(*arguments, strict=True)):
        mean, covariance = joint_at(likelihood, new)(*draw)
        np.testing.assert_allclose(found.process_mean[row], mean, atol=1e-7)
        np.testing.assert_allclose(found.process_variance[row], np.diag(covariance), atol=1e-7)


def test_the_slopes_of_an_emulators_mean_are_its_differences():
    problem = scattered(mean="linear")
    problem["parameters"] = {"b": problem["parameters"]["b"], "a": {"fixed": 0.3}}
    simulator = SimulatorMean(posterior_of(problem), "y")
    up, down = simulator(np.array([[0.4001], [0.3999]]))
    np.testing.assert_allclose(simulator.slopes(np.array([0.4])), [(up - down) / 2e-4], rtol=1e-5)


def test_very_many_measurements_are_mixed_over_few_draws():
    problem = scattered(n=50_000, simulations=None, formula="a * x + b * w")
    posterior = posterior_of(problem | {"fit": {"discrepancy": "none"}})
    draws = posterior.named(some_scores(posterior, 1000))
    assert at_measurements(posterior, "y", draws).process_mean.shape == (40, 50_000)


@pytest.mark.parametrize("settings", [{}, {"covariance": COVARIANCE, "error": None}])
def test_fitted_points_are_left_out(settings):
    posterior = posterior_of(scattered(**settings))
    scores = some_scores(posterior, 1)
    table = compare(posterior, "y", at_measurements(posterior, "y", posterior.named(scores)))
    twin = Twin(posterior.dataset, "y", values_at(posterior, scores[0]))
    for row, point in table.iterrows():
        (mean,), (variance,) = twin.given(twin.f + twin.delta, [row], without=row)
        measurement = stats.norm(twin.centre + mean, np.sqrt(variance + twin.noise[row, row]))
        assert point["mean"] == pytest.approx(measurement.mean(), abs=1e-6)
        assert point["sd"] ** 2 == pytest.approx(variance, abs=1e-7)
        assert point["sd_measurement"] == pytest.approx(measurement.std(), abs=1e-6)
        assert point["pit"] == pytest.approx(measurement.cdf(point["observed"]), abs=1e-5)
        rest = np.arange(len(twin.data)) != row  # whose errors, if correlated, tell of this one's
        score = normal(twin.data, twin.joint) - normal(twin.data[rest], twin.joint[rest][:, rest])
        assert point["log_score"] == pytest.approx(score, abs=1e-4)


def line_problem(**settings):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=60)
    table = pd.DataFrame({"x": x, "y": 2 + 3 * x + rng.normal(0, 0.1, 60), "e": 0.1})
    wide = {"prior": "normal", "mean": 0, "sd": 1000}
    observable = {"observations": table[:20], "test": table[20:], "inputs": ["x"], "output": "y"}
    observable |= {"error": "e", "extra_noise": False, "formula": "a + b * x"} | settings
    fit = {"discrepancy": "none", "method": "map"}
    return table, {
        "parameters": {"a": wide, "b": wide},
        "observables": {"y": observable},
        "fit": fit,
    }


def test_a_straight_line_against_least_squares(tmp_path):
    table, problem = line_problem()
    run = kohlab.fit(problem, tmp_path / "run")
    basis = np.column_stack([np.ones(60), table.x])
    hat = basis @ np.linalg.pinv(basis[:20])
    fitted, sd = hat @ table.y[:20], 0.1 * np.linalg.norm(hat, axis=1)
    predicted = run.predict(table[["x"]])
    assert (np.abs(predicted["mean"] - fitted) < 0.12 * sd).all()
    np.testing.assert_allclose(predicted["sd"], sd, rtol=0.08)

    misses, figures = table.y - fitted, run.summary()["observables"]["y"]
    assert figures["test_rmse"] == pytest.approx(np.sqrt(np.mean(misses[20:] ** 2)), rel=0.02)
    inside = np.abs(misses[20:]) < 1.645 * np.hypot(sd[20:], 0.1)
    assert figures["test_coverage_90"] == pytest.approx(inside.mean(), abs=0.03)
    left_out = misses[:20] / (1 - np.diag(hat))
    assert figures["loo_rmse"] == pytest.approx(np.sqrt(np.mean(left_out**2)), rel=0.02)


def test_prediction_at_the_variational_mean(tmp_path):
    table, problem = line_problem()
    run = kohlab.fit(problem, tmp_path / "run", method="vi", predict_at="mean")
    a, b = (run.summary()["parameters"][name]["estimate"] for name in "ab")
    predicted = run.predict(table[["x"]])
    np.testing.assert_allclose(predicted["mean"], a + b * table.x)
    assert (predicted["sd"] == 0).all()


def test_log10_predictions_come_in_the_users_units():
    posterior = posterior_of(scattered(transform="log10"))
    table = at_new_inputs(
        posterior, "y", posterior.named(some_scores(posterior, 1)), NEW, "process"
    )
    exact = stats.lognorm(table["log10_sd"] * np.log(10), scale=10 ** table["log10_mean"])
    for column, values in [("mean", exact.mean()), ("sd", exact.std()), ("q95", exact.ppf(0.95))]:
        np.testing.assert_allclose(table[column], values, rtol=1e-6)
    assert table["mean"].between(2, 6).all()


def test_chi2_errors_stay_exact_when_few_draws_can_be_afforded(tmp_path, monkeypatch):
    monkeypatch.setattr(predictions, "_SECONDS", 0.0)
    table, problem = line_problem()
    basis = np.column_stack([np.ones(60), table.x])
    run = kohlab.fit(problem, tmp_path / "run", method="chi2")
    predicted, hat = run.predict(table[["x"]]), basis @ np.linalg.pinv(basis[:20])
    np.testing.assert_allclose(predicted["mean"], hat @ table.y[:20], rtol=1e-6)
    birge = run.summary()["parameters"]["a"]["sd"] / np.linalg.norm(np.linalg.pinv(basis[:20])[0])
    np.testing.assert_allclose(predicted["sd"], birge * np.linalg.norm(hat, axis=1), rtol=1e-5)
