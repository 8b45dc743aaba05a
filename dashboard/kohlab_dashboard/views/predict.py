"""Predictions of the open run at a dropped table of inputs."""

from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import panel as pn

from kohlab.runs.run import Run
from kohlab.tables import write_csv
from kohlab_dashboard.parts.download import download
from kohlab_dashboard.parts.layout import WIDE, card, empty, heading, hint, html, row, write
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.parts.uploader import Uploader
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views import results

__all__ = ["PredictCard"]

_EXPORTS = "kohlab.workers.exports"


class PredictCard:
    def __init__(self, session: Session, run: Run) -> None:
        self._session, self._run = session, run
        self._inputs: Path | None = None
        self._question = Question(session.background, self.refresh)
        self._observable = Selector(session, "observable", self.refresh, width=230)
        self._needs, self._table = html(), html(fill=True, classes="scrolls-both predicted")
        self._draws = pn.widgets.IntInput(label="Draws", value=500, start=1, end=10_000, **WIDE)
        self._saving = [
            download(
                session, "Download predictions", self._predictions, sizing_mode="stretch_width"
            ),
            download(session, "Download joint draws", self._joint, sizing_mode="stretch_width"),
        ]
        controls = card(
            heading("Predict at new inputs"),
            self._observable.panel,
            self._needs,
            Uploader(session, self._receive),
            self._saving[0],
            self._draws,
            self._saving[1],
            html(hint("Each draw is one whole curve, so a downstream code sees the correlations.")),
            width=260,
        )
        self.panel = row(controls, card(self._table), fill=True)

    def refresh(self) -> None:
        observables = self._run.problem.observables
        self._name = self._observable.choose({name: name for name in observables})
        columns = ", ".join(observables[self._name].inputs)
        write(self._needs, hint(f"Drop a table with the columns {columns}."))
        waiting = "Predictions appear here, in your units and without measurement noise."
        if self._inputs:
            self._question.about((self._inputs, self._name), lambda: self._ask("predictions"))
            waiting = self._question.fault or "Working it out…"
        found = self._question.answer
        for control in (*self._saving, self._draws):
            control.visible = found is not None
        if found is None:
            write(self._table, empty("", waiting))
        else:  # the page shows these two above the table
            write(
                self._table,
                results.frame(found.drop(columns=["status", "caveat"], errors="ignore")),
            )

    def _receive(self, files: Mapping[str, Path]) -> None:
        session, (name, path) = self._session, list(files.items())[-1]

        def take(table: str) -> None:
            self._inputs = session.store.folder / table
            for scratch in files.values():
                scratch.unlink(missing_ok=True)
            self.refresh()

        session.background.run(lambda: session.store.add(path, name), take, session.refuse)

    def _ask(self, function: str, *more: Any) -> Future[Any]:
        session, arguments = self._session, (self._inputs, self._name, *more)
        return session.workers.ask(
            session.draft.id, f"{_EXPORTS}:{function}", self._run, *arguments
        )

    def _predictions(self) -> tuple[str, Future[Any]]:
        found = self._question.answer
        return "predictions.csv", self._session.background.start(lambda: write_csv(found))

    def _joint(self) -> tuple[str, Future[Any]]:
        return "joint-draws.csv", self._ask("joint_draws_csv", self._draws.value or 1)
