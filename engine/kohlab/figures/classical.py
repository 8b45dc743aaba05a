"""Figures of the classical methods: the χ² surface, and what each method takes θ to be."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
from contourpy import contour_generator

from kohlab.figures.marks import band, joined
from kohlab.figures.style import BLUE, INK, ORANGE, PALETTE, compose, dots, line, styled
from kohlab.runs.quote import Quote

__all__ = ["chi2_surface", "ko_against_phi", "level_ranking"]

# Δχ² that encloses each share for two parameters, and the colour within.
_REGIONS = {"99.7%": (11.83, "#D3E5F3"), "95%": (6.18, "#8FBFE0"), "68%": (2.30, "#3C8DC5")}


def chi2_surface(surface: pd.DataFrame, xlabel: str, ylabel: str, **axes: Any) -> hv.Overlay:
    """A table of two parameters, then `delta_chi2`, as `analysis.surface` gives it."""
    numbers, layers = surface.iloc[:, :3].to_numpy(float), []
    valleys = surface.iloc[:, 3] if surface.shape[1] > 3 else np.zeros(len(surface))
    tracers = []
    for valley in np.unique(valleys):
        rows = numbers[valleys == valley]
        x, y, height = rows.reshape(len(np.unique(rows[:, 0])), -1, 3).transpose(2, 0, 1)
        tracers.append(contour_generator(x, y, height, fill_type="OuterOffset"))
    for name, (level, colour) in _REGIONS.items():
        pieces: list[Any] = [zip(*tracer.filled(-1, level), strict=True) for tracer in tracers]
        rings = [np.split(points, ends[1:-1]) for piece in pieces for points, ends in piece]
        shapes = [{"x": outer[:, 0], "y": outer[:, 1], "holes": [holes]} for outer, *holes in rings]
        layers.append(
            styled(
                hv.Polygons(shapes, label=name),
                show_legend=True,
                color=colour,
                bokeh={"fill_color": colour, "line_alpha": 0},
                matplotlib={"facecolor": colour, "linewidth": 0},
            )
        )
        if name == "99.7%":  # a stroke shows even a region that is thinner than a pixel
            layers.append(line(*joined([own[0] for own in rings]), BLUE, width=0.8))
    best = numbers[[np.nanargmin(numbers[:, 2])]]
    layers.append(dots(best[:, 0], best[:, 1], INK, label="best fit"))
    return compose(layers, xlabel, ylabel, padding=0.05, **axes)


def ko_against_phi(
    estimates: pd.DataFrame,
    label: str,
    *,
    l2: Quote | None = None,
    posterior: Quote | None = None,
    logarithmic: bool = False,
) -> hv.Overlay:
    """One parameter's KO `estimate` against `phi`, over the others as they are quoted."""
    phi, estimate = estimates["phi"].to_numpy(), estimates["estimate"].to_numpy()
    ends = np.array([phi.min(), phi.max()])
    layers = []
    for name, quote, colour in (("L2 projection", l2, ORANGE), ("KOH posterior", posterior, BLUE)):
        for low, centre, high in quote.intervals() if quote else ():
            low = max(low, high / 100) if logarithmic and low <= 0 else low
            layers.append(band(ends, [low] * 2, [high] * 2, colour, label=name, alpha=0.2))
            if centre is not None:
                layers.append(line(ends, [centre] * 2, colour, dashed=True))
    layers += [line(phi, estimate, INK, label="KO estimate"), dots(phi, estimate, INK, size=5)]
    return compose(layers, "φ = 1 / length scale", label, logx=True, logy=logarithmic, padding=0.05)


def level_ranking(ranking: pd.DataFrame) -> hv.Overlay:
    """The KO `objective` of each `level` against `phi`. The lowest curve is KO's choice."""
    layers = []
    for index, (level, rows) in enumerate(ranking.groupby("level")):
        x, y = rows["phi"].to_numpy(), rows["objective"].to_numpy()
        layers.append(line(x, y, PALETTE[index % len(PALETTE)], label=f"level {level:g}"))
    return compose(layers, "φ = 1 / length scale", "KO objective", logx=True, logy=True)
