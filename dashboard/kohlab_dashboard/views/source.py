"""The card for opening, dropping and saving a problem."""

from concurrent.futures import Future
from copy import deepcopy
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any

import panel as pn

import kohlab_examples
from kohlab.errors import InputError
from kohlab.phrases import listed
from kohlab.problem.schema import FitSettings, Problem
from kohlab_dashboard.parts.download import download
from kohlab_dashboard.parts.folding import Fold
from kohlab_dashboard.parts.form import Block, Form, on_change
from kohlab_dashboard.parts.layout import WIDE, button, card, column, heading, hint, html, write
from kohlab_dashboard.parts.uploader import Uploader
from kohlab_dashboard.state import loading
from kohlab_dashboard.state.draft import Draft, recent_drafts
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.store import name_of
from kohlab_dashboard.views import choices
from kohlab_dashboard.views.dropped import DropReport

__all__ = ["SourceCard"]

_MOST_RECENT = 8
_TITLE_LETTERS = 36  # that fit the card
_OWN = "Your own problem"


class SourceCard:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._example = pn.widgets.Select(
            options=[*kohlab_examples.names(), _OWN],
            value=session.draft.example or _OWN,
            css_classes=["examples"],
            **WIDE,
        )
        on_change(self._example, self._choose)
        self._description = html()
        self._save = download(
            session, "Save problem and tables", self._pack, sizing_mode="stretch_width"
        )
        self._dropped = DropReport(session)
        recent = Fold(session, "Recent set-ups", self._recent)
        session.param.watch(recent.rebuild, "reshaped")
        details = Block(session, lambda _: [Fold(session, "Title and notes", self._details)])
        session.param.watch(details.rebuild, "reshaped")
        self.panel = card(
            heading("Start from an example"),
            self._example,
            self._description,
            heading("or from your own tables"),
            Uploader(session),
            self._dropped.panel,
            self._save,
            details.panel,
            recent,
            width=280,
        )

    def refresh(self) -> None:
        draft = self._session.draft
        self._example.value = draft.example or _OWN
        self._dropped.refresh()
        write(self._description, hint(draft.get(("description",), "")))

    def _choose(self, name: str) -> None:
        if name == (self._session.draft.example or _OWN):
            return
        if name == _OWN:
            self._session.open(loading.blank())
        else:
            self._session.open_example(name)

    def _pack(self) -> tuple[str, Future[Any]]:
        session, settings = self._session, deepcopy(self._session.draft.settings)
        if session.complaints:
            raise InputError("Only a complete set-up can be saved. It is kept here meanwhile.")
        return "problem.zip", session.background.start(
            lambda: loading.packed(settings, session.store)
        )

    def _details(self, _: Block) -> list[Any]:
        form = Form(self._session, (), Problem)
        return [
            form.text("title", parse=lambda text: text.strip() or "Calibration"),
            form.text("caveat", "Shown wherever the results are."),
            form.text("description"),
        ]

    def _recent(self, _: Block) -> list[Any]:
        session = self._session
        others = (
            (time, draft)
            for time, draft in recent_drafts(session.workers.home)
            if draft.settings != session.draft.settings and draft.names("parameters")
        )
        links = [
            column(
                button(
                    draft.title[:_TITLE_LETTERS], partial(session.open, draft), css_classes=["link"]
                ),
                html(hint(_account(draft, time))),
                classes="recent",
            )
            for time, draft in islice(others, _MOST_RECENT)
        ]
        return links or [html(hint("Earlier set-ups are kept here."))]


def _account(draft: Draft, time: float) -> str:
    """What tells apart set-ups of one title."""
    method = draft.get(("fit", "method"), FitSettings().method)
    parts = [
        f"{datetime.fromtimestamp(time):%d %b %H:%M:%S}",
        listed(map(name_of, draft.used_tables()), 2),
        f"{listed(draft.names('parameters'), 3)} by {choices.METHODS[method][0]}",
        "fitted" if draft.run else "",
    ]
    return " · ".join(filter(None, parts))
