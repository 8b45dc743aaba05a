"""A list of topics about some runs, and the one on show. Understand and Compare are galleries."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import panel as pn
from markupsafe import Markup

from kohlab.figures import catalogue
from kohlab.figures.symbols import symbols_of
from kohlab.publish import tables
from kohlab.run import Run
from kohlab_dashboard.parts.download import download
from kohlab_dashboard.parts.layout import (
    bar,
    card,
    column,
    empty,
    heading,
    hint,
    html,
    menu,
    row,
    table,
    typeset,
    write,
)
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.differences import what_differs
from kohlab_dashboard.views.figure import FigureCard
from kohlab_dashboard.views.results import MOST_ROWS, signed

__all__ = ["Card", "Gallery", "TablesCard", "Topics", "figure_topics"]


class Card(Protocol):
    panel: Any

    def refresh(self) -> None: ...


# For each name in the link: its title, and how to build its card.
Topics = Mapping[str, tuple[str, Callable[[], Card]]]


def figure_topics(session: Session, runs: Sequence[Run], names: Sequence[str]) -> Topics:
    """Those of the named figures that can be drawn of the runs."""
    titles = {entry.name: entry.title for entry in catalogue.applicable(runs)}
    return {
        name: (titles[name], partial(FigureCard, session, name, runs))
        for name in names
        if name in titles
    }


class Gallery:
    def __init__(
        self, session: Session, *exports: Any, questions: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        """`questions` are headings, each with the topics that answer it."""
        self._session, self._questions = session, questions or {}
        self._question = Question(session.background, self._show)
        self._on_show: tuple[Any, str] | None = None
        self._card: Card | None = None
        self._listing = False
        self._list = pn.widgets.RadioButtonGroup(
            orientation="vertical", css_classes=["topics"], sizing_mode="stretch_width", margin=0
        )
        self._menu = menu()  # stands in for the list in a talk
        for control in (self._list, self._menu):
            control.param.watch(self._choose, "value")
        self._badges, self._placeholder = html(classes="badges"), html(fill=True)
        self._cautions = html()
        self._stage = column(fill=True)
        for export in exports:
            export.css_classes = ["chrome"]
        side = card(self._list, width=215, classes="scrolls narrow chrome")
        self._content = column(
            bar(self._badges, self._menu, *exports),
            self._cautions,
            row(side, self._stage, fill=True),
            fill=True,
        )
        self.panel = column(self._placeholder, self._content, fill=True, classes="page")
        self._open = False

    def say(self, title: str, text: str) -> None:
        self._open, self._content.visible = False, False
        write(self._placeholder, empty(title, text))

    def show(
        self, subject: Any, badges: Markup, cautions: Markup, topics: Callable[[], Topics]
    ) -> None:
        """`topics` is called in a thread, once for each `subject`."""
        self._open = True
        write(self._badges, badges)
        write(self._cautions, cautions)
        self._question.about(subject, lambda: self._session.background.start(topics))
        self._show()

    @pn.io.hold()
    def _show(self) -> None:
        session, topics = self._session, self._question.answer
        if not self._open:
            return
        self._content.visible = topics is not None
        if topics is None:
            write(self._placeholder, empty("", self._question.fault or "Reading the results…"))
            return
        write(self._placeholder, "")
        name = session.topic if session.topic in topics else next(iter(topics))
        self._listing = True
        for control in (self._list, self._menu):
            options = {title: key for key, (title, _) in topics.items()}
            control.param.update(options=options, value=name)
        if self._on_show is None or self._on_show[0] is not topics:
            self._list.stylesheets = [_headings(self._questions, list(topics))]
        self._listing, self._menu.visible = False, session.presenting
        if self._on_show != (topics, name):
            self._on_show, self._card = (topics, name), topics[name][1]()
            self._card.refresh()
            self._stage[:] = [self._card.panel]

    def _choose(self, event: Any) -> None:
        if not self._listing:
            self._session.topic = event.new


def _headings(questions: Mapping[str, Sequence[str]], topics: list[str]) -> str:
    """As CSS, so that the list stays one group of buttons for the keyboard."""
    return "".join(
        f".bk-btn:nth-child({min(places) + 1}) {{ margin-top: 2.1em !important }}"
        f'.bk-btn:nth-child({min(places) + 1})::before {{ content: "{question}" / "" }}'
        for question, names in questions.items()
        if (places := [topics.index(name) for name in names if name in topics])
    )


class TablesCard:
    def __init__(self, session: Session, runs: Sequence[Run], names: Sequence[str]) -> None:
        self._session, self._runs, self._names = session, runs, names
        self._question = Question(session.background, self._draw)
        self.panel = card(html(empty("", "Working it out…"), fill=True))

    def refresh(self) -> None:
        def make() -> list[tables.Table]:
            offered = tables.tables_for(self._runs)
            return [self._table(name) for name in self._names if name in offered]

        self._question.about(self._names, lambda: self._session.background.start(make))

    def _table(self, name: str) -> tables.Table:
        found = tables.table(name, self._runs)
        return replace(found, grid=what_differs(self._runs)) if name == "differences" else found

    def _draw(self) -> None:
        if self._question.fault:
            self.panel[:] = [html(empty("", self._question.fault), fill=True)]
        else:
            self.panel[:] = [self._section(found) for found in self._question.answer]

    def _section(self, found: tables.Table) -> Any:
        session, grid = self._session, found.grid

        def export(ending: str, write_out: Callable[[], str]) -> tuple[str, Future[Any]]:
            return f"{found.name}.{ending}", session.background.start(write_out)

        buttons = [
            download(session, label, partial(export, ending, write_out), css_classes=["chrome"])
            for label, ending, write_out in (
                ("CSV", "csv", found.csv),
                ("LaTeX", "tex", found.latex),
            )
        ]
        filled = [
            own for own in zip(grid.header, *grid.rows[:MOST_ROWS], strict=True) if any(own[1:])
        ]
        header, *cells = zip(*(filled or [(name,) for name in grid.header]), strict=True)
        symbols = {symbol for run in self._runs for symbol in symbols_of(run.problem)}
        rows = ([typeset(signed(cell), symbols) for cell in line] for line in cells)
        more = f"The first {MOST_ROWS} rows. Downloads have all." * (len(grid.rows) > MOST_ROWS)
        body = html(
            table([typeset(text, symbols) for text in header], rows) + hint(more),
            classes="scrolls-both compact",
        )
        title = bar(heading(found.title), *buttons)
        return column(title, body, classes=f"tight table-{found.name}")
