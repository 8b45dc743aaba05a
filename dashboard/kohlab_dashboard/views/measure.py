"""What to measure next: candidates, their expected error, and the figure that ranks them."""

import panel as pn

from kohlab.figures.view import FigureOptions
from kohlab.run import Run
from kohlab_dashboard.parts.download import download
from kohlab_dashboard.parts.form import on_change, split
from kohlab_dashboard.parts.layout import WIDE, button, card, heading, hint, html, row, write
from kohlab_dashboard.parts.table_drop import TableDrop
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.figure import FigureCard

__all__ = ["MeasureCard"]

_USUAL = "The run's own points. Or drop a table of inputs, with any errors in a column “error”."


class MeasureCard:
    def __init__(self, session: Session, run: Run) -> None:
        self._figure = FigureCard(session, "measure", [run])
        self._drop, self._source = TableDrop(session, "understand.candidates", self.refresh), html()
        self._error = pn.widgets.TextInput(label="Expected error", placeholder="0.2, or 5%", **WIDE)
        self._at = pn.widgets.TextInput(label="For a prediction, at", placeholder="x = 3", **WIDE)
        for box in (self._error, self._at):
            on_change(box, lambda _: self.refresh())
        self._forget = button("Use the run's own points", self._drop.forget, css_classes=["link"])
        controls = card(
            heading("Candidates"),
            self._source,
            self._drop.panel,
            self._forget,
            self._error,
            html(hint("Left blank, it is that of the measurements so far.")),
            self._at,
            download(
                session,
                "Download the ranking",
                lambda: ("candidates.csv", self._figure.ask("candidates_csv")),
                sizing_mode="stretch_width",
            ),
            width=230,
            classes="scrolls chrome",
        )
        self.panel = row(controls, self._figure.panel, fill=True)

    def refresh(self) -> None:
        path, pairs = self._drop.path, (part.partition("=") for part in split(self._at.value or ""))
        write(self._source, hint(f"The rows of {path.name}." if path else _USUAL))
        self._forget.visible = path is not None
        self._figure.fixed = FigureOptions(
            candidates=path,
            error=(self._error.value or "").strip() or None,
            at={name.strip(): value.strip() for name, _, value in pairs} or None,
        )
        self._figure.refresh()
