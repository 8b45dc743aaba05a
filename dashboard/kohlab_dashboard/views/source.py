"""The card for opening, dropping and saving a problem."""

from datetime import datetime
from itertools import islice
from typing import Any

import panel as pn

import kohlab_examples
from kohlab.problem.schema import Problem
from kohlab_dashboard.parts.form import Block, Form, folded, on_change
from kohlab_dashboard.parts.layout import WIDE, button, card, heading, hint, html, write
from kohlab_dashboard.parts.uploader import drop_zone
from kohlab_dashboard.state import loading
from kohlab_dashboard.state.draft import recent_drafts
from kohlab_dashboard.state.session import Session

__all__ = ["SourceCard"]

_MOST_RECENT = 8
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
        self._save = pn.widgets.FileDownload(
            label="Save problem and tables",
            filename="problem.zip",
            callback=lambda: loading.packed(session.draft.settings, session.store),
            **WIDE,
        )
        details = Block(session, lambda _: [folded(session, "Title and notes", self._details)])
        session.param.watch(details.rebuild, "reshaped")
        self.panel = card(
            heading("Start from an example"),
            self._example,
            self._description,
            heading("or from your own tables"),
            drop_zone(session),
            self._save,
            details.panel,
            folded(session, "Recent set-ups", self._recent),
            width=280,
        )

    def refresh(self) -> None:
        draft = self._session.draft
        self._example.value = draft.example or _OWN
        self._save.disabled = bool(self._session.complaints)
        write(self._description, hint(draft.get(("description",), "")))

    def _choose(self, name: str) -> None:
        if name == (self._session.draft.example or _OWN):
            return
        if name == _OWN:
            self._session.open(loading.blank())
        else:
            self._session.open_example(name)

    def _details(self, _: Block) -> list[Any]:
        form = Form(self._session, (), Problem)
        return [
            form.text("title", "Title", parse=lambda text: text.strip() or "Calibration"),
            form.text("caveat", "Caveat", "Shown wherever the results are."),
            form.text("description", "Description"),
        ]

    def _recent(self, _: Block) -> list[Any]:
        session = self._session
        links = [
            button(
                f"{draft.get(('title',), 'Calibration')[:22]} · "
                f"{datetime.fromtimestamp(time):%d %b %H:%M}{' · fit' if draft.run else ''}",
                lambda draft=draft: session.open(draft),  # type: ignore[misc]
                css_classes=["link"],
            )
            for time, draft in islice(recent_drafts(session.workers.home), _MOST_RECENT)
        ]
        return links or [html(hint("Set-ups are kept here as you edit them."))]
