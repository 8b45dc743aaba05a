"""Predictions of the open run at a dropped table of inputs."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

import pandas as pd
import panel as pn
from markupsafe import Markup

from kohlab.analysis.averaging import WEIGHTINGS
from kohlab.analysis.new_inputs import warnings_in
from kohlab.errors import InputError
from kohlab.figures.style import axis_label
from kohlab.figures.symbols import symbols_of
from kohlab.phrases import listed
from kohlab.publish import predicted
from kohlab.run import Run
from kohlab.tables import write_csv
from kohlab_dashboard.parts.download import download
from kohlab_dashboard.parts.layout import (
    WIDE,
    bullets,
    card,
    empty,
    heading,
    headline,
    hint,
    html,
    row,
    table,
    typeset,
    write,
)
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.parts.table_drop import TableDrop
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.results import MOST_ROWS, signed

__all__ = ["PredictCard"]

_EXPORTS = "kohlab.workers.exports"
_TABLE = "understand.inputs"  # among the session's menus, so that the link keeps it too


class PredictCard:
    """With `others`, it is the average of them all."""

    def __init__(self, session: Session, run: Run, others: Sequence[Run] = ()) -> None:
        self._session, self._run, self._others = session, run, [own.folder for own in others]
        self._drop, self._by = (
            TableDrop(session, _TABLE, self.refresh),
            Selector(session, "by", self.refresh),
        )
        self._question = Question(session.background, self.refresh)
        self._observable = Selector(session, "observable", self.refresh)
        self._needs, self._about = html(), html(classes="about")
        self._table = html(fill=True, classes="scrolls-both predicted")
        self._draws = pn.widgets.IntInput(label="Joint draws", value=500, **WIDE)
        actions: dict[str, Callable[[], tuple[str, Future[Any]]]] = {
            "Download predictions": self._predictions,
            "Download joint draws": partial(self._joint, True),
            "Download trend draws": partial(self._joint, False),
        }
        first, *joint = (
            download(session, label, make, sizing_mode="stretch_width")
            for label, make in actions.items()
        )
        why = hint("A draw holds all the rows, so a downstream code sees their correlations.")
        self._saving = [first] if self._others else [first, self._draws, *joint, html(why)]
        controls = card(
            heading("Predict at new inputs"),
            self._observable.panel,
            self._needs,
            self._by.panel,
            self._drop.panel,
            *self._saving,
            width=260,
            classes="scrolls chrome",
        )
        self.panel = row(controls, card(self._about, self._table), fill=True)

    def refresh(self) -> None:
        run, inputs = self._run, self._drop.path
        self._name = self._observable.observable(run.dataset.every)
        columns = listed(run.problem.observables[self._name].inputs, 30)
        write(self._needs, hint(f"Drop a table with the columns {columns}." if columns else ""))
        waiting = "Predictions appear here, in your units."
        if not columns:
            inputs, waiting = (
                None,
                f"{self._name} has no inputs. Its prediction is under Model and data.",
            )
        asked: tuple[Any, ...] = ("predictions",)
        if self._others:
            asked = "averaged", self._others, self._by.choose({f"by {w}": w for w in WEIGHTINGS})
        if inputs:
            self._question.about((inputs, self._name, asked), lambda: self._ask(*asked))
            waiting = self._question.fault or "Working it out…"
        found = self._question.answer if inputs else None
        for control in self._saving:
            control.visible = found is not None
        write(self._about, "" if found is None else self._introduction(found))
        write(self._table, empty("", waiting) if found is None else self._rows(found))

    def _introduction(self, found: pd.DataFrame) -> Markup:
        source = path.name if (path := self._drop.path) else ""
        warned = bullets(map(signed, warnings_in(found)))
        box = Markup('<div class="box caution" role="alert">{}</div>').format(warned)
        title = headline(f"{self._name} at the rows of {source}")
        return title + hint(predicted.INTERVALS) + (box if warned else "")

    def _rows(self, found: pd.DataFrame) -> Markup:
        own, symbols = self._run.problem.observables[self._name], symbols_of(self._run.problem)
        quantity = axis_label(own.output, own.symbol, own.unit)
        grid = predicted.rounded(found.head(MOST_ROWS), quantity, own.input_units)
        mark = Markup('<span class="chip caution" title="{}">!</span> {}')
        rows = [
            [mark.format(warning, signed(first)) if warning else signed(first), *map(signed, cells)]
            for first, *cells, warning in grid.rows
        ]
        header = [typeset(text, symbols) for text in grid.header[:-1]]
        more = f"The first {MOST_ROWS} of {len(found):,} rows." * (len(found) > MOST_ROWS)
        return table(header, rows) + hint(more)

    def _ask(self, function: str, *more: Any) -> Future[Any]:
        session, arguments = self._session, (self._drop.path, self._name, *more)
        return session.workers.ask(
            session.draft.id, f"{_EXPORTS}:{function}", self._run, *arguments
        )

    def _predictions(self) -> tuple[str, Future[Any]]:
        found = self._question.answer
        return "predictions.csv", self._session.background.start(lambda: write_csv(found))

    def _joint(self, scatter: bool) -> tuple[str, Future[Any]]:
        if self._draws.value is None:
            raise InputError("Give a number of draws.")
        name = "joint-draws.csv" if scatter else "joint-draws-of-the-trend.csv"
        return name, self._ask("joint_draws_csv", self._draws.value, scatter)
