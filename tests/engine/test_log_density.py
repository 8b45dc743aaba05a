from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kohlab.data.types import DENSE
from kohlab.model.posterior import Posterior
from kohlab.model.surrogate import frozen
from problems import UNIT, aligned, posterior_of, scattered, simulator, some_scores, values_at
from twin import Twin, kernel, normal

VARIANTS = [
    {"scheme": scheme, "discrepancy": discrepancy}
    for scheme in ("integrated", "modular")
    for discrepancy in ("gp", "none")
]
KERNELS = [
    {"kernel": "squared_exponential", "discrepancy_kernel": "matern12"},
    {"kernel": "matern12", "discrepancy_kernel": "matern32"},
    {"kernel": "matern32", "discrepancy_kernel": "matern52"},
    {"kernel": "matern52", "discrepancy_kernel": "squared_exponential"},
    {"kernel": "matern", "nu": 3.7, "discrepancy_kernel": "matern", "discrepancy_nu": 0.8},
    {"kernel_form": "product", "discrepancy_form": "product", "discrepancy_kernel": "matern12"},
    {"mean": "linear", "discrepancy_mean": "constant"},
    {"mean": "constant", "discrepancy_mean": "linear"},
]


def label(settings):
    return "-".join(map(str, settings.values()))


def twin_log_density(posterior, scores):
    fit, total = posterior.dataset.problem.fit, stats.norm.logpdf(scores).sum()
    for name in posterior.likelihoods:
        twin = Twin(posterior.dataset, name, values_at(posterior, scores))
        if fit.scheme == "integrated":
            total += twin.log_joint()
        elif fit.emulator_uncertainty:
            total += twin.log_joint() - twin.log_simulations()
        else:
            total += twin.log_mean_only()
    return total


def check_gradient(posterior):
    target, scores = posterior.target(), some_scores(posterior)
    values, gradients = target.gradients(scores)
    assert np.isfinite(values).all()
    np.testing.assert_allclose(values, target.values(scores), rtol=1e-9)
    steps = 1e-4 * np.eye(target.dimension)
    for point, gradient in zip(scores, gradients, strict=True):
        differences = (target.values(point + steps) - target.values(point - steps)) / 2e-4
        np.testing.assert_allclose(gradient, differences, rtol=1e-3, atol=2e-4)


def check_against_twin(posterior):
    scores = some_scores(posterior)
    expected = [twin_log_density(posterior, point) for point in scores]
    np.testing.assert_allclose(posterior.target().values(scores), expected, rtol=1e-6, atol=1e-4)
    check_gradient(posterior)


@pytest.mark.parametrize("variant", VARIANTS, ids=label)
@pytest.mark.parametrize("kernels", KERNELS, ids=label)
def test_every_variant_and_kernel(variant, kernels):
    check_against_twin(posterior_of(scattered(fit=variant, **kernels)))


@pytest.mark.parametrize("variant", VARIANTS, ids=label)
def test_matrices_built_in_blocks(variant):
    check_against_twin(
        posterior_of(scattered(101, 130, fit=variant, kernel="matern32", mean="linear"))
    )


@pytest.mark.parametrize("discrepancy", ["gp", "none"])
def test_mean_only_likelihood(discrepancy):
    fit = {"emulator_uncertainty": False, "discrepancy": discrepancy}
    check_against_twin(posterior_of(scattered(fit=fit)))


@pytest.mark.parametrize("fit", [{}, {"emulator_uncertainty": False, "discrepancy": "none"}])
def test_full_covariance(fit):
    covariance = 0.002 * (np.eye(9) + 0.9 ** np.abs(np.subtract.outer(range(9), range(9))))
    problem = scattered(fit=fit, covariance=pd.DataFrame(covariance), error=None)
    check_against_twin(posterior_of(problem))


@pytest.mark.parametrize("scheme", ["modular", "integrated"])
def test_shared_and_fixed_parameters_with_log10_and_sons_priors(scheme):
    problem = scattered(fit={"scheme": scheme, "hyperpriors": "son"}, transform="log10")
    other = scattered(seed=5)["observables"]["y"]
    other["simulations"] = other["simulations"].rename(columns={"b": "c"})
    problem["observables"]["y"]["parameters"] = ["a", "b"]
    problem["observables"]["other"] = other | {"parameters": ["c", "a"]}
    problem["parameters"]["c"] = {"fixed": 0.3}
    posterior = posterior_of(problem)
    assert posterior.parameters.free == ["a", "b"]
    check_against_twin(posterior)


def with_noise(problem):
    runs = problem["observables"]["y"]["simulations"]
    runs["mc"] = 0.01 + 0.05 * runs.a * runs.x
    runs["y"] += np.random.default_rng(0).normal(0, runs.mc)
    problem["observables"]["y"]["simulation_error"] = "mc"
    return problem


@pytest.mark.parametrize("variant", VARIANTS, ids=label)
def test_noisy_simulations(variant):
    check_against_twin(posterior_of(with_noise(scattered(fit=variant))))


@pytest.mark.parametrize("variant", VARIANTS, ids=label)
def test_warped_axes(variant):
    problem = scattered(s=60, fit=variant, kernel="matern32")
    runs = problem["observables"]["y"]["simulations"]
    runs[["x", "a"]] = 1e-3 ** (1 - runs[["x", "a"]] / runs[["x", "a"]].max())
    runs["y"] = np.log(runs.a) * runs.w + np.log(runs.x) * runs.b
    problem["parameters"]["b"] = {}
    posterior = posterior_of(problem)
    assert (posterior.sources["y"].warps[[0, 2]] > 5).all()
    check_against_twin(posterior)


@pytest.mark.parametrize("scheme", ["modular", "integrated"])
@pytest.mark.parametrize("emulator", ["shared", "components", "groups", "per_point", "dense"])
@pytest.mark.parametrize("plain", [True, False], ids=["plain", "logged-noisy"])
def test_gradient_of_campaigns(scheme, emulator, plain):
    settings = {"emulator": emulator, "kernel": "matern32", "mean": "zero"}
    problem = aligned(12, 11 if emulator == "groups" else 4, fit={"scheme": scheme}, **settings)
    if not plain:
        with_noise(problem)["observables"]["y"] |= {
            "emulator_transform": "log",
            "noise": "student_t",
        }
    posterior = posterior_of(problem)
    check_gradient(posterior)
    posterior.anchor_at(some_scores(posterior, seed=2))
    check_gradient(posterior)


def test_gradient_of_a_scattered_logarithm():
    check_gradient(posterior_of(scattered(emulator_transform="log", kernel="matern32")))


def test_the_anchor_holds_part_of_the_determinant():
    posterior = posterior_of(aligned(8, 6, fit={"discrepancy": "none"}, extra_noise=False))
    (here, anchor), own = some_scores(posterior, 2), posterior.likelihoods["y"]
    plain = posterior.target().values(here[None])[0]
    posterior.anchor_at(anchor[None])

    def log_determinant(scores):
        theta = posterior.prior.values(scores[None])[:, :2]
        scale = np.array([[stats.pareto(4).ppf(stats.norm.cdf(here[2]))]])
        error = np.tril(own.source.at(own.observed.inputs)(theta, scale, False).covariance[0])
        return np.linalg.slogdet(error + np.tril(error, -1).T + np.diag(own.noise.reported))[1]

    change = 0.3 * (log_determinant(here) - log_determinant(anchor))
    assert abs(change) > 0.01
    assert posterior.target().values(here[None])[0] == pytest.approx(plain + change, abs=1e-4)


@pytest.mark.parametrize("emulator", ["shared", "components", "sparse"])
def test_gradient_of_the_mean_alone(emulator):
    check_gradient(posterior_of(aligned(fit={"emulator_uncertainty": False}, emulator=emulator)))


def formula_problem(fit, **settings):
    return scattered(fit=fit, simulations=None, formula="3 + sin(3*x*a) + b*w + a*b", **settings)


def test_discrepancy_is_independent_across_names():
    problem = formula_problem({}, inputs=["x", "w", "shot"])
    seen = problem["observables"]["y"]["observations"]
    seen["shot"] = list("ABABCCABA")
    posterior = posterior_of(problem)
    scores = some_scores(posterior)[0]
    v = posterior.named(scores)
    x, lengths = seen[["x", "w"]].to_numpy(), [v[f"y.discrepancy_length.{k}"] for k in "xw"]
    same = np.equal.outer(seen.shot.to_numpy(object), seen.shot.to_numpy(object))
    covariance = kernel(x, x, lengths, v["y.discrepancy_sd"]) * same
    covariance += np.diag(seen.e.fillna(0) ** 2 + v["y.noise_sd"] ** 2)
    spread, misses = seen.y.std(ddof=0), seen.y - simulator(seen.x, seen.w, v["a"], v["b"])
    expected = normal(misses / spread, covariance / spread**2) + stats.norm.logpdf(scores).sum()
    assert posterior.target().values(scores[None])[0] == pytest.approx(expected, abs=1e-6)
    check_gradient(posterior)


def test_student_noise_without_a_discrepancy():
    problem = formula_problem({"discrepancy": "none"}, noise="student_t", noise_dof=3)
    seen, posterior = problem["observables"]["y"]["observations"], posterior_of(problem)
    scores = some_scores(posterior)[0]
    v, spread = posterior.named(scores), seen.y.std(ddof=0)
    misses = (seen.y - simulator(seen.x, seen.w, v["a"], v["b"])) / spread
    scales = np.hypot(seen.e.fillna(0), v["y.noise_sd"]) / spread
    expected = stats.t(3, scale=scales).logpdf(misses).sum() + stats.norm.logpdf(scores).sum()
    assert posterior.target().values(scores[None])[0] == pytest.approx(expected, abs=1e-6)
    check_gradient(posterior)


def test_student_noise_by_precisions_integrates_to_students_t():
    """With a vanishing δ, averaging over the precisions must give the closed form."""
    tiny = {"discrepancy_sd": {"prior": "uniform", "low": 0, "high": 1e-9}}
    closed = posterior_of(formula_problem({"discrepancy": "none"}, noise="student_t"))
    latent = posterior_of(formula_problem({}, noise="student_t", hyperpriors=tiny))
    scores = np.random.default_rng(0).standard_normal((40000, len(latent.unknowns)))
    scores[:, :3] = point = [0.3, -0.3, -0.5]
    likelihoods = latent.target().values(scores) - stats.norm.logpdf(scores[:, 3:]).sum(1)
    average = np.logaddexp.reduce(likelihoods) - np.log(len(scores))
    assert average == pytest.approx(closed.target().values(np.array([point]))[0], abs=0.04)


@pytest.mark.parametrize("settings", [{}, {"normalisation_error": 0.05}])
def test_gradient_of_student_noise_with_processes(settings):
    check_gradient(posterior_of(scattered(noise="student_t", **settings)))


def test_a_matrix_that_is_not_positive_definite_is_rejected():
    posterior = posterior_of(scattered(fit={"scheme": "integrated"}))
    likelihood = posterior.likelihoods["y"]
    likelihood.noise.reported = likelihood.noise.reported - 0.5  # so that only a large σ is valid
    scores = some_scores(posterior, 4)
    scores[:, 2] = [2.0, -3.0, 2.0, np.nan]
    values, gradients = posterior.target().gradients(scores)
    assert list(np.isfinite(values)) == [True, False, True, False]
    assert not np.isnan(values).any() and np.isfinite(gradients).all()
    assert values[0] == pytest.approx(posterior.target().values(scores[:1])[0])


@pytest.mark.parametrize("variant", VARIANTS, ids=label)
def test_wild_proposals_never_give_nan(variant):
    posterior = posterior_of(scattered(fit=variant))
    sizes = np.repeat([3, 30, 1e3, 1e200], 25)[:, None]
    values, gradients = posterior.target().gradients(sizes * some_scores(posterior, 100))
    assert not np.isnan(values).any() and (values < np.inf).all() and np.isfinite(gradients).all()


def test_duplicates_without_error_can_be_factorised():
    seen = pd.DataFrame({"x": [0.1, 0.1, 0.5, 0.9], "y": [1.0, 1.0, 2.0, 2.5], "e": [0, 0, 0, 0.1]})
    observable = {"observations": seen, "inputs": ["x"], "output": "y", "error": "e"}
    observable |= {"formula": "a * x", "extra_noise": False}
    posterior = posterior_of({"parameters": {"a": UNIT}, "observables": {"y": observable}})
    assert np.isfinite(posterior.target().values(some_scores(posterior, 20))).all()


@pytest.mark.parametrize("emulated", [False, True])
def test_the_low_rank_surrogate_follows_the_exact_density(emulated):
    direct = {"simulations": None, "formula": "3 + sin(3*x*a) + b*x", "inputs": ["x"]}
    problem = scattered(900, **direct)
    if emulated:
        x, a, b = np.random.default_rng(0).uniform(size=(3, 25))
        runs = pd.DataFrame({"x": x, "a": a, "b": b, "y": 3 + np.sin(3 * x * a) + b * x})
        problem = scattered(900, simulations=runs, inputs=["x"])
    gridded = posterior_of(problem)
    dense = {"y": replace(gridded.dataset.observables["y"], resolution=DENSE)}
    posterior = Posterior(replace(gridded.dataset, observables=dense), gridded.sources)
    scores, exact = some_scores(posterior), posterior.target()
    scores[:, :2] = scores[0, :2]  # where the emulator's covariance is frozen
    if emulated:
        scores[:, -1] = stats.norm.ppf(0.75)  # τ at its root mean square
    cheap = frozen(posterior, scores)
    surrogate, seen = cheap.target(), posterior.columns_of(cheap)
    assert surrogate.cost < exact.cost / 8
    (values, gradients), expected = surrogate.gradients(scores[:, seen]), exact.gradients(scores)
    values += stats.norm.logpdf(np.delete(scores, seen, 1)).sum(1)
    np.testing.assert_allclose(values, expected[0], atol=0.1)
    own = slice(2 * emulated, len(seen))
    np.testing.assert_allclose(gradients[:, own], expected[1][:, own], rtol=0.02, atol=0.1)
