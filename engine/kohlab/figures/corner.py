"""The corner plot. It is one plot with a unit square for each pair, so twenty cost little."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations, count
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import LinearAxis, NoOverlap

from kohlab.analysis.density import density_of
from kohlab.analysis.scales import is_logarithmic, scaled
from kohlab.arrays import Array
from kohlab.errors import InputError
from kohlab.figures.contours import contour_lines
from kohlab.figures.marks import DIVERGENT, joined, outlines, plot
from kohlab.figures.parameters import CONTOURS_NOTE, most_correlated
from kohlab.figures.posterior import bounds_of
from kohlab.figures.style import GREY, dots, line, literal
from kohlab.figures.view import Drawing, View
from kohlab.problem.schema import Parameter

__all__ = ["MOST_IN_CORNER", "corner", "corner_default"]

MOST_IN_CORNER = 20

_DEFAULT = 5
_GAP = 0.03  # round each square
_CLEAR = 0.14  # of a square's side, kept free of ticks so that those of two squares do not meet
_MOST_WITH_DOTS, _DOTS = 8, 500  # parameters, and draws in a square
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class _Side:
    """The values that a parameter's side of a square covers, on its own scale."""

    parameter: Parameter
    low: float
    high: float

    def place(self, values: Any) -> Array:
        shares = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return _GAP + (1 - 2 * _GAP) * np.where((shares >= 0) & (shares <= 1), shares, np.nan)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        logarithmic, margin = is_logarithmic(self.parameter), _CLEAR * (self.high - self.low)
        ends = np.array([self.low + margin, self.high - margin])
        if logarithmic and np.floor(ends[1]) > np.ceil(ends[0]):
            powers = np.arange(np.ceil(ends[0]), ends[1] + 1e-9)
            at = powers[:: -(-len(powers) // most)]
            texts = ["10" + f"{power + 0:.0f}".translate(_SUPERSCRIPTS) for power in at]
        else:
            values = _round_values(*(10**ends if logarithmic else ends))
            values = values if len(values) <= most else values[[0, -1]]
            at, texts = scaled(values, logarithmic), [_written(value) for value in values]
        return list(zip(self.place(at).tolist(), texts, strict=True))


def corner_default(view: View) -> list[str]:
    return most_correlated(view, _DEFAULT)


def corner(view: View) -> Drawing:
    names = view.chosen() if view.parameters else corner_default(view)
    if len(names) > MOST_IN_CORNER:
        raise InputError(f"A corner plot holds at most {MOST_IN_CORNER} parameters. Choose fewer.")
    size = len(names)
    sides, marks = view.once(("corner", *names), lambda: _work_out(view, names))
    rows, columns = np.tril_indices(size)
    frames = outlines(columns + 0.5, -rows - 0.5, 1 - 2 * _GAP, 1 - 2 * _GAP)
    layers, thick = [line(*frames, GREY, width=0.8)], 2.0 if size <= _MOST_WITH_DOTS else 1.2
    for run, own in marks.items():
        colour = view.colours[run]
        layers += [
            dots(*joined(own["draws"]), colour, size=2, alpha=0.2),
            dots(*joined(own["estimates"]), colour, size=6),
            line(*joined(own["outer"]), colour, width=thick / 2),
            line(*joined(own["inner"] + own["densities"]), colour, label=run, width=thick),
        ]
    x, y = joined([points for own in marks.values() for points in own["divergent"]])
    if np.isfinite(x + y).any():
        layers.append(dots(x, y, DIVERGENT, label="divergent", size=4, square=True))
    ticks = [side.ticks(3 if size <= _DEFAULT else 2) for side in sides]
    xticks = [(column + at, text) for column, own in enumerate(ticks) for at, text in own]
    yticks = [(at - row - 1, text) for row, own in enumerate(ticks) if row for at, text in own]
    labels, longest = list(map(view.label, names)), max(len(text) for _, text in xticks)
    panel = plot(
        layers,
        "",
        "",
        grid=False,
        xticks=xticks,
        yticks=yticks or [(-2, "")],
        xrotation=90 if size * (longest + 1) > 24 else 0,
        xlim=(0, size),
        ylim=(-size, 0),
        hooks={
            "bokeh": partial(_name_on_screen, labels=labels),
            "matplotlib": partial(_name_on_paper, labels=labels),
        },
    )
    notes = [CONTOURS_NOTE]
    if len(names) < len(view.free) and not view.parameters:
        notes.append(f"The {len(names)} most correlated of {len(view.free)} parameters are shown.")
    inches = min(max(3.4, 1.6 * size), max(7.0, 0.6 * size))
    return Drawing([panel], aspect=1.0, notes=notes, inches=inches, lines=2.4 * size)


def _work_out(
    view: View, names: list[str]
) -> tuple[list[_Side], dict[str, dict[str, list[Array]]]]:
    """The sides and, for each run, its marks of each kind as [points, 2] in the plot's units."""
    tables = {
        run: pd.DataFrame(
            {n: scaled(table[n], is_logarithmic(view.parameter(n))) for n in names if n in table}
        ).assign(diverging=table["diverging"].astype(bool))
        for run, table in view.draws().items()
    }
    sides = [
        _side(view.parameter(name), [table[name] for table in tables.values() if name in table])
        for name in names
    ]
    with_dots = len(tables) == 1 and len(names) <= _MOST_WITH_DOTS
    marks = {run: _pairs(table, names, sides, with_dots) for run, table in tables.items()}
    for place, (name, side) in enumerate(zip(names, sides, strict=True)):
        curves = {
            run: _marginal(
                table[name].dropna().to_numpy(),
                view.named[run].dataset.parameters.get(name) or view.parameter(name),
            )
            for run, table in tables.items()
            if name in table
        }
        heights = np.concatenate([y for _, y in curves.values()])
        top = heights[np.isfinite(heights)].max(initial=0) or 1.0
        for run, (x, y) in curves.items():
            up = _GAP + (1 - 4 * _GAP) * np.minimum(y / top, 1) - place - 1
            marks[run]["densities"].append(np.column_stack([place + side.place(x), up]))
    return sides, marks


def _pairs(
    table: pd.DataFrame, names: list[str], sides: list[_Side], with_dots: bool
) -> dict[str, list[Array]]:
    kinds = ("draws", "estimates", "inner", "outer", "divergent", "densities")
    marks: dict[str, list[Array]] = {kind: [] for kind in kinds}
    for column, row in combinations([i for i, name in enumerate(names) if name in table], 2):
        points = table[[names[column], names[row]]].to_numpy()
        paths = contour_lines(*points.T)
        found = dict(zip(("inner", "outer"), paths, strict=False))
        found["divergent"] = points[table["diverging"].to_numpy()]
        if with_dots or not paths:
            found["draws" if paths else "estimates"] = points[:: max(len(points) // _DOTS, 1)]
        for kind, own in found.items():
            x, y = sides[column].place(own[:, 0]), sides[row].place(own[:, 1])
            marks[kind].append(np.column_stack([column + x, y - row - 1]))
    return marks


def _marginal(values: Array, parameter: Parameter) -> tuple[Array, Array]:
    """The density or, without one, a stroke of the whole height at each value."""
    x, y = density_of(values, bounds_of(parameter))
    if len(x) and not parameter.levels:
        return np.r_[x[0], x, x[-1]], np.r_[0, y, 0]
    at = np.unique(values)
    return np.repeat(at, 3), np.tile([0, np.inf, np.nan], len(at))


def _side(parameter: Parameter, samples: list[pd.Series]) -> _Side:
    """Without the few outermost draws, which would shrink everything else."""
    low, high = min(s.quantile(0.0005) for s in samples), max(s.quantile(0.9995) for s in samples)
    margin = 0.06 * (high - low) or 0.05 * abs(low) or 1.0
    return _Side(parameter, low - margin, high + margin)


def _round_values(low: float, high: float) -> Array:
    """The roundest ones that span half of the range."""
    for power in count(int(np.ceil(np.log10(high - low))), -1):
        for step in np.array([5, 2, 1]) * 10.0**power:
            values = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0
            if len(values) and np.ptp(values) >= (high - low) / 2:
                return values
    raise AssertionError


def _written(value: float) -> str:
    digits, _, exponent = f"{value:.12g}".partition("e")
    return (f"{digits}e{int(exponent)}" if exponent else digits).replace("-", "−")


def _name_on_screen(plot: Any, _: Any, *, labels: list[str]) -> None:
    """A second pair of axes, outside the numbers, names the rows and columns."""
    figure = plot.state
    figure.axis.axis_line_color = None
    if len(labels) <= _DEFAULT:  # a screen is wider than a column
        figure.xaxis.major_label_orientation = "horizontal"
    across: Any = {place + 0.5: literal(label) for place, label in enumerate(labels)}
    up = {-place: label for place, label in across.items() if place > 1}
    for side, named in (("below", across), ("left", up)):
        upright = side == "below" and len(labels) * max(map(len, labels)) > 70
        axis: Any = LinearAxis(
            major_label_policy=NoOverlap(min_distance=2),
            major_label_overrides=named,
            major_label_orientation=np.pi / 2 if upright else "horizontal",
            major_label_text_font_size="13px",
            axis_line_color=None,
            major_tick_line_color=None,
        )
        axis.ticker = sorted(named)
        figure.add_layout(axis, side)


def _name_on_paper(plot: Any, _: Any, *, labels: list[str]) -> None:
    axes, places = plot.handles["axis"], np.arange(len(labels)) + 0.5
    crowded = len(labels) * max(map(len, labels)) > 80
    axes.spines[:].set_linewidth(0)
    axes.tick_params(top=False, right=False, direction="out", length=2)
    for own, named, at, texts in (
        (axes.xaxis, axes.secondary_xaxis("bottom").xaxis, places, labels),
        (axes.yaxis, axes.secondary_yaxis("left").yaxis, -places[1:], labels[1:]),
    ):
        boxes = [text.get_window_extent() for text in own.get_ticklabels()]
        upright = own is axes.yaxis
        reach = max(box.width if upright else box.height for box in boxes) * 72 / axes.figure.dpi
        named.axes.spines[:].set_linewidth(0)
        named.set_tick_params(length=0, pad=reach + 9, labelsize=8.5)
        named.set_ticks(at, texts, rotation=90 * (upright != crowded))
        for text in named.get_ticklabels():
            text.set(parse_math=False, **{"va": "center"} if upright else {})
