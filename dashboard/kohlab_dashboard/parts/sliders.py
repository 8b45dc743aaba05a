"""A slider for each parameter, for the what-if figure."""

from collections.abc import Callable

import panel as pn
from bokeh.models import CustomJSTickFormatter

from kohlab.analysis.scales import scaled
from kohlab.figures.predictions import what_if_of
from kohlab.figures.view import View
from kohlab_dashboard.parts.form import on_change
from kohlab_dashboard.parts.layout import button, column, html, typeset

__all__ = ["Sliders"]

_SHOWN = "return String(Number(({}).toPrecision(4)))"


class Sliders:
    def __init__(self, moved: Callable[[], None]) -> None:
        self._moved = moved
        self._sliders: dict[str, pn.widgets.FloatSlider] = {}
        self._logarithmic: set[str] = set()  # their sliders move the exponent
        self.panel = column(width=220, fill=True, classes="stack scrolls sliders")
        self.panel.visible = False

    @property
    def values(self) -> dict[str, float]:
        """Empty until `offer`."""
        places = {name: slider.value or 0.0 for name, slider in self._sliders.items()}
        return {name: 10**at if name in self._logarithmic else at for name, at in places.items()}

    def offer(self, view: View) -> None:
        """Make the sliders, once, each at the posterior's mode."""
        if self._sliders:
            return
        model, controls = what_if_of(view), []
        self._logarithmic, starts = model.logarithmic, {}
        for name, ends in model.ranges.items():
            logged = name in self._logarithmic
            low, high, starts[name] = scaled([*ends, model.mode[name]], logged).tolist()
            slider = pn.widgets.FloatSlider(
                start=low,
                end=high,
                step=(high - low) / 200,
                value=starts[name],
                format=CustomJSTickFormatter(
                    code=_SHOWN.format("10 ** tick" if logged else "tick")
                ),
                sizing_mode="stretch_width",
                margin=(0, 12, 4, 8),
            )
            self._sliders[name] = on_change(slider, lambda _: self._moved())
            # A slider's own title can hold no subscript, so this one lies over its value's line.
            title = html(typeset(view.label(name), view.symbols), classes="slider-title")
            controls.append(column(title, slider, classes=""))

        def back() -> None:
            for name, slider in self._sliders.items():
                slider.value = starts[name]

        self.panel[:] = [*controls, button("Back to the mode", back)]
        self.panel.visible = True
