"""The verdict says what an answer rests on."""

import numpy as np
import pytest
from benchmarks.discrepancy import problems

import kohlab
from kohlab.runs.quote import cautions_of

X = np.linspace(0, 1, 30)


def verdict_of(y, error, formula="a + b * x", more=(), own=(), **settings):
    parameters = dict.fromkeys(["a", "b", *more], problems.uniform(-10, 10))
    observables = {"y": problems.observable(X, y, error, formula) | dict(own)}
    problem = {"parameters": parameters, "observables": observables}
    summary = kohlab.fit(problem, **{"method": "vi"} | settings).summary()
    return summary, summary["verdict"]["level"], " ".join(summary["verdict"]["reasons"])


def line(sd):
    return np.random.default_rng(0).normal(1 + 2 * X, sd)


@pytest.mark.parametrize("discrepancy", ["gp", "none"])
@pytest.mark.parametrize("error", ["e", None])
def test_a_simulator_that_misses_is_never_plainly_good(discrepancy, error):
    y = line(0.02) + 0.3 * np.sin(7 * X)
    summary, level, reasons = verdict_of(y, 0.02, own={"error": error}, discrepancy=discrepancy)
    assert (
        level == "caution"
        and "are the values that fit" in reasons
        and "The scatter of" not in reasons
    )
    if error:
        rms = np.sqrt(np.polyfit(X, y, 1, full=True)[1][0] / len(X)) / 0.02
        assert summary["diagnostics"]["reliance"]["misses"]["y"] == pytest.approx(rms, rel=0.01)


def test_the_ball_without_its_shape_warns():
    summary = kohlab.fit(problems.dragged_ball(0, None).problem, method="vi").summary()
    assert summary["parameters"]["g"]["mean"] < 7 and summary["verdict"]["level"] == "caution"
    assert "need not be physical" in summary["verdict"]["reasons"][0]


def test_an_exact_line_is_also_given_without_the_discrepancy():
    summary, level, reasons = verdict_of(y := line(1e-3), 1e-3)
    assert level == "caution" and "prior alone widens" in reasons
    (slope, _), covariance = np.polyfit(X, y, 1, w=np.full(30, 1e3), cov="unscaled")
    plain, sd = (
        summary["diagnostics"]["reliance"]["without_discrepancy"]["b"],
        covariance[0, 0] ** 0.5,
    )
    assert abs(plain["mean"] - slope) < 0.3 * sd and 0.95 < plain["sd"] / sd < 1.4


def test_a_sound_fit_is_plainly_good_and_carries_no_caution():
    summary, level, reasons = verdict_of(line(0.1), 0.1)
    assert level == "good" and "If the simulator is exact" in reasons and not cautions_of(summary)


def test_scatter_names_the_worst_points():
    y = line(0.05)
    y[[4, 20]] += [0.9, -0.6]
    summary, level, reasons = verdict_of(y, 0.05)
    assert level == "caution" and "times its reported errors" in reasons and "misses" not in reasons
    worst = summary["diagnostics"]["reliance"]["scatter"]["y"]["worst"]
    assert worst[:2] == ["x = 0.137931", "x = 0.689655"]
    assert "misses" not in verdict_of(y, 0.05, own={"noise": "student_t"}, discrepancy="none")[2]


def test_a_parameter_that_the_data_say_nothing_of():
    summary, level, _ = verdict_of(line(0.1), 0.1, "a + b * x + 1e-5 * c", "c", discrepancy="none")
    assert level == "caution" and summary["diagnostics"]["reliance"]["unlearnt"] == ["c"]
