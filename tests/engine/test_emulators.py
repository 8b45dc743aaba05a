from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from benchmarks import campaigns

import kohlab
from kohlab.analysis.emulators import check_emulators
from kohlab.data.load import load_data
from kohlab.model import linalg
from kohlab.model.emulators.dense import DenseEmulator
from kohlab.model.emulators.recipe import Form, Recipe
from kohlab.model.emulators.sparse import SparseEmulator
from kohlab.model.size import check_size
from kohlab.model.unknowns import RMS_ERROR_SCALE, hyperpriors
from kohlab.problem.file import parse_problem
from kohlab.problem.schema import Hyperpriors, Observable
from problems import UNIT, aligned, posterior_of, scattered, simulator
from twin import kernel

SETTINGS = Observable(observations="y.csv", simulations="z.csv", output="y")
PRIORS = hyperpriors("default", Hyperpriors())
RECIPE = Recipe("y", ["a", "b"], SETTINGS, PRIORS, Form("dense", "matern32"))
THETA = np.random.default_rng(9).uniform(0.1, 0.9, (40, 2))


def dataset_of(problem):
    return load_data(parse_problem(problem, Path.cwd()))


def emulate(emulator, inputs, theta=THETA):
    moments = emulator.at(inputs)(theta, None, False)
    sd = emulator.scale.width * np.sqrt(linalg.diagonal(moments.covariance))
    return emulator.scale.restore(moments.mean), sd


def truth(inputs, theta=THETA):
    return simulator(inputs.x.to_numpy(), inputs.w.to_numpy(), theta[:, :1], theta[:, 1:])


@pytest.mark.parametrize("kind", ["shared", "components", "groups", "per_point", "dense", "sparse"])
@pytest.mark.parametrize("where", ["simulated points", "new points"])
def test_emulators_are_accurate_and_know_their_error(kind, where):
    likelihood = posterior_of(aligned(30, 20, emulator=kind)).likelihoods["y"]
    inputs = likelihood.observed.inputs
    if where == "new points":
        inputs = pd.DataFrame(
            np.random.default_rng(1).uniform(0.2, 0.8, (20, 2)), columns=["x", "w"]
        )
    mean, sd = emulate(likelihood.source, inputs)
    errors = mean - truth(inputs)
    assert likelihood.source.kind == kind and errors.std() < 0.04 * truth(inputs).std()
    assert np.mean(np.abs(errors) < 1.645 * sd) > 0.8 and np.mean(sd) < 8 * errors.std()


def test_new_points_follow_the_kronecker_product_exactly():
    posterior = posterior_of(aligned(12, 7, emulator="shared", kernel="matern52", mean="zero"))
    emulator, campaign = (
        posterior.sources["y"],
        posterior.dataset.observables["y"].simulations.campaign,
    )
    new = pd.DataFrame({"x": [0.3, 0.6], "w": [0.5, 0.2]})
    centre, weights, _ = emulator._interpolation(new)
    over_x = emulator._interpolation._factors[1][2].hyperparameters[0]

    def blocks(known, wanted, hyper):
        lengths, (sd, nugget) = hyper[:-2] * np.ptp(known, axis=0), hyper[-2:]
        own = kernel(known, known, lengths, sd) + (nugget**2 + 1e-8 * sd**2) * np.eye(len(known))
        return own, kernel(wanted, known, lengths, sd)

    warped = emulator.process.points, emulator.coordinates(new, THETA[:3])[:, 0]
    by_theta = blocks(*warped, emulator.hyperparameters[0])
    by_x = blocks(campaign.points.to_numpy(), new.to_numpy(), over_x)
    table = (campaign.output - campaign.output.mean(0)) / campaign.output.std(0)
    dense = np.kron(by_theta[1], by_x[1]) @ np.linalg.solve(
        np.kron(by_theta[0], by_x[0]), table.ravel()
    )
    widths = weights[:, 0] / np.linalg.solve(by_x[0], by_x[1].T)[0]
    expected = centre + widths * dense.reshape(3, 2)
    np.testing.assert_allclose(emulate(emulator, new, THETA[:3])[0], expected, atol=1e-4)


def test_components_keep_what_they_truncate_as_error():
    problem = aligned(30, 40, emulator="components")
    runs = problem["observables"]["y"]["simulations"]
    # Smooth in θ, but in more directions than there are components.
    waves = np.random.default_rng(0).normal(0, 4, (3, 40))
    runs["y"] += 0.07 * np.sin(
        np.tile(waves[0], 30) * runs.a + np.tile(waves[1], 30) * runs.b + np.tile(waves[2], 30)
    )
    likelihood = posterior_of(problem).likelihoods["y"]
    assert len(likelihood.source.outputs) == 10
    inputs = likelihood.observed.inputs.iloc[:40]
    mean, sd = emulate(likelihood.source, inputs)
    errors = mean - truth(inputs) - 0.07 * np.sin(THETA @ waves[:2] + waves[2])
    assert (
        likelihood.source._rest.std() > 0.005 and 0.6 < (errors / sd).std() / RMS_ERROR_SCALE < 1.2
    )


def test_gaps_keep_the_fast_path_and_are_reported():
    problem = aligned(40, 8)
    runs = problem["observables"]["y"]["simulations"]
    runs.loc[np.random.default_rng(0).uniform(size=len(runs)) < 0.1, "y"] = np.nan
    runs.loc[:7, "y"] = np.nan  # a failed design point
    posterior = posterior_of(problem)
    emulator, inputs = posterior.sources["y"], posterior.likelihoods["y"].observed.inputs
    assert emulator.kind != "dense" and emulator.outputs.shape[2] == 39
    assert len(emulator.validation.actual) == runs["y"].count() and posterior.dataset.notes
    mean, sd = emulate(emulator, inputs)
    errors = mean - truth(inputs)
    assert errors.std() < 0.01 and np.mean(np.abs(errors) < 1.645 * sd) > 0.8


def test_a_logarithmic_response_is_straightened_and_doubt_still_grows_outside():
    problem = aligned(30, 6, emulator="shared", kernel="matern52", mean="zero")
    runs = problem["observables"]["y"]["simulations"]
    runs["y"] = np.log(runs.a + 0.02) * (1 + runs.x) + runs.b * runs.w
    likelihood = posterior_of(problem).likelihoods["y"]
    emulator, inputs = likelihood.source, likelihood.observed.inputs
    assert emulator.warps[0] > 2 and abs(emulator.warps[1]) < 0.5
    exact = (
        np.log(THETA[:, :1] + 0.02) * (1 + inputs.x.to_numpy()) + THETA[:, 1:] * inputs.w.to_numpy()
    )
    assert (emulate(emulator, inputs)[0] - exact).std() < 2e-3
    beyond = np.column_stack([[0.9, 1.5, 3.0, -0.5], np.full(4, 0.5)])
    sd = emulate(emulator, inputs, beyond)[1].mean(1)
    assert 3 * sd[0] < sd[1] < sd[2] / 2 and sd[3] > 3 * sd[0]


def test_a_point_that_never_varies():
    problem = aligned(20, 5)
    runs = problem["observables"]["y"]["simulations"]
    runs.loc[runs.x == runs.x[1], "y"] = 7.0
    likelihood = posterior_of(problem).likelihoods["y"]
    mean, sd = emulate(likelihood.source, likelihood.observed.inputs)
    np.testing.assert_allclose(mean[:, 1], 7.0)
    assert np.isfinite(sd).all() and np.isfinite(likelihood.source.validation.sd).all()


def test_named_inputs_in_a_scattered_design():
    problem = scattered(s=120, inputs=["x", "w", "shot"])
    for key in ("observations", "simulations"):
        table = problem["observables"]["y"][key]
        table["shot"] = np.resize(["A", "B", "C"], len(table))
        table["y"] += table["shot"].map({"A": 0.0, "B": 2.0, "C": -1.0})
    likelihood = posterior_of(problem).likelihoods["y"]
    inputs = likelihood.observed.inputs
    errors = emulate(likelihood.source, inputs)[0] - truth(inputs) - np.resize([0, 2, -1], 9)
    assert errors.std() < 0.05 and abs(errors.mean()) < 0.03


def trained(emulator):
    emulator.train(lambda: None)
    return emulator


def test_cross_validation_equals_refitting_without_the_simulation():
    runs = dataset_of(scattered()).observables["y"].simulations
    emulator = trained(DenseEmulator(runs, RECIPE))
    lengths, (sd, nugget) = np.split(emulator.hyperparameters[0], [-2])
    points = emulator.process.points
    covariance = kernel(points, points, lengths, sd, "matern32") + (
        nugget**2 + 1e-8 * sd**2
    ) * np.eye(30)
    for row in (0, 17):
        rest = np.arange(30) != row
        weights = np.linalg.solve(covariance[np.ix_(rest, rest)], covariance[row, rest])
        variance = covariance[row, row] - weights @ covariance[row, rest]
        mean = runs.output.mean() + weights @ (runs.output[rest] - runs.output.mean())
        assert emulator.validation.predicted[row] == pytest.approx(mean)
        assert emulator.validation.sd[row] == pytest.approx(runs.output.std() * np.sqrt(variance))


def test_sparse_equals_dense_when_every_simulation_carries_it():
    data = dataset_of(scattered(s=80)).observables["y"]
    dense, sparse = (
        trained(DenseEmulator(data.simulations, RECIPE)),
        SparseEmulator(data.simulations, RECIPE),
    )
    sparse.restore(dense.saved())
    inputs = data.observations.inputs
    np.testing.assert_allclose(emulate(sparse, inputs), emulate(dense, inputs), atol=1e-4)
    np.testing.assert_allclose(sparse.validation.predicted, dense.validation.predicted, atol=2e-3)


def test_sparse_is_near_dense_and_better_than_its_subset():
    data = dataset_of(scattered(s=900)).observables["y"]
    runs, inputs = data.simulations, data.observations.inputs
    noisy = replace(runs, output=runs.output + np.random.default_rng(0).normal(0, 0.03, 900))
    recipe = replace(RECIPE, form=Form("dense"))
    dense, sparse = (
        trained(DenseEmulator(noisy, recipe)),
        trained(SparseEmulator(noisy, recipe, 150)),
    )
    subset = DenseEmulator(noisy.rows(np.arange(900) < 150), recipe)
    # At the nine observed inputs alone, the ratio of the misses is mostly chance.
    many = pd.DataFrame(np.random.default_rng(5).uniform(size=(300, 2)), columns=["x", "w"])
    misses = [(emulate(e, many)[0] - truth(many)).std() for e in (dense, sparse, trained(subset))]
    assert misses[1] < 1.25 * misses[0] and misses[1] < 0.7 * misses[2]
    np.testing.assert_allclose(emulate(sparse, inputs)[1], emulate(dense, inputs)[1], rtol=0.25)
    assert sparse.validation.coverage_90 == pytest.approx(0.9, abs=0.05)


def test_the_choice_is_explained_and_can_be_overridden():
    table, figures, (reason,) = check_emulators(dataset_of(aligned()))
    assert (
        "25 design points" in reason
        and "Cross-validated" in reason
        and figures["y"]["emulator"] in reason
    )
    assert table["point"].nunique() == 6 and len(table) == 150
    assert figures["y"]["emulator_rmse"] == pytest.approx(
        np.sqrt(np.mean((table.actual - table.predicted) ** 2))
    )
    assert "as you chose" in check_emulators(dataset_of(aligned(emulator="dense")))[2][0]
    with pytest.raises(kohlab.InputError, match="scattered"):
        check_emulators(dataset_of(scattered(emulator="components")))


def test_a_changed_prior_reuses_the_emulator_and_changed_data_do_not():
    problem = scattered(seed=7)
    first = posterior_of(problem).sources["y"]
    assert posterior_of(problem | {"parameters": {"a": UNIT, "b": UNIT}}).sources["y"] is first
    problem["observables"]["y"]["simulations"].loc[0, "x"] += 0.01
    assert posterior_of(problem).sources["y"] is not first


def test_too_large_for_the_variant_is_refused_with_one_that_works(tmp_path):
    problem = scattered(s=20000, fit={"scheme": "integrated"})
    with pytest.raises(kohlab.InputError, match=r"GB and .* hours.*would work with variant M"):
        kohlab.fit(problem, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    check_size(dataset_of(problem | {"fit": {}}))


@pytest.mark.slow
def test_a_campaign_over_decades_matches_the_exact_simulator():
    result = campaigns.against_the_exact_simulator(7, "log10")
    assert result["converged"] and result["shift_in_sd"] < 0.15 and result["sd_error"] < 0.12


@pytest.mark.slow
def test_jetscape_emulator(reference_data):
    check = campaigns.folded_validation(reference_data / "jetscape_raa/problem.toml")
    assert check.rmse <= 0.0228 and 0.85 <= check.coverage_90 <= 0.97
