"""The χ² regions as they are drawn, against exact ones."""

import numpy as np
import pytest
from matplotlib.path import Path as Outline

from classical.problems import WIDE, linear_fit, noisy_line, observable, problem, uniform
from kohlab.analysis.surface import chi2_surface
from kohlab.figures import classical


def outlines(run, label):
    figure = classical.chi2_surface(chi2_surface(run, "a", "b", valleys=True), "a", "b")
    region = next(layer for layer in figure if layer.label == label)
    return [np.column_stack([shape["x"], shape["y"]]) for shape in region.data]


@pytest.mark.parametrize(("formula", "offset"), [("a + b*x + c*x^2", 3), ("a + b*x", 1000)])
def test_a_thin_ellipse_is_one_region(fit, formula, offset):
    x, y = noisy_line()
    parameters = {name: uniform(-1e4, 1e4) for name in "abc" if name in formula}
    given = observable(formula, x + offset, y, 0.1, extra_noise=False)
    design = np.vander(x + offset, len(parameters), increasing=True)
    best, covariance = linear_fit(design, y, 0.01 * np.eye(20))
    (outline,) = outlines(fit(problem(parameters, given), "chi2"), "68%")
    steps = outline - best[:2]
    assert np.vecdot(steps @ np.linalg.inv(covariance[:2, :2]), steps) == pytest.approx(2.3, 0.03)


def test_a_curved_valley_is_one_region(fit):
    valley = observable("where(x == 0, 100*(b - a^2), a)", [0, 1], [0, 1], 0.1, extra_noise=False)
    (outline,) = outlines(fit(problem({"a": WIDE, "b": WIDE}, valley), "chi2"), "68%")
    a, b = outline.T
    assert (a.min(), a.max()) == pytest.approx(1 + 0.1 * np.sqrt(2.3) * np.r_[-1, 1], abs=0.003)
    assert np.abs(b - a**2).max() < 1.7e-3


def test_each_of_two_minima_has_its_region(fit):
    x, y = noisy_line()
    given = observable("a^2 + b*x", x + 5, y + 20, 0.1, extra_noise=False)
    intercept, slope = linear_fit(np.vander(x + 5, 2, True), y + 20, 0.01 * np.eye(20))[0]
    found = outlines(fit(problem({"a": uniform(-9, 9), "b": WIDE}, given), "chi2"), "95%")
    minima = [(sign * np.sqrt(intercept), slope) for sign in (-1, 1)]
    assert sorted(Outline(own).contains_points(minima).tolist() for own in found) == [
        [False, True],
        [True, False],
    ]
