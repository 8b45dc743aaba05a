"""Any figure of the catalogue, with menus for its options and buttons that export it."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import pandas as pd
import panel as pn
from bokeh.models import PrintfTickFormatter

from kohlab.errors import InputError
from kohlab.figures import catalogue
from kohlab.figures.predictions import what_if_of
from kohlab.figures.view import Drawing
from kohlab.publish.symbols import lowered
from kohlab.runs.run import Run
from kohlab_dashboard.parts.download import image_buttons
from kohlab_dashboard.parts.form import as_text, on_change
from kohlab_dashboard.parts.layout import (
    bar,
    button,
    card,
    column,
    headline,
    hint,
    html,
    row,
    typeset,
    write,
)
from kohlab_dashboard.parts.linking import Linking
from kohlab_dashboard.parts.plot import Plot
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.results import signed

__all__ = ["FigureCard"]

_EXPORTS = "kohlab.workers.exports"
_PARAMETERS_SHOWN = 6
_MOST_SLICES = 200
_LEAST_ROW_HEIGHT = 150
_WORDS = {"process": "with discrepancy", "simulator": "simulator alone"}


class FigureCard:
    """With `linking` it is a small card whose points can be selected. `fixed` has no menus."""

    def __init__(
        self,
        session: Session,
        name: str,
        runs: Sequence[Run],
        linking: Linking | None = None,
        **fixed: Any,
    ) -> None:
        self._session, self._name, self._runs = session, name, runs
        self._entry, self._linking, self._fixed = catalogue.FIGURES[name], linking, fixed
        self._question = Question(session.background, self._draw)
        self._options: dict[str, Any] = {}
        self._figure: Any = None
        self._sliders: dict[str, Any] = {}
        self._moving = False
        self._menus = {
            key: Selector(self.refresh, width=150)
            for key in ("observable", "parameters", "second", "axis", "at", "part", "colour_by")
        }
        self._plots: list[Plot] = []
        self._grid, self._notes = column(fill=True, classes="scrolls"), html()
        self._controls = column(width=220, fill=True, classes="stack scrolls sliders")
        self._controls.visible = False
        exports = image_buttons(session, self._export)
        self._menus["at"].panel.width = 230
        title = html(headline(self._entry.title))
        self.panel = card(
            bar(
                title, *(menu.panel for menu in self._menus.values()), *([] if linking else exports)
            ),
            html("" if linking else hint(self._entry.explanation), classes="chrome"),
            row(self._controls, self._grid, fill=True),
            self._notes,
            classes="tight",
        )

    def refresh(self) -> None:
        try:
            self._options = options = self._chosen()
            self._figure = figure = catalogue.figure(self._name, self._runs, **options)
        except InputError as error:
            self._say(str(error))
            return
        session = self._session
        if self._name == "what_if":
            # In a thread, since the sliders need the emulator here, at every move.
            def prepare() -> dict[Any, Any]:
                what_if_of(figure.view)
                return figure.view.memory

            self._question.about(self._name, lambda: session.background.start(prepare))
        elif self._entry.slow:
            self._question.about(options, lambda: self._ask("analyses"))
        self._draw()

    def _chosen(self) -> dict[str, Any]:
        menus, name, options = self._menus, self._name, dict(self._fixed)
        lists = catalogue.choices(name, self._runs)
        if "observable" in lists and "observable" not in options:
            data = self._runs[0].dataset.observables
            by_size = sorted(lists["observable"], key=lambda o: -len(data[o].observations.output))
            options["observable"] = menus["observable"].choose({o: o for o in by_size})
        lists = catalogue.choices(name, self._runs, options.get("observable"))
        names = lists.get("parameters", [])
        if name == "joint" and len(names) > 2:
            first = menus["parameters"].choose({own: own for own in names})
            second = menus["second"].choose({own: own for own in names if own != first})
            options["parameters"] = (first, second)
        elif len(names) > _PARAMETERS_SHOWN and name in ("densities", "traces", "ranks"):
            options["parameters"] = menus["parameters"].page(names, _PARAMETERS_SHOWN)
        if inputs := lists.get("axis"):
            table = self._runs[0].dataset.observables[options["observable"]].observations.inputs
            by_spread = sorted(inputs, key=lambda column: -table[column].nunique())
            axes: dict[str, Any] = {f"along {axis}": axis for axis in by_spread}
            if name != "predictions" and len(inputs) > 1:
                axes = {"by row": ""} | axes
            options["axis"] = menus["axis"].choose(axes) or None
            if name == "predictions" and len(inputs) > 1:
                options["at"] = menus["at"].choose(_slices(table.drop(columns=options["axis"])))
        for key in ("part", "colour_by"):
            if key in lists:
                options[key] = menus[key].choose({_WORDS.get(v, v): v for v in lists[key]})
        return options

    def _ask(self, function: str, *arguments: Any) -> Future[Any]:
        folders, session = [run.folder for run in self._runs], self._session
        options = self._options | ({"values": self._values()} if self._sliders else {})
        return session.workers.questions.submit(
            session.draft.id, f"{_EXPORTS}:{function}", self._name, folders, options, *arguments
        )

    def _export(self, kind: str) -> tuple[str, Future[Any]]:
        return f"{self._name}.{kind}", self._ask("image", kind)

    def _values(self) -> dict[str, float]:
        return {name: slider.value for name, slider in self._sliders.items()}

    def _draw(self) -> None:
        self._moving, figure = False, self._figure
        if self._entry.slow:
            if self._question.answer is None:
                self._say(self._question.fault or "Working it out…")
                return
            figure = replace(figure, view=replace(figure.view, memory=self._question.answer))
        if self._name == "what_if" and not self._linking:
            self._make_sliders(figure.view)
            figure = figure.changed(values=self._values())
        try:
            drawing = figure.drawing
        except InputError as error:
            self._say(str(error))
            return
        with pn.io.hold():
            self._show(drawing)

    def _show(self, drawing: Drawing) -> None:
        symbols = self._figure.view.symbols
        notes = typeset(signed(" ".join(drawing.notes)), symbols)
        write(self._notes, "" if self._linking else hint(notes))
        if self._sliders and self._plots:
            self._plots[0].show(drawing.panels[0], repr(self._options))
            return
        self._plots, cells = [], []
        for place, panel in enumerate(drawing.panels):
            plot = Plot(self._name, live=bool(self._sliders), linking=self._linking)
            if panel is not None:
                # The panels of a corner plot are small, and the first has the legend for all.
                bare = drawing.corner and place > 0
                panel = (
                    panel.opts(backend="bokeh", show_legend=False, clone=True) if bare else panel
                )
                plot.show(panel, repr(self._options), symbols)
                if drawing.corner:
                    plot.align_left()
                self._plots.append(plot)
            cells.append(plot.panel)
        cells += [column(fill=True) for _ in range(-len(cells) % drawing.columns)]
        rows = [
            row(*cells[start : start + drawing.columns], fill=True)
            for start in range(0, len(cells), drawing.columns)
        ]
        for each in rows:
            each.styles = {"min-height": f"{_LEAST_ROW_HEIGHT}px"}
        self._grid[:] = rows

    def _say(self, text: str) -> None:
        plot, self._plots = Plot(self._name), []
        plot.say(text)
        self._grid[:] = [plot.panel]
        write(self._notes, "")

    def _make_sliders(self, view: Any) -> None:
        if self._sliders:
            return
        model = what_if_of(view)
        for name, (low, high) in model.ranges.items():
            label = lowered(view.label(name), view.symbols)
            slider = pn.widgets.FloatSlider(
                # Bokeh would typeset a title that holds a backslash or a dollar.
                label=label.replace("\\", "\\\u2060").replace("$", "$\u2060"),
                start=low,
                end=high,
                step=(high - low) / 200,
                value=model.mode[name],
                format=PrintfTickFormatter(format="%.4g"),
                sizing_mode="stretch_width",
                margin=(0, 12, 4, 8),
            )
            self._sliders[name] = on_change(slider, self._moved)

        def back() -> None:
            for name, slider in self._sliders.items():
                slider.value = model.mode[name]

        self._controls[:] = [*self._sliders.values(), button("Back to the mode", back)]
        self._controls.visible = True

    def _moved(self, _: float) -> None:
        """Moves that arrive during one drawing are drawn as one."""
        if not self._moving:
            self._moving = True
            self._session.background.later(0.01, self._draw)


def _slices(others: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Values at which the other inputs can be held, those with the most measurements first."""
    common = others.value_counts().head(_MOST_SLICES).index.to_frame().to_dict("records")
    return {
        "at "
        + ", ".join(f"{name} = {signed(as_text(value))}" for name, value in held.items()): held
        for held in common
    }
