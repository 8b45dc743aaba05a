"""How one run looks in the list of runs and in the bin."""

from datetime import datetime
from typing import Any

from markupsafe import Markup

from kohlab.runs.colours import own_colour
from kohlab.runs.quote import cautions_of, quotes_of
from kohlab.runs.records import RunInfo
from kohlab_dashboard.parts.layout import chip, hint
from kohlab_dashboard.parts.sheet import action, entry_box, tick_box
from kohlab_dashboard.state.library import Entry
from kohlab_dashboard.views.messages import in_page_words
from kohlab_dashboard.views.results import duration, signed

__all__ = ["BIN_HEADER", "HEADER", "binned_row", "row", "run_label"]

HEADER = ["", "Name and note", "Result", "State", ""]
BIN_HEADER = ["", "Name", "Result", "State", ""]
_MOST_QUOTED = 3
_MOST_CAUTIONS = 3  # each on one line, until a click unfolds them all


def run_label(name: str, colour: str | None) -> Markup:
    return Markup('<span class="run" title="{1}">{0}{1}</span>').format(_swatch(colour), name)


def row(entry: Entry, *, selected: bool, confirming: bool) -> list[Any]:
    """`confirming` is for a Stop that was pressed on another tab's fit."""
    key = entry.key
    if not entry.info:
        reason = hint(entry.progress.message or "")
        return ["", key, reason, chip("Damaged", "bad"), action("delete", key, "Delete")]
    if confirming and entry.progress.active:
        actions = hint("Another tab started this fit.") + action("insist", key, "Stop it anyway")
        actions += action("relent", key, "Leave it")
    else:
        last = ("stop", key, "Stop") if entry.progress.active else ("delete", key, "Delete")
        actions = action("open", key, "Open") + action("edit", key, "Copy and edit") + action(*last)
    name = Markup('<div class="named">{}{}</div>').format(
        _swatch(own_colour(entry.info)), entry_box("name", key, entry.name, "Name")
    )
    return [
        tick_box("select", key, f"Select {entry.name}", selected),
        name + entry_box("note", key, entry.info["note"], "Add a note"),
        _result(entry),
        _state(entry)
        + (action("resume", key, "Resume") if entry.resumable else "")
        + _made(entry.info, entry.title),
        actions,
    ]


def binned_row(entry: Entry) -> list[Any]:
    name, restore = (
        run_label(entry.name, own_colour(entry.info)),
        action("restore", entry.key, "Restore"),
    )
    if not entry.info:
        return ["", name, "", chip("Damaged", "bad"), restore]
    return [
        "",
        name + hint(entry.info["note"]),
        _result(entry),
        _state(entry) + _made(entry.info, entry.title),
        restore,
    ]


def _swatch(colour: str | None) -> Markup:
    return Markup('<i class="swatch" style="background: {}"></i>').format(colour or "none")


def _made(info: RunInfo, title: str) -> Markup:
    try:
        made = f"{datetime.fromisoformat(info['created']).astimezone():%d %b %H:%M}"
    except ValueError:
        made = ""
    return Markup('<span class="cut hint" title="{0}">{1} · {0}</span>').format(title, made)


def _result(entry: Entry) -> Markup:
    """The numbers, and never without what is to be said against them."""
    if not entry.result:
        return hint(entry.progress.message or "")
    quotes = [
        signed(f"{name} {quote}" if "limit" in quote.kind else f"{name} = {quote}")
        for name, quote in quotes_of(entry.result).items()
    ]
    shown = Markup(", ").join(map(Markup("<span>{}</span>").format, quotes[:_MOST_QUOTED]))
    more = f" and {len(quotes) - _MOST_QUOTED} more" * (len(quotes) > _MOST_QUOTED)
    numbers = Markup('<p class="quotes" title="{}">{}{}</p>').format("\n".join(quotes), shown, more)
    cautions = [in_page_words(c.removeprefix("not_converged: ")) for c in cautions_of(entry.result)]
    if not cautions:
        return numbers
    lines = [Markup('<span title="{0}">⚠ {0}</span>').format(caution) for caution in cautions]
    shown, rest = Markup().join(lines[:_MOST_CAUTIONS]), lines[_MOST_CAUTIONS:]
    shown += Markup("<i>and {} more</i>").format(len(rest)) if rest else ""
    folded = Markup('<details class="warning"><summary>{}</summary>{}</details>')
    return numbers + folded.format(shown, Markup().join(rest))


def _state(entry: Entry) -> Markup:
    progress = entry.progress
    if progress.state == "running":
        return chip(f"Running, {progress.fraction:.0%}")
    if progress.active:
        return chip(progress.state.title())
    if entry.result and entry.result["status"] == "not_converged":
        return chip("Not converged", "bad")
    if entry.result:
        good = entry.result["verdict"]["level"] == "good"
        return chip(f"Done in {duration(progress.seconds)}", "good" if good else "caution")
    return chip(progress.state.title(), "bad")
