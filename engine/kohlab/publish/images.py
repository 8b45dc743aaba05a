"""Figures for print, through Matplotlib."""

import io
import re
import textwrap
import threading
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import holoviews as hv
import matplotlib as mpl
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
from kohlab.figures.style import INK, load_matplotlib
from kohlab.figures.view import Drawing
from kohlab.publish.symbols import with_subscripts
from kohlab.runs.text import printable

__all__ = ["KINDS", "image", "plain_image", "usual_width"]

KINDS = ("png", "svg", "pdf")

_ONE_COLUMN, _TWO_COLUMNS = 3.4, 7.0  # inches, as in the Physical Review
_LINE = 0.135  # inches, of small print
_STYLE: Any = {
    "font.family": ["DejaVu Sans", "STIXGeneral"],  # both come with Matplotlib
    "font.size": 8,
    "mathtext.default": "regular",
    "text.usetex": False,
    "axes.linewidth": 0.6,
    "axes.formatter.limits": (-4, 5),
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.hashsalt": "kohlab",
}
_DRAWING = threading.Lock()  # Matplotlib's settings are global


def image(
    figure: Figure, kind: str, *, width: float | None = None, dpi: int = 300, notes: bool = True
) -> bytes:
    """The figure with its warnings and, unless a caption will give them, its `notes`."""
    draw, symbols = partial(figure.draw, figure.view), figure.view.symbols
    return plain_image(draw, kind, symbols, figure.warnings, width=width, dpi=dpi, notes=notes)


def plain_image(
    draw: Callable[[], Any],
    kind: str,
    symbols: Collection[str],
    warnings: Sequence[str],
    *,
    width: float | None = None,
    dpi: int = 300,
    notes: bool = True,
) -> bytes:
    """Of the Drawing or the single plot that `draw` gives, which needs no run."""
    if kind not in KINDS:
        raise InputError(f"A figure can be saved as {', '.join(KINDS)}, not as {kind!r}.")
    if width is not None and not 2 <= width <= 20:
        raise InputError(f"A figure's width must be from 2 to 20 inches, not {width:g}.")
    load_matplotlib()
    made = draw()  # anew, since styles are set for the loaded backends
    drawing = made if isinstance(made, Drawing) else Drawing([made])
    buffer = io.BytesIO()
    with _DRAWING, mpl.rc_context(_STYLE):
        canvas = _canvas(drawing, symbols, warnings, width, drawing.notes if notes else ())
        canvas.savefig(buffer, format=kind, dpi=dpi, facecolor="white")
    return buffer.getvalue()


def _canvas(
    drawing: Drawing,
    symbols: Collection[str],
    warnings: Sequence[str],
    width: float | None,
    notes: Any,
) -> Canvas:
    columns = drawing.columns
    rows = -(-len(drawing.panels) // columns)
    width = width or usual_width(drawing)
    canvas = Canvas(layout="constrained")
    grid, entries = canvas.add_gridspec(rows, columns), dict[str, Any]()
    for place, panel in enumerate(drawing.panels):
        if panel is not None:
            row, column = divmod(place, columns)
            axes = canvas.add_subplot(grid[row, column])
            _draw(panel, axes, crowded=width / columns < 2.5)
            if drawing.titled:
                title = textwrap.fill(" ".join(_entries(panel)), int(14 * width / columns))
                axes.set_title(_markup(title), size=8)
            else:
                entries |= {k: v for k, v in _entries(panel).items() if k not in entries}
            if drawing.corner:
                _share(axes, bottom=row == rows - 1, left=column == 0)
    for axes in canvas.axes:
        for axis in (axes.xaxis, axes.yaxis):
            _typeset(axis.label, symbols)
            axis.label.set_fontsize(8.5 if width / columns > 1.6 else 7.5)
            if isinstance(axis.get_major_formatter(), FuncFormatter):
                names = [_markup(text.get_text(), symbols) for text in axis.get_ticklabels()]
                axis.set_ticklabels(names)
    footer = [
        (text, colour)
        for texts, colour in (([" ".join(notes)], "#556070"), (warnings, "#A63603"))
        for whole in texts
        for text in textwrap.wrap(whole, int(width * 18), max_lines=12)
    ]
    foot = _LINE * len(footer) + 0.05 * bool(footer)
    room = [0.42 + 0.058 * len(label) for label in entries]
    across = max(1, len(room) if sum(room) < width else int(width / max(room)))
    head = 0.17 * -(-len(entries) // across) + 0.03 * bool(entries)
    height = rows * width / columns / drawing.aspect + 0.25 + head + foot
    canvas.set_size_inches(width, height)
    engine: Any = canvas.get_layout_engine()
    engine.set(rect=(0, foot / height, 1, 1 - (foot + head) / height))
    if entries:
        legend = canvas.legend(
            entries.values(),
            [_markup(label) for label in entries],
            loc="upper center",
            ncols=min(across, len(entries)),
            frameon=False,
            borderaxespad=0.1,
            columnspacing=1.2,
            handlelength=1.5,
            handletextpad=0.5,
            fontsize=7.5,
        )
        legend.set_in_layout(False)
    for place, (text, colour) in enumerate(reversed(footer)):
        y = (0.06 + _LINE * place) / height
        _typeset(canvas.text(0.05 / width, y, text, color=colour, size=6.5), symbols)
    return canvas


def usual_width(drawing: Drawing) -> float:
    if drawing.corner:
        return min(max(_ONE_COLUMN, 1.6 * drawing.columns), max(_TWO_COLUMNS, drawing.columns))
    crowded = any(
        len(layer) > 60 for layer in drawing.panels[0] if isinstance(layer, hv.Rectangles)
    )
    return _TWO_COLUMNS if drawing.columns > 1 or crowded else _ONE_COLUMN


def _draw(panel: Any, axes: Any, *, crowded: bool) -> None:
    panel = panel.opts(backend="matplotlib", show_legend=False, aspect="auto", clone=True)
    plotter = hv.Store.registry["matplotlib"][hv.Overlay]
    options = hv.Store.lookup_options("matplotlib", panel, "plot").kwargs
    renderer = hv.Store.renderers["matplotlib"]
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
    for spine in axes.spines.values():
        spine.set(visible=True, color=INK)
    axes.tick_params(which="both", direction="in", top=True, right=True, labelsize=7, width=0.5)
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(axis.get_major_locator(), MaxNLocator):
            axis.set_major_locator(MaxNLocator(4 if crowded else 6, steps=[1, 2, 5, 10]))
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log" and 0.01 < low < high < min(30 * low, 1e4):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 4 * low else MaxNLocator(4))
            axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())


def _share(axes: Any, *, bottom: bool, left: bool) -> None:
    if not bottom:
        axes.set_xlabel("")
        axes.tick_params(labelbottom=False)
    if not left:
        axes.set_ylabel("")
        axes.tick_params(labelleft=False)


def _entries(panel: Any) -> dict[str, Any]:
    """A legend's mark for each labelled layer. One legend serves all the panels."""
    entries: dict[str, Any] = {}
    for layer in (layer for layer in panel if layer.label):
        style = hv.Store.lookup_options("matplotlib", layer, "style").kwargs
        colours = (style.get(key) for key in ("edgecolors", "color", "facecolor"))
        colour = next(colour for colour in colours if isinstance(colour, str))
        if isinstance(layer, hv.Area | hv.Polygons):
            entries[layer.label] = Patch(facecolor=colour, alpha=style.get("alpha"))
        elif isinstance(layer, hv.Curve):
            stroke = {key: style[key] for key in ("linewidth", "linestyle")}
            entries[layer.label] = Line2D([], [], color=colour, **stroke)
        else:
            mark = {"marker": style["marker"], "markerfacecolor": style.get("facecolors", colour)}
            size = min(4.0, style["s"] ** 0.5 + 1)
            entries[layer.label] = Line2D([], [], color=colour, linestyle="", ms=size, **mark)
    return entries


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
