import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import kohlab
from classical.problems import WIDE, linear_fit, noisy_line, observable, problem
from kohlab.analysis import comparison
from kohlab.problem.file import as_problem
from kohlab.runs.writer import create_run

X, Y = noisy_line()


def polynomial(terms, x=X, y=Y):
    formula = " + ".join(f"c{k}*x^{k}" for k in range(terms))
    given = observable(formula, x, y, 0.1, extra_noise=False)
    return problem({f"c{k}": WIDE for k in range(terms)}, given)


def left_out(terms):
    """Each point's predictive distribution, by refitting without it."""
    design, moments = np.vander(X, terms, increasing=True), []
    for row in range(len(X)):
        best, covariance = linear_fit(
            np.delete(design, row, 0), np.delete(Y, row), 0.01 * np.eye(19)
        )
        moments.append((design[row] @ best, np.sqrt(0.01 + design[row] @ covariance @ design[row])))
    return stats.norm(*np.transpose(moments))


@pytest.fixture(scope="module")
def runs(make_run):
    return [make_run(polynomial(terms), "fit", method="chi2") for terms in (3, 2)]


def test_the_ranking_matches_refitting(runs):
    scores = {"fit": left_out(3).logpdf(Y), "fit (2)": left_out(2).logpdf(Y)}
    best, worst = sorted(scores, key=lambda label: -scores[label].sum())
    ranking, gaps = comparison.loo_ranking(runs), scores[worst] - scores[best]
    assert ranking["run"].tolist() == [best, worst]
    assert_allclose(ranking["elpd_loo"], [scores[best].sum(), scores[worst].sum()], atol=0.3)
    assert_allclose(ranking["difference"], [0, gaps.sum()], atol=0.3)
    assert_allclose(ranking["difference_se"], [0, np.sqrt(20) * gaps.std()], rtol=0.15)


def test_only_runs_on_the_same_observations_are_ranked(runs, make_run):
    backwards = make_run(polynomial(2, X[::-1], Y[::-1]), method="chi2")
    assert comparison.loo_ranking([runs[1], backwards])["difference_se"].max() < 1e-4
    other = make_run(polynomial(2, X, Y + 0.01), "other", method="chi2")
    with pytest.raises(kohlab.InputError, match='"other" did not fit the same observations'):
        comparison.loo_ranking([*runs, other])
    assert list(comparison.differences([runs[1], other]).index) == ["observables.y0.observations"]


def test_differences_are_only_what_differs(runs, make_run):
    table = comparison.differences([runs[1], make_run(polynomial(2), "b", method="l2", seed=3)])
    assert table.T.to_dict("list") == {"fit.method": ["chi2", "l2"], "fit.seed": ["0", "3"]}
    assert comparison.differences(runs).loc["parameters.c2.sd"].tolist() == ["50", ""]
    assert comparison.differences(runs[:1]).empty


def test_tables_of_parameters_and_scores(runs):
    table = comparison.parameter_table(runs).set_index(["run", "parameter"])
    assert_allclose(table.loc["fit (2)", "mean"], np.polyfit(X, Y, 1)[::-1])
    scores = comparison.score_table(runs).set_index("run").loc["fit (2)"]
    assert_allclose(scores["loo_rmse"], np.sqrt(np.mean((left_out(2).mean() - Y) ** 2)), rtol=0.02)
    assert np.isnan(scores["test_rmse"])
    assert scores["seconds"] > 0


def test_coverage_counts_the_points_inside_each_interval(runs):
    curve, exact = comparison.coverage_curves(runs[1:]), left_out(2)
    inside = [
        np.mean((low <= Y) & (high >= Y)) for low, high in map(exact.interval, curve["nominal"])
    ]
    assert_allclose(curve["empirical"], inside, atol=0.051)


def test_a_run_without_a_result_is_refused(tmp_path):
    queued = create_run(as_problem(polynomial(2)), tmp_path / "queued")
    with pytest.raises(kohlab.InputError, match="no result: it is queued"):
        comparison.score_table([queued])
