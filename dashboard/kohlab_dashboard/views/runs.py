"""The Runs page: every saved fit, the queue, and what differs between those selected."""

from typing import Any

from markupsafe import Markup

from kohlab.phrases import counted
from kohlab.untyped import Untyped
from kohlab_dashboard.parts.layout import (
    bar,
    button,
    card,
    column,
    empty,
    heading,
    headline,
    hint,
    html,
    page,
    table,
    write,
)
from kohlab_dashboard.parts.sheet import Sheet, action
from kohlab_dashboard.parts.uploader import Uploader
from kohlab_dashboard.state.ownership import is_anothers
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views import run_rows
from kohlab_dashboard.views.differences import what_differs

__all__ = ["RunsPage"]

_ROWS_AT_A_TIME = 100
_LETTERS_ON_A_BUTTON = 32
_VARIANTS = (
    "Integrated (I) and modular (M), each also without a discrepancy (−δ), then I by VI, and χ². "
    "What a sweep has already fitted is not fitted again."
)
_NONE = empty("No runs yet", "Every fit is kept here, also after the server stops.")


class RunsPage:
    def __init__(self, session: Session) -> None:
        self._session, runs = session, session.runs
        self._most = _ROWS_AT_A_TIME
        self._list = Sheet(self._act, "runs")
        self._undo = button("Undo", runs.undo, css_classes=["undo"])
        self._title, self._in_bin = html(), False
        self._bin = button("", self._toggle_bin, css_classes=["bin"])
        self._doomed: list[str] = []  # what the bin held when the user was asked
        self._stopping = ""  # the key of another tab's fit, whose Stop was pressed here
        self._empty = button("Empty the bin", lambda: self._doom([e.key for e in runs.binned]))
        self._erase = button("", self._erase_doomed, color="danger")
        self._question_of_erasing = bar(
            self._erase,
            button("Keep them", lambda: self._doom([])),
            html(hint("This cannot be undone.")),
        )
        self._clear = button("Clear ticks", lambda: runs.param.update(selected=[]))
        self._compare = button("Compare", lambda: session.param.update(view="compare"))
        self._question = Question(session.background, self.refresh)
        self._differences = html(fill=True, classes="scrolls-both differences")
        wide: Untyped = {"sizing_mode": "stretch_width"}
        self._queueing = [
            button("Queue these settings", session.fits.queue, **wide),
            button("Fit all variants", lambda: session.fits.sweep(declared=False), **wide),
            button("Fit the declared sweep", lambda: session.fits.sweep(declared=True), **wide),
        ]
        one, every, self._sweep = self._queueing
        self._subject = html()
        queue = card(
            heading("Queue fits"),
            self._subject,
            one,
            every,
            html(hint(_VARIANTS)),
            self._sweep,
            column(heading("Open a colleague's run"), classes="divided"),
            Uploader(session),
            html(hint("Drop the zip that “Run as zip” gave them, on the Understand page.")),
            width=230,
        )
        title = bar(self._title, self._undo, self._empty, self._clear, self._compare, self._bin)
        listing = card(title, self._question_of_erasing, self._list, classes="")
        self._differing = column(
            heading("What differs"), self._differences, height=190, classes="card tight"
        )
        self.panel = page(queue, column(listing, self._differing, fill=True))

    def refresh(self) -> None:
        session, runs = self._session, self._session.runs
        write(
            self._subject,
            hint(f"Of “{session.draft.title}”, as set up on the Data and Model pages."),
        )
        self._sweep.visible = session.draft.get(("sweep",)) is not None
        for control in self._queueing:
            control.disabled = session.starting
        self._undo.visible = bool(runs.deleted)
        if runs.deleted:
            self._undo.label = f"Undo deleting {runs.deleted[-1][0][:_LETTERS_ON_A_BUTTON]}"
        self._show_bin()
        count = 0 if self._in_bin else len(runs.chosen)
        self._clear.visible = count > 0
        # Hidden, since Bokeh drops a whole update that disables a button which it has yet to draw.
        self._compare.param.update(label=f"Compare {count}", visible=count > 0)
        if runs.entries is not None:
            self._list.write(self._table())
        self._differing.visible = count > 1
        if count > 1:
            self._show_differences()

    def _show_bin(self) -> None:
        runs = self._session.runs
        self._in_bin = self._in_bin and bool(runs.binned)
        self._doomed = self._doomed if self._in_bin else []
        count, doomed = len(runs.binned), counted(len(self._doomed), "run")
        label = "Back to the runs" if self._in_bin else f"Bin ({count})"
        self._bin.param.update(label=label, visible=count > 0)
        self._empty.visible = self._in_bin
        self._question_of_erasing.visible = bool(self._doomed)
        self._erase.label = f"Erase {doomed} for good"
        aside = "tick some to compare; type over a name or a note"
        titles = ("The bin", "kept until it is emptied") if self._in_bin else ("Runs", aside)
        write(self._title, headline(*titles))

    def _toggle_bin(self) -> None:
        self._in_bin = not self._in_bin
        self._session.runs.look()
        self.refresh()

    def _doom(self, keys: list[str]) -> None:
        self._doomed = keys
        self.refresh()

    def _erase_doomed(self) -> None:
        doomed, self._doomed = self._doomed, []
        self._session.runs.erase(doomed)
        self.refresh()

    def _table(self) -> Markup:
        runs = self._session.runs
        entries = runs.binned if self._in_bin else runs.entries
        rows = (
            run_rows.binned_row(entry)
            if self._in_bin
            else run_rows.row(
                entry, selected=entry.key in runs.selected, confirming=entry.key == self._stopping
            )
            for entry in entries[: self._most]
        )
        more = action("more", "", "Show older runs") if len(entries) > self._most else ""
        header = run_rows.BIN_HEADER if self._in_bin else run_rows.HEADER
        return table(header, rows) + more if entries else _NONE

    def _show_differences(self) -> None:
        session = self._session
        chosen = [(entry.key, entry.name) for entry in session.runs.chosen]
        self._question.about(
            chosen,
            lambda: session.background.start(
                lambda: what_differs([session.library.find(key) for key, _ in chosen])
            ),
        )
        found = self._question.answer
        if found is None:
            content = hint(self._question.fault or "Working it out…")
        elif not found.rows:
            content = hint("Nothing: these runs have the same settings and data.")
        else:
            content = table(found.header, found.rows)
        write(self._differences, content)

    def _act(self, name: str, key: str, value: Any) -> None:
        session, runs = self._session, self._session.runs
        session.notice = self._stopping = ""
        match name:
            case "select":
                runs.select(key, bool(value))
            case "name":
                runs.rename(key, str(value))
                if session.notice:
                    self._list.put_back()
                elif key == session.draft.run:
                    session.watch.follow(session.watch.run)  # Result shows the name
            case "note":
                runs.annotate(key, str(value))
            case "open" | "edit":
                session.open_run(key, edit=name == "edit")
            case "stop" if is_anothers(session.workers.home.resolve() / key, session.background):
                self._stopping = key
            case "stop" | "insist":
                session.fits.stop_listed(key)
            case "resume":
                session.fits.resume(key)
            case "restore":
                runs.restore(key)
            case "delete":
                session.delete(key)
            case "more":
                self._most += _ROWS_AT_A_TIME
        self.refresh()
