"""How a parameter is quoted, against distributions whose answers are known."""

import json
import shutil

import numpy as np
import pytest
from scipy import signal, stats

import kohlab
from kohlab.analysis.quoting import choose_quote
from kohlab.classical.result import matched_normals
from kohlab.problem.schema import Parameter
from kohlab.runs.quote import Quote, cautions_of, quotes_of

WIDE = Parameter(prior="uniform", low=-50, high=50)
POSITIVE = Parameter(prior="uniform", low=0, high=50)
DECADES = Parameter(prior="log_uniform", low=1e-6, high=1)


def exact(distribution, count=4000):
    shares = (np.random.default_rng(0).permutation(count) + 0.5) / count
    return distribution.ppf(shares)


@pytest.mark.parametrize(
    ("draws", "parameter", "text"),
    [
        (exact(stats.norm(7.59, 0.53)), WIDE, "7.59 ± 0.53"),
        # e^±0.6 is 1.82 and 0.55, and -ln 0.05 is 3.0.
        (exact(stats.lognorm(0.6)), WIDE, "1.00 +0.82 −0.45"),
        (exact(stats.lognorm(3)), Parameter(), "1.0 (68%: 0.050 to 20)"),
        (exact(stats.expon()), POSITIVE, "< 3.0 (95%)"),
        (50 - exact(stats.expon()), POSITIVE, "> 47.0 (95%)"),
        (exact(stats.uniform(0, 30)), POSITIVE, "< 28.5 (95%)"),
        (exact(stats.uniform(0, 50)), POSITIVE, "25 ± 14"),
        (exact(stats.norm(3, 1)), POSITIVE, "3.0 ± 1.0"),
        (10 ** exact(stats.uniform(-6, 4)), DECADES, "< 0.0063 (95%)"),
        (10 ** exact(stats.norm(-3, 0.7)), DECADES, "0.0010 (68%: 0.00020 to 0.0050)"),
        (np.zeros(1), POSITIVE, "0 (at its bound)"),
        (np.full(1, 2.5), POSITIVE, "2.5"),
        (np.repeat([1.0, 2.0], [30, 70]), Parameter(levels=[1, 2, 3]), "1 (30%) or 2 (70%)"),
        (
            np.append(exact(stats.norm(-2, 0.2), 1000), exact(stats.norm(3, 0.5), 3000)),
            WIDE,
            "-2.00 ± 0.20 (25%) or 3.00 ± 0.50 (75%)",
        ),
    ],
)
def test_each_shape_has_its_quote(draws, parameter, text):
    assert str(choose_quote(draws, parameter)) == text


def test_many_narrow_peaks_are_counted():
    rng = np.random.default_rng(0)
    draws = rng.integers(8, size=2000) + 0.03 * rng.standard_normal(2000)
    assert str(choose_quote(draws, WIDE)).startswith("8 peaks (90%: ")


def test_the_noise_of_a_short_chain_is_neither_a_peak_nor_a_skew():
    noise = np.random.default_rng(0).standard_normal((100, 1200))
    kinds = [choose_quote(chain, WIDE).kind for chain in signal.lfilter([1], [1, -0.5], noise)]
    assert "peaks" not in kinds and kinds.count("mean") >= 98


def test_the_verdict_and_the_quote_agree(limit_run):
    summary = limit_run.summary()
    limit = np.quantile(limit_run.posterior()["posterior/g"], 0.95)
    quote = quotes_of(summary)["g"]
    assert (quote.kind, quote.value) == ("upper_limit", pytest.approx(limit))
    assert summary["quotes"]["g"]["text"] == str(quote) == limit_run.parameters.loc["g", "quote"]
    assert str(quote) in str(limit_run) and limit_run.parameters.loc["g", "unit"] == "m/s²"
    assert any(text.startswith("g piles up on its lower bound") for text in cautions_of(summary))


def test_a_first_look_says_so_wherever_it_goes(ball_run):
    assert "Confirm it with MCMC" in cautions_of(ball_run.summary())[0]


@pytest.mark.parametrize(
    ("reasons", "multimodal", "moments", "text"),
    [
        ([], [], {}, "1.56 ± 0.10"),
        ([], [], {"q95": 1.95}, "1.56 (90%: 1.39 to 1.95)"),
        (["a piles up on its lower bound, 0: the data want"], [], {}, "< 1.72 (95%)"),
        (["a piles up on its upper bound, 3: the data want"], [], {}, "> 1.39 (95%)"),
        (["There are separate peaks in a."], ["a"], {}, "several peaks (90%: 1.39 to 1.72)"),
    ],
)
def test_a_run_of_the_first_release_is_quoted(cases, tmp_path, reasons, multimodal, moments, text):
    folder = shutil.copytree(cases.parent / "runs/saved/format-1-campaign", tmp_path / "run")
    summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    summary["verdict"]["reasons"], summary["diagnostics"]["multimodal"] = reasons, multimodal
    summary["parameters"]["a"] |= moments
    (folder / "summary.json").write_text(json.dumps(summary), encoding="utf-8")
    table = kohlab.Run(folder).parameters
    assert table.loc["a", "quote"] == text
    assert all(reason in table.loc["a", "cautions"] for reason in reasons)


def test_a_small_limit_keeps_its_digits():
    assert str(Quote("upper_limit", 3.21e-7, 1e-7, level=0.95)) == "< 3.2e-7 (95%)"


def test_a_chain_that_sticks_in_a_tail_makes_no_peak():
    stuck = np.insert(exact(stats.norm(), 2000), 700, np.linspace(2.9, 3, 50))
    assert choose_quote(stuck, WIDE).kind == "mean"


def test_the_mirrored_draws_of_a_least_squares_fit_have_one_peak():
    rng = np.random.default_rng(0)
    draws = np.hstack([matched_normals(1000, 2, rng) @ rng.normal(size=(2, 2)) for _ in range(100)])
    assert {choose_quote(column, WIDE).kind for column in draws.T} == {"mean"}
