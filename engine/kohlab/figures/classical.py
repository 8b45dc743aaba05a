"""Figures of the classical methods: the χ² surface, and what each method takes θ to be."""

import holoviews as hv
import numpy as np
import pandas as pd
from contourpy import contour_generator

from kohlab.figures.marks import band
from kohlab.figures.style import BLUE, INK, ORANGE, PALETTE, compose, dots, line, styled

__all__ = ["chi2_surface", "ko_against_phi", "level_ranking"]

# Δχ² that encloses 68.3%, 95.4% and 99.7% for two parameters.
_CONTOURS = {"68%": 2.30, "95%": 6.18, "99.7%": 11.83}
_DEEPEST_SHADE = 30.0


def chi2_surface(surface: pd.DataFrame, xlabel: str, ylabel: str) -> hv.Overlay:
    """A table of two parameters on a grid, then `delta_chi2`."""
    first, second = surface.columns[:2]
    grid = surface.pivot(index=second, columns=first, values="delta_chi2")
    x, y, height = grid.columns.to_numpy(float), grid.index.to_numpy(float), grid.to_numpy(float)
    shading = styled(
        hv.QuadMesh((x, y, height), ["x", "y"], "Δχ²"),
        cmap="Blues_r",
        clim=(0, _DEEPEST_SHADE),
        colorbar=True,
        clabel="Δχ²",
        bokeh={"line_alpha": 0, "colorbar_opts": {"title_standoff": 8, "width": 12}},
        matplotlib={},
    )
    layers = [shading]
    contours = contour_generator(x, y, height, line_type="ChunkCombinedNan")
    for (name, level), colour in zip(_CONTOURS.items(), (PALETTE[4], ORANGE, INK), strict=True):
        if (path := contours.lines(level)[0][0]) is not None:
            across, up = np.asarray(path).T
            layers.append(line(across, up, colour, label=name, width=1.5))
    best = surface.loc[[surface["delta_chi2"].idxmin()]]
    layers.append(dots(best[first].to_numpy(), best[second].to_numpy(), PALETTE[4]))
    return compose(layers, xlabel, ylabel)


def ko_against_phi(
    estimates: pd.DataFrame,
    label: str,
    *,
    l2: tuple[float, float] | None = None,
    posterior: tuple[float, float] | None = None,
) -> hv.Overlay:
    """One parameter's KO `estimate` against `phi`, beside the others' mean ± sd."""
    phi, estimate = estimates["phi"].to_numpy(), estimates["estimate"].to_numpy()
    ends = np.array([phi.min(), phi.max()])
    layers = []
    for name, other, colour in (("L2 projection", l2, ORANGE), ("KOH posterior", posterior, BLUE)):
        if other is not None:
            mean, sd = other[0], other[1] or 0.0
            layers += [
                band(ends, [mean - sd] * 2, [mean + sd] * 2, colour, alpha=0.15),
                line(ends, [mean] * 2, colour, label=name, dashed=True),
            ]
    layers += [line(phi, estimate, INK, label="KO estimate"), dots(phi, estimate, INK, size=5)]
    return compose(layers, "φ = 1 / length scale", label, logx=True)


def level_ranking(ranking: pd.DataFrame) -> hv.Overlay:
    """The KO `objective` of each `level` against `phi`. The lowest curve is KO's choice."""
    layers = []
    for index, (level, rows) in enumerate(ranking.groupby("level")):
        x, y = rows["phi"].to_numpy(), rows["objective"].to_numpy()
        layers.append(line(x, y, PALETTE[index % len(PALETTE)], label=f"level {level:g}"))
    return compose(layers, "φ = 1 / length scale", "KO objective", logx=True, logy=True)
