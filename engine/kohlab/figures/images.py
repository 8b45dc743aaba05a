"""Figures for print, through Matplotlib."""

import io
import re
import textwrap
import threading
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import holoviews as hv
import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    StrMethodFormatter,
)

from kohlab.errors import InputError
from kohlab.figures.figure import Figure
from kohlab.figures.legend import Key, keys_of
from kohlab.figures.style import INK, load_matplotlib
from kohlab.figures.symbols import with_subscripts
from kohlab.figures.view import Drawing
from kohlab.runs.text import printable

__all__ = ["KINDS", "image", "plain_image", "usual_width"]

KINDS = ("png", "svg", "pdf")

_ONE_COLUMN, _TWO_COLUMNS = 3.4, 7.0  # inches, as in the Physical Review
_LINE = 0.135  # inches, of small print
_STAMP = "#A63603"
_STEPS = (1, 2, 5, 10)  # between ticks
_STYLE: Any = {
    "font.family": ["DejaVu Sans", "STIXGeneral"],  # both come with Matplotlib
    "font.size": 8,
    "mathtext.default": "regular",
    "text.usetex": False,
    "axes.linewidth": 0.6,
    "axes.formatter.limits": (-4, 5),
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.borderaxespad": 0.1,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.hashsalt": "kohlab",
}
_DRAWING = threading.Lock()  # Matplotlib's settings are global


def image(
    figure: Figure, kind: str, *, width: float | None = None, dpi: int = 300, caption: bool = False
) -> bytes:
    """The caption is the file's description, and is printed under the figure only on request."""
    view = figure.view
    stamps = [figure.caption] if caption else view.stamps
    draw = partial(figure.draw, view)
    return plain_image(draw, kind, view.symbols, stamps, figure.caption, width=width, dpi=dpi)


def plain_image(
    draw: Callable[[], Any],
    kind: str,
    symbols: Collection[str],
    stamps: Sequence[str],
    description: str = "",
    *,
    width: float | None = None,
    dpi: int = 300,
) -> bytes:
    """Of the Drawing or the single plot that `draw` gives, with `stamps` printed beneath it."""
    if kind not in KINDS:
        raise InputError(f"A figure can be saved as {', '.join(KINDS)}, not as {kind!r}.")
    if width is not None and not 2 <= width <= 20:
        raise InputError(f"A figure's width must be from 2 to 20 inches, not {width:g}.")
    load_matplotlib()
    made = draw()  # anew, since styles are set for the loaded backends
    drawing = made if isinstance(made, Drawing) else Drawing([made])
    buffer = io.BytesIO()
    with _DRAWING, mpl.rc_context(_STYLE):
        canvas = _canvas(drawing, symbols, stamps, width)
        metadata = {"Subject" if kind == "pdf" else "Description": printable(description)}
        canvas.savefig(buffer, format=kind, dpi=dpi, facecolor="white", metadata=metadata)
    return buffer.getvalue()


def _canvas(
    drawing: Drawing, symbols: Collection[str], stamps: Sequence[str], width: float | None
) -> Canvas:
    columns = drawing.columns
    rows = -(-len(drawing.panels) // columns)
    width = width or usual_width(drawing)
    canvas = Canvas(layout="constrained")
    heights = np.resize(drawing.heights, rows)
    grid = canvas.add_gridspec(rows, columns, height_ratios=heights)
    for place, panel in enumerate(drawing.panels):
        if panel is None:
            continue
        axes = canvas.add_subplot(grid[divmod(place, columns)])
        _draw(panel, axes, crowded=width / columns < 2.5)
        if drawing.titled:
            title = textwrap.fill(" ".join(keys_of([panel])), int(14 * width / columns))
            axes.set_title(_markup(title), size=8)
    for each in (own for parent in canvas.axes for own in (parent, *parent.child_axes)):
        for axis in (each.xaxis, each.yaxis):
            _typeset(axis.label, symbols)
            axis.label.set_fontsize(8.5 if width / columns > 1.6 else 7.5)
            if isinstance(axis.get_major_formatter(), FuncFormatter):
                names = [_markup(text.get_text(), symbols) for text in axis.get_ticklabels()]
                axis.set_ticklabels(names, parse_math=True)
    footer = [line for text in stamps for line in textwrap.wrap(text, int(width * 18))]
    foot = _LINE * len(footer) + 0.05 * bool(footer)
    head = _legend(canvas, {} if drawing.titled else keys_of(drawing.drawn), width)
    panel_height = max(width / columns / drawing.aspect, _LINE * drawing.lines)
    height = heights.sum() * panel_height + 0.25 * len(drawing.heights) + head + foot
    canvas.set_size_inches(width, height)
    engine: Any = canvas.get_layout_engine()
    engine.set(rect=(0, foot / height, 1, 1 - (foot + head) / height))
    for place, text in enumerate(reversed(footer)):
        y = (0.06 + _LINE * place) / height
        _typeset(canvas.text(0.05 / width, y, text, color=_STAMP, size=6.5), symbols)
    _part_ticks(canvas)
    return canvas


def usual_width(drawing: Drawing) -> float:
    crowded = drawing.lines > 25 or any(
        len(layer) > 60 for layer in drawing.panels[0] if isinstance(layer, hv.Rectangles)
    )
    return drawing.inches or (_TWO_COLUMNS if drawing.columns > 1 or crowded else _ONE_COLUMN)


def _draw(panel: Any, axes: Any, *, crowded: bool) -> None:
    panel = panel.opts(backend="matplotlib", show_legend=False, aspect="auto", clone=True)
    plotter = hv.Store.registry["matplotlib"][hv.Overlay]
    options = hv.Store.lookup_options("matplotlib", panel, "plot").kwargs
    renderer = hv.Store.renderers["matplotlib"]
    # A figure's own hooks come last, so that they may depart from the style of print.
    options = options | {"hooks": [partial(_print_style, crowded=crowded), *options["hooks"]]}
    panel = panel.opts(backend="matplotlib", hooks=options["hooks"], show_grid=False)
    plot = plotter(panel, fig=axes.figure, axis=axes, renderer=renderer, **options)
    plot.initialize_plot()
    if legend := axes.get_legend():
        legend.remove()
    for layer, own in zip(panel, plot.subplots.values(), strict=False):
        if isinstance(layer, hv.Rectangles):  # HoloViews would place its bar outside the layout
            bar = axes.figure.colorbar(own.handles["artist"], ax=axes, aspect=30, pad=0.02)
            bar.set_label(hv.Store.lookup_options("matplotlib", layer, "plot").kwargs["clabel"])
            bar.ax.tick_params(labelsize=7)
    axes.set_title("")
    axes.grid(False)


def _print_style(plot: Any, _: Any, *, crowded: bool) -> None:
    axes = plot.handles["axis"]
    for spine in axes.spines.values():
        spine.set(visible=True, color=INK)
    axes.tick_params(which="both", direction="in", top=True, right=True, labelsize=7, width=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(axis.get_major_locator(), MaxNLocator):
            axis.set_major_locator(MaxNLocator(4 if crowded else 6, steps=_STEPS))
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log" and 0 < low < high < 30 * low:  # too few decades to label
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 5 * low else MaxNLocator(4))
            axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())


def _part_ticks(canvas: Canvas) -> None:
    """Numbers that meet along an x axis are thinned out, and names are slanted."""
    canvas.draw_without_rendering()
    for axes in canvas.axes:
        low, high = sorted(axes.get_xlim())
        labels = [text for text in axes.get_xticklabels() if low <= text.get_position()[0] <= high]
        boxes = [text.get_window_extent().padded(2) for text in labels if not text.get_rotation()]
        if any(left.overlaps(right) for left, right in pairwise(boxes)):
            if isinstance(axes.xaxis.get_major_locator(), MaxNLocator) and len(boxes) > 2:
                axes.xaxis.set_major_locator(MaxNLocator(2, steps=_STEPS))
            else:
                axes.tick_params(axis="x", labelrotation=90)


def _legend(canvas: Canvas, keys: dict[str, Key], width: float) -> float:
    """One for all the panels, above them. Gives its height in inches."""
    if not keys:
        return 0.0
    labels = [textwrap.fill(label, int(15 * width) - 8) for label in keys]
    for across in range(len(keys), 0, -1):
        legend = canvas.legend(
            list(map(_handle, keys.values())),
            list(map(_markup, labels)),
            loc="upper center",
            ncols=across,
        )
        box = legend.get_window_extent()
        if box.width / canvas.dpi <= width or across == 1:
            break
        legend.remove()
    legend.set_in_layout(False)
    return box.height / canvas.dpi


def _handle(key: Key) -> Any:
    if key.kind == "area":
        return Patch(facecolor=key.colour, alpha=key.alpha)
    if key.kind in ("line", "dashed"):
        style: Any = "--" if key.kind == "dashed" else "-"
        return Line2D([], [], color=key.colour, linewidth=0.75 * key.width, linestyle=style)
    marker, face = "s" if key.kind == "square" else "o", key.colour if key.alpha else "none"
    return Line2D([], [], color=key.colour, linestyle="", ms=4, marker=marker, markerfacecolor=face)


def _typeset(text: Text, symbols: Collection[str]) -> None:
    text.set(text=_markup(text.get_text(), symbols), parse_math=True)


def _markup(text: str, symbols: Collection[str] = ()) -> str:
    """Mathtext in which only the symbols' subscripts are mathematics."""
    return with_subscripts(
        printable(text.replace("\u2060", "")),
        symbols,
        lambda plain: plain.replace("$", r"\$"),
        lambda below: "$_{" + re.sub(r"\s", r"\\ ", below) + "}$",
    )
