"""Campaigns of deterministic and of noisy simulators, against the simulators themselves."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from benchmarks.closure import development, held_back
from benchmarks.closure.__main__ import measure

import kohlab
from campaigns import TRUTH, campaign, damped, problem_of
from kohlab.analysis.emulators import check_emulators
from kohlab.data.load import load_data
from kohlab.model import linalg
from kohlab.model.emulators.measured_error import folds_of, spectrum
from kohlab.problem.file import parse_problem
from problems import posterior_of


@pytest.fixture
def fitted(tmp_path_factory):
    def fit(problem, method="map", **settings):
        folder = tmp_path_factory.mktemp("campaign") / "run"
        return kohlab.fit(problem, folder, method=method, **settings).summary()

    return fit


def sd_if_truth_held(summary, truth=TRUTH):
    found = summary["parameters"]
    for name, value in truth.items():
        assert abs(found[name]["mean"] - value) < 3 * found[name]["sd"]
    return found["a"]["sd"]


def checked(problem):
    _, figures, (reason,) = check_emulators(load_data(parse_problem(problem, Path.cwd())))
    return figures["y"], reason


@pytest.mark.parametrize("method", ["mcmc", "vi", "chi2"])
@pytest.mark.parametrize("case", ["closure_damped", "closure_saturating"])
def test_closure_cases(cases, fitted, case, method):
    summary = fitted(cases / case, method)
    expected = json.loads((cases / case / "expected.json").read_text())
    assert summary["status"] == "converged"
    sd_if_truth_held(summary, {name: own["truth"] for name, own in expected.items()})


@pytest.mark.parametrize("scheme", ["modular", "integrated"])
@pytest.mark.parametrize("kind", ["shared", "components", "groups", "dense"])
def test_every_kind_holds_the_truth_of_precise_data(fitted, kind, scheme):
    problem = problem_of(campaign(10), error=1e-4, emulator=kind)
    assert sd_if_truth_held(fitted(problem, discrepancy="gp", scheme=scheme)) < 0.1


def test_a_part_of_the_closure_benchmark():
    small = [(development, 0), (development, 1), (held_back, 0), (held_back, 1), (held_back, 2)]
    fits = pd.DataFrame(
        measure(module.__name__.rpartition(".")[2], module.SIMULATORS[place].name, 0)
        for module, place in small
    )
    assert fits["converged"].all() and fits["covered"].sum() >= 0.8 * fits["parameters"].sum()
    assert fits.loc[fits["good"], "worst_pull"].max() < 4


def test_few_design_points_give_a_covariance_that_new_errors_obey():
    """The sample covariance of 15 curves would put a new one a thousand times too far away."""
    rng, sds = np.random.default_rng(0), 0.7 ** np.arange(60)
    distances = []
    for _ in range(20):
        errors, new = np.split(sds * rng.standard_normal((215, 60)), [15])
        found = spectrum(errors, ((np.delete(errors, f, 0), errors[f]) for f in folds_of(15)))
        curves = found.mixing @ errors
        covariance = curves.T @ curves + found.unseen * np.mean(errors**2) * np.eye(60)
        distances.append(np.vecdot(new, np.linalg.solve(covariance, new.T).T).mean() / 60)
    assert 0.5 < np.median(distances) < 2


def test_chi2_counts_the_emulators_error(fitted):
    problem = problem_of(campaign(7), error=1e-5)
    counted = fitted(problem, "chi2")
    bare = fitted(problem, "chi2", emulator_uncertainty=False)
    assert sd_if_truth_held(counted) > 20 * bare["parameters"]["a"]["sd"]
    assert counted["observables"]["y"]["loo_coverage_90"] > 0.7
    assert "left out of this fit" in " ".join(bare["verdict"]["reasons"])


@pytest.mark.parametrize("stated", [{"simulation_error": "mc"}, {}], ids=["stated", "fitted"])
def test_noise_averages_down(fitted, stated):
    few, many = (fitted(problem_of(campaign(count, 0.03), 0.001, **stated)) for count in (40, 240))
    assert sd_if_truth_held(many) < 0.7 * sd_if_truth_held(few)
    assert ("like Monte Carlo noise" in " ".join(many["notes"])) == (not stated)


@pytest.mark.parametrize("stated", [{"simulation_error": "mc"}, {}], ids=["stated", "fitted"])
@pytest.mark.parametrize("kind", ["auto", "shared", "components"])
def test_noisy_simulations_do_not_spoil_precise_ones(fitted, kind, stated):
    precise = campaign(15, 0.003)
    alone, joined = (
        sd_if_truth_held(fitted(problem_of(runs, emulator=kind, **stated)))
        for runs in (precise, pd.concat([precise, campaign(60, 0.2)]))
    )
    assert joined < 1.15 * alone


@pytest.mark.parametrize("stated", [{"simulation_error": "mc"}, {}], ids=["stated", "fitted"])
def test_scattered_noise_stays_out_of_the_comparison(stated):
    runs = campaign(280, 0.05).groupby(["a", "b"]).sample(1, random_state=0)
    own = posterior_of(problem_of(runs, **stated)).likelihoods["y"]
    moments = own.source.at(own.observed.inputs)(np.array([[1.1, 0.45]]), None, False)
    sd = own.source.scale.width * np.sqrt(linalg.diagonal(moments.covariance))
    assert sd.max() < 0.025
    assert (np.abs(own.source.scale.restore(moments.mean) - own.observed.output) < 4 * sd).all()


def scattered_rows(count, noise):
    return campaign(count, noise).groupby(["a", "b"], sort=False).sample(1, random_state=count)


@pytest.mark.parametrize(("shuffled", "most"), [(False, 1.15), (True, 3)])
def test_unstated_noisy_rows_beside_precise_scattered_ones(fitted, shuffled, most):
    """One level for all would make it five times wider."""
    precise = scattered_rows(70, 0.003)
    both = pd.concat([precise, scattered_rows(140, 0.3)])
    both = both.sample(frac=1, random_state=0) if shuffled else both
    alone, joined = (sd_if_truth_held(fitted(problem_of(runs, 0.02))) for runs in (precise, both))
    assert joined < most * alone


def test_noise_of_one_level_is_left_at_one():
    errors = posterior_of(problem_of(scattered_rows(200, 0.05))).sources["y"].simulations.error
    assert errors.mean() == pytest.approx(0.05, rel=0.15) and errors.max() < 1.3 * errors.min()


def test_replicates_are_their_mean_with_its_error():
    runs = campaign(10, 0.04, repeats=16)
    found = load_data(parse_problem(problem_of(runs), Path.cwd())).observables["y"].simulations
    means = runs.groupby(["a", "b", "x"], sort=False)["y"].mean()
    np.testing.assert_allclose(found.output, means)
    assert found.error.mean() == pytest.approx(0.01, rel=0.05)

    runs["mc"] = np.where(np.arange(len(runs)) < 120, 0.01, 0.04)
    runs["y"] = np.random.default_rng(0).normal(damped(runs.x, runs.a, runs.b), runs.mc)
    problem = problem_of(runs, simulation_error="mc")
    found = load_data(parse_problem(problem, Path.cwd())).observables["y"].simulations
    weights = np.r_[1e4, np.full(15, 625.0)]
    np.testing.assert_allclose(found.output, weights @ runs.y.to_numpy().reshape(16, -1) / 19375)
    np.testing.assert_allclose(found.error, 19375**-0.5)


def test_a_forgotten_input_is_not_taken_for_noise():
    runs = pd.concat([campaign(10).assign(energy=e, y=lambda t, e=e: t.y * e) for e in (1, 1.01)])
    with pytest.raises(kohlab.InputError, match='"energy" explains the difference'):
        load_data(parse_problem(problem_of(runs), Path.cwd()))
    numbered = campaign(10, 0.04, repeats=3).assign(seed=np.repeat([1, 2, 3], 120))
    assert "240 replicates" in load_data(parse_problem(problem_of(numbered), Path.cwd())).notes[0]


def test_errors_as_a_matrix_are_those_of_the_column(tmp_path):
    runs = campaign(9, 0.02).assign(mc=lambda table: 0.01 + 0.01 * table.a * table.x)
    long = load_data(parse_problem(problem_of(runs, simulation_error="mc", transform="log10")))
    for column in ("y", "mc"):
        np.savetxt(tmp_path / f"{column}.dat", runs[column].to_numpy().reshape(9, 12))
    wide = {"design": runs[["a", "b"]][::12], "simulation_error": "mc.dat", "transform": "log10"}
    saved = kohlab.save_problem(
        parse_problem(problem_of("y.dat", **wide), tmp_path), tmp_path / "to"
    )
    for dataset in (long, load_data(kohlab.load_problem(saved))):
        errors = dataset.observables["y"].simulations.error
        np.testing.assert_allclose(errors, runs.mc / runs.y / np.log(10))


@pytest.mark.parametrize(("value", "message"), [(-0.1, "below zero"), (np.nan, "no value")])
def test_a_bad_simulation_error_is_placed(tmp_path, value, message):
    runs = campaign(9, 0.02)
    runs.loc[3, "mc"] = value
    runs.to_csv(tmp_path / "runs.csv", index=False)
    with pytest.raises(
        kohlab.InputError, match=f'runs.csv, column "mc", (row|line) 5: .*{message}'
    ):
        load_data(parse_problem(problem_of("runs.csv", simulation_error="mc"), tmp_path))


def powers(x, a, b):
    return a**3 * b ** -(1 + x)


def test_the_form_follows_the_simulator_and_the_user():
    problem = problem_of(campaign(20, simulator=powers), simulator=powers)
    chosen, _ = checked(problem)
    assert (chosen["emulator_transform"], chosen["emulator_mean"]) == ("log", "linear")
    assert chosen["emulator_rmse"] < 0.1  # of outputs up to 10,000, since this form is exact
    problem["observables"]["y"] |= {
        "kernel": "matern32",
        "mean": "constant",
        "emulator_transform": "none",
    }
    own, _ = checked(problem)
    found = [own[f"emulator_{key}"] for key in ("kernel", "mean", "transform")]
    assert found == ["matern32", "constant", "none"]
    assert own["emulator_rmse"] > 20 * chosen["emulator_rmse"]


def test_a_kink_is_neither_smoothed_nor_taken_for_noise():
    def kinked(x, a, b):
        return np.abs(a - 0.8 - 0.1 * x) + np.abs(b - 0.5)

    figures, reason = checked(problem_of(campaign(40, simulator=kinked), emulator="shared"))
    assert figures["emulator_kernel"].startswith("matern") and "noise" not in reason


def test_a_logarithm_needs_outputs_of_one_sign(fitted):
    runs = campaign(9).assign(y=lambda table: table.y - 1.5)
    with pytest.raises(kohlab.InputError, match="all above zero"):
        fitted(problem_of(runs, emulator_transform="log"))


def test_the_verdict_says_what_sets_the_width(fitted):
    def reasons(count, error):
        return " ".join(fitted(problem_of(campaign(count), error))["verdict"]["reasons"])

    assert "emulator's error, not the data, sets the width of a and b" in reasons(7, 1e-5)
    assert "emulator" not in reasons(30, 0.02)


def test_the_verdict_says_when_an_emulator_is_useless(fitted):
    def wild(x, a, b):
        return np.sin(90 * a + x) * np.cos(70 * b)

    summary = fitted(problem_of(campaign(20, simulator=wild), simulator=wild))
    assert "too little to be used" in " ".join(summary["verdict"]["reasons"])


def test_the_verdict_says_when_a_design_is_too_small(fitted):
    reasons = fitted(problem_of(campaign(7), 0.05))["verdict"]["reasons"]
    assert "only 7 design points for 2 parameters" in " ".join(reasons)


def counts(x, a, b):
    return 12 * a * np.exp(-x / 2) + 8 * b + 2


@pytest.mark.parametrize(
    ("design", "repeats", "settings"),
    [
        (12, 300, {}),
        (500, 1, {"emulator": "per_point"}),
        (500, 1, {"emulator": "shared", "emulator_transform": "log"}),
    ],
)
def test_errors_that_follow_their_own_counts_bias_nothing(design, repeats, settings):
    """Weights of 1/N put a mean one count low, and a logarithm half a count."""
    runs, least = (
        campaign(design, simulator=counts, repeats=repeats),
        "emulator_transform" in settings,
    )
    runs["y"] = np.random.default_rng(0).poisson(runs.y + 10 * least).astype(float)
    problem = problem_of(runs.assign(mc=np.sqrt(runs.y)), simulation_error="mc", **settings)
    own = posterior_of(problem).likelihoods["y"]
    mean = own.source.at(own.observed.inputs)(np.array([[1.0, 0.55]]), None, False).mean[0]
    misses = own.source.scale.restore(mean) - counts(own.observed.inputs.x, 1.0, 0.55) - 10 * least
    assert abs(misses.mean()) < 0.25


def test_replicates_that_contradict_their_errors_raise_them():
    problem = problem_of(campaign(10, 0.1, repeats=4).assign(mc=0.01), simulation_error="mc")
    dataset = load_data(parse_problem(problem, Path.cwd()))
    assert dataset.observables["y"].simulations.error == pytest.approx(0.05, rel=0.1)
    assert "times as much as their errors say" in " ".join(dataset.notes)
    with pytest.raises(kohlab.InputError, match='"y" has another role'):
        load_data(parse_problem(problem_of(campaign(10), simulation_error="y"), Path.cwd()))


def test_a_logarithmic_grid_is_interpolated_and_ends_where_it_ends(fitted):
    def slow(x, a, b):
        return a * np.log1p(x / b) + 1

    runs = campaign(20).assign(x=lambda table: 10 ** (4 / 3 * table.x - 2))
    problem = problem_of(runs.assign(y=slow(runs.x, runs.a, runs.b)))
    seen = problem["observables"]["y"]["observations"]
    seen["x"] = np.geomspace(0.013, 80, 12)
    seen["y"] = slow(seen.x, **TRUTH)
    summary = fitted(problem)
    assert sd_if_truth_held(summary) < 0.01 and "do not reach" not in str(summary["verdict"])
    seen.loc[0, "x"] = 1e-4
    assert "do not reach the x of 1 measurement" in str(fitted(problem)["verdict"])
