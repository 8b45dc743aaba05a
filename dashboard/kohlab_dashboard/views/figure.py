"""Any figure of the catalogue, with menus for its options and buttons that export it."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any, Unpack

import panel as pn

from kohlab.errors import InputError
from kohlab.figures import catalogue
from kohlab.figures.predictions import what_if_of
from kohlab.figures.view import Drawing, FigureOptions
from kohlab.run import Run
from kohlab_dashboard.parts.download import download
from kohlab_dashboard.parts.layout import (
    bar,
    card,
    column,
    headline,
    hint,
    html,
    row,
    typeset,
    write,
)
from kohlab_dashboard.parts.legend import Legend
from kohlab_dashboard.parts.linking import Linking
from kohlab_dashboard.parts.plot import Plot
from kohlab_dashboard.parts.sliders import Sliders
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.figure_menus import FigureMenus
from kohlab_dashboard.views.results import signed

__all__ = ["FigureCard"]

_EXPORTS = "kohlab.workers.exports"
_LEAST_HEIGHT, _AXIS, _LINE = 10.0, 5.0, 1.1  # in ems, which grow in a presentation


class FigureCard:
    """With `linking` it is a small card whose points can be selected. `fixed` has no menus."""

    def __init__(
        self,
        session: Session,
        name: str,
        runs: Sequence[Run],
        linking: Linking | None = None,
        **fixed: Unpack[FigureOptions],
    ) -> None:
        self._session, self._name, self._runs = session, name, runs
        self._entry, self._linking, self.fixed = catalogue.FIGURES[name], linking, fixed
        self._question = Question(session.background, self._draw)
        self._options: FigureOptions = {}
        self._figure: Any = None
        self._sliders, self._moving = Sliders(self._moved), False
        self._menus = FigureMenus(session, name, runs, self.refresh)
        self._legend = Legend()
        self._plots: list[Plot] = []
        self._grid, self._notes = column(fill=True, classes="scrolls"), html()
        exports = [
            download(session, kind.upper(), partial(self._export, kind))
            for kind in ("png", "svg", "pdf")
        ]
        exports.append(download(session, "Caption", self._caption))
        saving = pn.Row(*exports, margin=0, css_classes=["bar", "chrome"])  # wraps as one
        title = html(headline(self._entry.title))
        self.panel = card(
            bar(title, *self._menus.panels, *([] if linking else [saving])),
            html("" if linking else hint(self._entry.explanation), classes="chrome"),
            self._menus.picker.panel,
            row(
                self._sliders.panel,
                column(self._legend.panel, self._grid, fill=True, classes=""),
                fill=True,
            ),
            self._notes,
            classes="tight",
        )

    def refresh(self) -> None:
        try:
            self._options = options = self._menus.chosen(self.fixed)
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
            self._question.about(options, lambda: self.ask("analyses"))
        self._draw()

    def ask(self, function: str, *arguments: Any) -> Future[Any]:
        folders, session = [run.folder for run in self._runs], self._session
        options = self._options.copy()
        if values := self._sliders.values:
            options["values"] = values
        return session.workers.questions.submit(
            session.draft.id, f"{_EXPORTS}:{function}", self._name, folders, options, *arguments
        )

    def _export(self, kind: str) -> tuple[str, Future[Any]]:
        return f"{self._name}.{kind}", self.ask("image", kind)

    def _caption(self) -> tuple[str, Future[Any]]:
        return f"{self._name}-caption.txt", self.ask("caption")

    def _draw(self) -> None:
        self._moving, figure = False, self._figure
        if self._entry.slow:
            if self._question.answer is None:
                self._say(self._question.fault or "Working it out…")
                return
            figure = replace(figure, view=replace(figure.view, memory=self._question.answer))
        if self._name == "what_if" and not self._linking:
            self._sliders.offer(figure.view)
            figure = figure.changed(values=self._sliders.values)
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
        if self._sliders.values and self._plots:
            self._plots[0].show(drawing.panels[0], repr(self._options))
            return
        starts = range(0, len(drawing.panels), drawing.columns)
        self._plots, rows = [], [row(fill=True) for _ in starts]
        least = max(_LEAST_HEIGHT, _AXIS + drawing.lines * _LINE)
        for each, height in zip(rows, cycle(drawing.heights)):
            each.styles = {"min-height": f"{least:.1f}em"}
            if len(drawing.heights) > 1:
                each.styles = {
                    "min-height": f"{_AXIS / 2 + least * height:.1f}em",
                    "flex": f"{height} 1 0",
                }
        self._legend.renew()
        self._legend.show([] if drawing.titled else drawing.drawn, symbols)
        self._fill(drawing, rows, 0)
        self._grid[:] = rows

    def _fill(self, drawing: Drawing, rows: list[pn.Row], number: int) -> None:
        """A row at a time, since a plot takes a tenth of a second, and a click must be heard."""
        places = range(number * drawing.columns, (number + 1) * drawing.columns)
        rows[number][:] = [self._cell(drawing, place) for place in places]
        plots = self._plots

        def go_on() -> None:
            if plots is self._plots and number + 1 < len(rows):
                with pn.io.hold():
                    self._fill(drawing, rows, number + 1)

        self._session.background.later(0.02, go_on)

    def _cell(self, drawing: Drawing, place: int) -> pn.Column:
        if place >= len(drawing.panels) or drawing.panels[place] is None:
            return column(fill=True)
        shared = None if drawing.titled else self._legend
        live = bool(self._sliders.values)
        plot = Plot(self._name, live=live, linking=self._linking, shared=shared)
        plot.show(drawing.panels[place], repr(self._options), self._figure.view.symbols)
        self._plots.append(plot)
        return plot.panel

    def _say(self, text: str) -> None:
        plot, self._plots = Plot(self._name), []
        plot.say(text)
        self._grid[:] = [plot.panel]
        write(self._notes, "")
        self._legend.show([])

    def _moved(self) -> None:
        """Moves that arrive during one drawing are drawn as one."""
        if not self._moving:
            self._moving = True
            self._session.background.later(0.01, self._draw)
