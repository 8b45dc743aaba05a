"""Figures of the parameters: densities, traces and the ELBO."""

from collections.abc import Mapping

import holoviews as hv
import numpy as np
import pandas as pd

from kohlab.analysis.scales import is_logarithmic, restored, scaled
from kohlab.arrays import Array
from kohlab.figures.style import BLUE, GREY, PALETTE, area, compose, dots, error_bars, line
from kohlab.priors import density_curve
from kohlab.problem.schema import Parameter
from kohlab.untyped import Untyped

__all__ = ["bounds_of", "density", "density_label", "prior_curve", "traces"]

_MOST_TRACE_POINTS = 250
MOST_CHAINS = 8
# A prior is cut to this many widths of the posterior on either side, or the posterior is a needle.
_PRIOR_REACH = 2.0


def density(
    draws: Mapping[str, pd.DataFrame],
    name: str,
    parameter: Parameter,
    label: str,
    *,
    colours: Mapping[str, str] | None = None,
    legend: bool = True,
    logarithmic: bool = False,
) -> hv.Overlay:
    """The posterior of one parameter in each of the named `draws` tables, over its prior.

    The axis is logarithmic if the prior is, or on request for an unknown that has no prior here.
    """
    samples = {run: table[name].dropna().to_numpy(float) for run, table in draws.items()}
    colours = colours or {run: PALETTE[i % len(PALETTE)] for i, run in enumerate(samples)}
    if parameter.levels:
        return _level_shares(samples, np.array(parameter.levels), colours, label, legend)
    logged = logarithmic or is_logarithmic(parameter)
    curves = {run: _smoothed(scaled(own, logged), parameter) for run, own in samples.items()}
    layers = []
    if parameter.prior:
        x, y = _prior_near(parameter, [x for x, _ in curves.values() if len(x)])
        layers.append(
            area(restored(x, logged), y, GREY if draws else BLUE, label="prior", alpha=0.3)
        )
    for run, (x, y) in curves.items():
        x = restored(x, logged)
        layers += [area(x, y, colours[run]), line(x, y, colours[run], label=run)]
    # A prior that was cut must run off the edges, or it would seem to end there.
    options: Untyped = {
        "ylim": (0, None),
        "padding": (0 if draws else 0.05, 0.1),
        "logx": logged,
    }
    return compose(layers, label, density_label(logged), legend=legend, narrow=True, **options)


def density_label(logarithmic: bool) -> str:
    return "density (dex⁻¹)" if logarithmic else "density"


def bounds_of(parameter: Parameter) -> tuple[float, float]:
    """On the parameter's own scale."""
    if not parameter.prior:
        return -np.inf, np.inf
    low, high = scaled(parameter.support, is_logarithmic(parameter))
    return low, high


def prior_curve(parameter: Parameter, logarithmic: bool) -> tuple[Array, Array]:
    """Values and the density, both of the logarithm if so asked."""
    x, y = density_curve(parameter)
    return (np.log10(x[x > 0]), (np.log(10) * x * y)[x > 0]) if logarithmic else (x, y)


def traces(draws: pd.DataFrame, name: str, label: str, *, logarithmic: bool = False) -> hv.Overlay:
    """Each chain's path through one parameter."""
    layers = []
    for index, (_, chain) in enumerate(list(draws.groupby("chain"))[:MOST_CHAINS]):
        shown = chain.iloc[:: -(-len(chain) // _MOST_TRACE_POINTS)]
        colour = PALETTE[index % len(PALETTE)]
        layers.append(line(shown["draw"].to_numpy(), shown[name].to_numpy(), colour, width=0.8))
    layers = layers or [line([], [], BLUE)]
    return compose(layers, "draw", label, legend=False, narrow=True, logy=logarithmic)


def _smoothed(values: Array, parameter: Parameter) -> tuple[Array, Array]:
    from kohlab.analysis.density import density_of  # a page's start cannot spare SciPy's import

    return density_of(values, bounds_of(parameter))


def _prior_near(parameter: Parameter, posteriors: list[Array]) -> tuple[Array, Array]:
    x, y = prior_curve(parameter, is_logarithmic(parameter))
    if not posteriors:
        return x, y
    low, high = min(p[0] for p in posteriors), max(p[-1] for p in posteriors)
    reach = _PRIOR_REACH * (high - low)
    window = np.linspace(max(low - reach, x[0]), min(high + reach, x[-1]), 200)
    return window, np.interp(window, x, y, left=0, right=0)


def _level_shares(
    samples: Mapping[str, Array],
    levels: Array,
    colours: Mapping[str, str],
    label: str,
    legend: bool,
) -> hv.Overlay:
    even = np.full(len(levels), 1 / len(levels))
    layers = [dots(levels, even, GREY, label="prior", square=True)]
    for run, values in samples.items():
        share = (values[:, None] == levels).sum(axis=0) / max(len(values), 1)
        layers.append(error_bars(levels, 0 * share, share, colours[run], alpha=1))
        layers.append(dots(levels, share, colours[run], label=run, size=8))
    return compose(layers, label, "share", legend=legend, ylim=(0, None))
