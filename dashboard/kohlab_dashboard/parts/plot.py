"""A figure on the page, redrawn by sending only its data."""

from collections.abc import Collection, Hashable
from typing import Any

import holoviews as hv
import panel as pn
from bokeh.models import BoxZoomTool, CustomJS, DataRange1d, Spacer
from bokeh.models.ui.panes import Pane

from kohlab.figures.symbols import with_subscripts
from kohlab.untyped import Untyped
from kohlab_dashboard.parts.layout import column, empty, html
from kohlab_dashboard.parts.legend import Legend
from kohlab_dashboard.parts.linking import Linking

__all__ = ["Plot"]

# Out of the flow, so that the box sizes the plot and never the plot its box.
_FILLING: Untyped = {"position": "absolute", "width": "100%", "height": "100%"}


class Plot:
    """HoloViews' own updates cost tens of milliseconds a plot, which the fit would pay for.

    Bokeh's data ranges follow the data until the user zooms, and then stay where they are.
    """

    def __init__(
        self,
        name: str,
        *,
        height: int | None = None,
        live: bool = True,
        linking: Linking | None = None,
        shared: Legend | None = None,
    ) -> None:
        """One that is not `live` keeps the limits that its figure asks for.

        With a `shared` legend, which the caller fills, it shows none of its own.
        """
        self._legend, self._shares = shared or Legend(), shared is not None
        self.name, self._live, self._linking = name, live, linking
        self.panel = column(height=height, fill=height is None, classes=f"plot {name}")
        self._plot: Any = None
        self._showing: Hashable = None
        self._over: list[Any] = []  # controls that lie on the plot

    def show(
        self, figure: hv.Overlay, subject: Hashable = None, symbols: Collection[str] = ()
    ) -> None:
        """Draw a figure: in place if it has the `subject` and the layers of the one before."""
        options = hv.Store.lookup_options("bokeh", figure, "plot").kwargs
        showing = (subject, tuple(figure.keys()), options.get("logx"), options.get("logy"))
        in_place = subject is not None and showing == self._showing
        if not self._shares:
            if not in_place:
                self._legend.renew()
            self._legend.show([figure] if options.get("show_legend") else [], symbols)
        if in_place:
            self._update(figure)
            return
        self._plot, self._showing = hv.renderer("bokeh").get_plot(figure), showing
        self._plot.document = None  # or the document holds every plot until its tab closes
        from_zero: Any = {"start": 0} if self._plot.ylim[0] == 0 else {}
        flush = self._plot.padding == (0, 0.1)
        # HoloViews asks for WebGL, whose copying costs more than these few points do.
        self._plot.state.update(name=self.name, output_backend="canvas")
        if self._live:
            # Not synced, or the browser would report each new range back to the server.
            self._plot.state.update(
                x_range=DataRange1d(range_padding=0 if flush else 0.05, syncable=False),
                y_range=DataRange1d(range_padding=0.08, syncable=False, **from_zero),
            )
        _zoom_by_mouse(self._plot.state)
        _lower_subscripts(self._plot.state, symbols)
        self._plot.state.above = []  # Bokeh's legend
        for layer, drawn in zip(figure, self._plot.subplots.values(), strict=True):
            if layer.label:
                drawn.handles["glyph_renderer"].name = self._legend.name_of(layer.label)
        if self._linking:
            self._linking.join(self.name, self._plot.state)
        self._plot.state.styles = _FILLING | {"filter": "var(--plot-filter, none)"}
        # A Pane parts two layouts, so that neither the plot nor the page lays out the other.
        apart = Pane(elements=[self._plot.state], styles=_FILLING)
        box = Spacer(elements=[apart], sizing_mode="stretch_both", margin=0)
        above = [] if self._shares else [self._legend.panel]
        self.panel[:] = [*above, pn.pane.Bokeh(box), *self._over]

    def clear(self) -> None:
        """Take out the data and any zoom. The axes stay, since new ones are slow to make."""
        if self._plot is None:
            return
        with pn.io.unlocked():
            for drawn in self._plot.subplots.values():
                if not isinstance(drawn.current_frame, hv.Annotation):
                    source = drawn.handles["source"]
                    source.data = {name: [] for name in source.data}
            self._plot.state.tags = [not any(self._plot.state.tags)]

    def wait(self, text: str) -> None:
        """Say why there is nothing to draw yet, unless empty axes are already there."""
        if self._plot is None:
            self.say(text)
        else:
            self.clear()

    def say(self, text: str, title: str = "") -> None:
        if self._showing != (title, text):
            self._plot, self._showing = None, (title, text)
            self.panel[:] = [html(empty(title, text), fill=True)]

    def _update(self, figure: hv.Overlay) -> None:
        with pn.io.unlocked():  # Panel calls a widget's watchers without Bokeh's lock
            for layer, drawn in zip(figure, self._plot.subplots.values(), strict=True):
                if isinstance(layer, hv.Annotation):
                    continue
                drawn.handles["source"].data = drawn.get_data(layer, {}, {})[0]
                colour = hv.Store.lookup_options("bokeh", layer, "style").kwargs.get("color")
                glyph = drawn.handles["glyph"]
                if str(colour).startswith("#"):  # and not the name of a column
                    parts = {"line_color", "fill_color"} & set(glyph.properties())
                    glyph.update(**dict.fromkeys(parts, colour))


def _lower_subscripts(figure: Any, symbols: Collection[str]) -> None:
    def lowered(text: str) -> str:
        """As `subscripts.js` reads it."""
        return with_subscripts(text, symbols, str, "\u2063_{{{}}}".format)

    for axis in figure.axis:
        axis.axis_label = lowered(axis.axis_label or "")
        axis.major_label_overrides = {
            place: lowered(label) if isinstance(label, str) else label
            for place, label in axis.major_label_overrides.items()
        }
    for part in figure.right:
        if isinstance(getattr(part, "title", None), str):  # a colour bar
            part.title = lowered(part.title)


def _zoom_by_mouse(figure: Any) -> None:
    """Drag to zoom and double-click to go back. A toolbar costs a browser more than its plot."""
    figure.toolbar_location = None
    figure.toolbar.active_drag = figure.select_one(BoxZoomTool)
    figure.js_on_event("doubletap", CustomJS(code="cb_obj.origin.reset.emit()"))
    figure.js_on_change("tags", CustomJS(code="cb_obj.reset.emit()"))  # for `Plot.clear`
