"""The Runs page: every saved fit, the queue, and what differs between those selected."""

from datetime import datetime
from pathlib import Path
from typing import Any

from markupsafe import Markup

from kohlab.analysis.comparison import differences
from kohlab_dashboard.parts.layout import (
    bar,
    button,
    card,
    chip,
    column,
    empty,
    heading,
    hint,
    html,
    page,
    table,
    write,
)
from kohlab_dashboard.parts.sheet import Sheet, action, entry_box, tick_box
from kohlab_dashboard.parts.uploader import Uploader
from kohlab_dashboard.state.library import Entry
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.results import duration

__all__ = ["RunsPage"]

_ROWS_AT_A_TIME = 100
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
        self._bin = button("", self._empty_bin, css_classes=["link"])
        self._doomed: list[Path] = []  # what the first press on the bin has counted
        self._compare = button("Compare", lambda: session.param.update(view="compare"))
        self._question = Question(session.background, self.refresh)
        self._differences = html(fill=True, classes="scrolls-both differences")
        wide: dict[str, Any] = {"sizing_mode": "stretch_width"}
        self._queueing = [
            button("Queue these settings", session.queue, **wide),
            button("Fit all variants", lambda: session.sweep(declared=False), **wide),
            button("Fit the declared sweep", lambda: session.sweep(declared=True), **wide),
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
            self._bin,
            width=230,
        )
        listing = card(
            bar(
                heading("Runs", "tick some to compare; type over a name or a note"),
                self._undo,
                button("Clear ticks", lambda: runs.param.update(selected=[])),
                self._compare,
            ),
            self._list,
            classes="",
        )
        self._differing = column(
            heading("What differs"), self._differences, height=190, classes="card tight"
        )
        self.panel = page(queue, column(listing, self._differing, fill=True))

    def refresh(self) -> None:
        session, runs = self._session, self._session.runs
        title = session.draft.get(("title",), "Calibration")
        write(self._subject, hint(f"Of {title}, as set up on the Data and Model pages."))
        self._sweep.visible = session.draft.get(("sweep",)) is not None
        for control in self._queueing:
            control.disabled = session.starting
        self._undo.visible = bool(runs.deleted)
        if runs.deleted:
            self._undo.label = f"Undo deleting {runs.deleted[-1][0][:24]}"
        self._doomed, binned = [], len(session.library.binned())
        self._bin.param.update(label=f"Empty the bin ({binned})", visible=binned > 0)
        count = len(runs.chosen)
        # Hidden, since Bokeh drops a whole update that disables a button which it has yet to draw.
        self._compare.param.update(label=f"Compare {count}", visible=count > 0)
        if runs.entries is not None:
            self._list.write(self._table(runs.entries) if runs.entries else _NONE)
        self._differing.visible = count > 1
        if count > 1:
            self._show_differences()

    def _empty_bin(self) -> None:
        """The first press asks, and the second erases."""
        if self._doomed:
            self._session.runs.erase(self._doomed)
            self.refresh()
        else:
            self._doomed = self._session.library.binned()
            count = len(self._doomed)
            self._bin.label = f"Press again to erase {count} run{'s' * (count > 1)}"

    def _table(self, entries: list[Entry]) -> Markup:
        selected = self._session.runs.selected
        rows = (_row(entry, entry.key in selected) for entry in entries[: self._most])
        header = ["", "Name", "Note", "Problem", "State", "Made", ""]
        more = action("more", "", "Show older runs") if len(entries) > self._most else ""
        return table(header, rows) + more

    def _show_differences(self) -> None:
        session = self._session
        chosen = [(entry.key, entry.info.get("name")) for entry in session.runs.chosen]
        self._question.about(
            chosen,
            lambda: session.background.start(
                lambda: differences([session.library.find(key) for key, _ in chosen])
            ),
        )
        found = self._question.answer
        if found is None:
            content = hint(self._question.fault or "Working it out…")
        elif found.empty:
            content = hint("Nothing: these runs have the same settings and data.")
        else:
            content = table(["Setting", *found.columns], found.itertuples())
        write(self._differences, content)

    def _act(self, name: str, key: str, value: Any) -> None:
        session, runs = self._session, self._session.runs
        session.notice = ""
        match name:
            case "select":
                runs.select(key, bool(value))
            case "name":
                runs.rename(key, str(value))
            case "note":
                runs.annotate(key, str(value))
            case "open" | "edit":
                session.open_run(key, edit=name == "edit")
            case "stop":
                session.stop_listed(key)
            case "delete":
                session.delete(key)
            case "more":
                self._most += _ROWS_AT_A_TIME
                self.refresh()


def _row(entry: Entry, selected: bool) -> list[Any]:
    key, info = entry.key, entry.info
    last = action("stop", key, "Stop") if entry.progress.active else action("delete", key, "Delete")
    if not info:
        return ["", key, hint(entry.progress.message or ""), "", chip("Damaged", "bad"), "", last]
    try:
        made = f"{datetime.fromisoformat(info['created']).astimezone():%d %b %H:%M}"
    except ValueError:
        made = ""
    return [
        tick_box("select", key, f"Select {info['name']}", selected),
        entry_box("name", key, info["name"], "Name"),
        entry_box("note", key, info["note"], "Add a note"),
        Markup('<span class="cut" title="{0}">{0}</span>').format(entry.title),
        _state(entry),
        made,
        action("open", key, "Open") + action("edit", key, "Copy and edit") + last,
    ]


def _state(entry: Entry) -> Markup:
    progress = entry.progress
    if progress.state == "running":
        return chip(f"Running, {progress.fraction:.0%}")
    if entry.summary["status"] == "not_converged":
        return chip("Not converged", "bad")
    if entry.has_result:
        return chip(f"Done in {duration(progress.seconds)}", "good")
    return chip(progress.state.title(), "" if progress.active else "bad")
