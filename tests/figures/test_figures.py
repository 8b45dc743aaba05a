import io

import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

from kohlab.data.load import load_data
from kohlab.figures import classical, emulator, observations, posterior
from kohlab.figures.elbo import elbo_curve
from kohlab.figures.style import load_matplotlib
from kohlab.problem.file import load_problem
from kohlab.problem.schema import Parameter
from kohlab.runs.quote import Quote

load_matplotlib()

LABEL = r"$$\broken{ <b>θ</b> $$ {x}"
DATASET = load_data(load_problem("beta-decay"))
DATA, LOGGED = DATASET.observables["half_life"], DATASET.problem.observables["half_life"]
NORMAL = Parameter(prior="normal", mean=0, sd=2)
random = np.random.default_rng(0)
DRAWS = pd.DataFrame(
    {"chain": np.repeat(range(4), 1000), "draw": np.tile(range(1000), 4)}
    | {"a": random.normal(1, 0.5, 4000), "k": random.choice([1.0, 2.0], 4000, p=[0.8, 0.2])}
)
PREDICTIONS = pd.DataFrame(
    {"set": ["fitted", "test"], "label": ["98Kr", "<i>x</i>"], "observed": [-1.0, 2.0]}
    | {"mean": [-0.5, 1.0], "sd_measurement": [0.25, 0.5]}
)
ACTUAL = random.normal(size=5000)
CHECK = pd.DataFrame(
    {"point": np.tile(["98Kr", "58Ti"], 2500), "actual": ACTUAL, "sd": 0.1}
    | {"predicted": ACTUAL + random.normal(size=5000) * np.tile([0.1, 0.3], 2500)}
    | {"point_number": np.tile([0, 1], 2500), "reported_error": 0.2}
).eval("miss = predicted - actual")
GRID = np.linspace(-4, 4, 41)
SURFACE = pd.DataFrame(
    [(a, b, a * a + b * b) for a in GRID for b in GRID], columns=["a", "b", "delta_chi2"]
)
KO = pd.DataFrame({"phi": [1.0, 10.0], "estimate": [5.8, 7.2], "level": 1.0, "objective": [3, 2]})
LIMIT = Quote("upper_limit", 8.66, 0.5, 7, 8.66, 0.95)

FIGURES = {
    "density": lambda: posterior.density({"one": DRAWS, LABEL: DRAWS[::2]}, "a", NORMAL, LABEL),
    "prior": lambda: posterior.density({}, "a", NORMAL, LABEL),
    "stuck chain": lambda: posterior.density({"one": DRAWS.assign(a=1.0)}, "a", NORMAL, LABEL),
    "levels": lambda: posterior.density({"one": DRAWS}, "k", Parameter(levels=[1, 2]), LABEL),
    "traces": lambda: posterior.traces(DRAWS, "a", LABEL),
    "elbo": lambda: elbo_curve(
        pd.DataFrame({"seconds": [1, 2], "step": [1, 2], "elbo": [-3.0, np.nan]}), -2.5
    ),
    "measurements": lambda: observations.measurements(DATA, LOGGED, "Q"),
    "rows": lambda: observations.measurements(DATA, LOGGED, None),
    "log ratio": lambda: observations.residuals(PREDICTIONS, LOGGED, "residuals"),
    "predicted": lambda: emulator.predicted_against_actual(CHECK, LABEL),
    "standardised": lambda: emulator.standardised_errors(CHECK),
    "coverage": lambda: emulator.coverage(CHECK),
    "by point": lambda: emulator.errors_by_point(CHECK, DATA.observations, LABEL),
    "scattered": lambda: emulator.errors_by_point(CHECK.assign(point=""), DATA.observations, "y"),
    "surface": lambda: classical.chi2_surface(SURFACE, LABEL, "b"),
    "ko": lambda: classical.ko_against_phi(KO, LABEL, l2=Quote("mean", 7.5, 0.1), posterior=LIMIT),
    "ranking": lambda: classical.level_ranking(KO),
}


def layer(figure, label):
    found = next(element for element in figure if element.label == label)
    return found.dimension_values(0), found.dimension_values(1)


@pytest.mark.parametrize("name", FIGURES)
def test_both_backends_draw_it_with_labelled_axes_that_stay_text(name):
    figure = FIGURES[name]()
    screen = hv.render(figure, backend="bokeh")
    for axis in screen.axis:
        assert axis.axis_label and "$$" not in axis.axis_label
    paper = hv.render(figure, backend="matplotlib")
    paper.savefig(io.BytesIO(), format="svg")  # raises if the label is taken for mathematics
    assert paper.axes[0].get_xlabel() == screen.xaxis.axis_label.replace("\u2060", "")
    pyplot.close(paper)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e6, 1e-3), (0, 1e-20)])
def test_densities_are_true_in_any_units(offset, scale):
    prior = Parameter(prior="normal", mean=offset, sd=2 * scale)
    figure = posterior.density({"run": offset + scale * DRAWS}, "a", prior, "a")
    for label, mean, sd, tolerance in (("run", 1, 0.5, 0.08), ("prior", 0, 2, 0.001)):
        x, y = layer(figure, label)
        assert y * scale == pytest.approx(
            stats.norm.pdf((x - offset) / scale, mean, sd), abs=tolerance
        )


def test_log_ratio_is_calculated_over_measured_against_the_measured_value():
    figure = observations.residuals(PREDICTIONS, LOGGED, "residuals")
    assert np.ravel(layer(figure, "fitted")) == pytest.approx([0.1, 0.5])
    assert np.ravel(layer(figure, "test")) == pytest.approx([100, -1])
    bars = [element.array()[0, 1::2] for element in figure if isinstance(element, hv.Segments)]
    assert np.ravel(bars) == pytest.approx([-1.5, -0.5, 0.25, 0.75])

    plain = observations.residuals(
        PREDICTIONS, LOGGED.model_copy(update={"transform": "none"}), "residuals"
    )
    assert np.ravel(layer(plain, "test")) == pytest.approx([2, -1])


def test_emulator_figures_recover_the_errors_that_were_put_in():
    assert layer(FIGURES["by point"](), "emulator RMSE")[1] == pytest.approx([0.1, 0.3], rel=0.05)
    nominal, found = layer(emulator.coverage(CHECK), "found")
    z = stats.norm.ppf(0.5 + nominal / 200)
    assert found == pytest.approx(100 * (stats.norm.cdf(z) + stats.norm.cdf(z / 3) - 1), abs=2.5)


def test_the_95_percent_contour_of_a_round_bowl_is_its_circle():
    radius = np.hypot(*layer(FIGURES["surface"](), "95%"))
    assert radius == pytest.approx(np.sqrt(stats.chi2.ppf(0.9545, 2)), abs=0.01)


def test_a_limit_is_drawn_as_a_band_from_its_bound_with_no_centre():
    figure = FIGURES["ko"]()
    band = next(element for element in figure if element.label == "KOH posterior")
    assert (band["y"][0], band["y2"][0]) == (7, 8.66)
    assert [curve["y"][0] for curve in figure if type(curve) is hv.Curve] == [7.5, 5.8]
