"""The frame round the pages: navigation, the Fit button, and messages that have no field."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Protocol

import panel as pn
from markupsafe import Markup

from kohlab.errors import Complaint
from kohlab.methods import DEFAULT_METHOD
from kohlab.problem.schema import FitSettings
from kohlab_dashboard.parts import sheet  # noqa: F401  # a tab learns its components as it opens
from kohlab_dashboard.parts.address import Address
from kohlab_dashboard.parts.download import Saver
from kohlab_dashboard.parts.folding import place_complaints
from kohlab_dashboard.parts.form import Form, on_change
from kohlab_dashboard.parts.layout import bar, button, chip, column, html, row, write
from kohlab_dashboard.parts.seeker import Seeker
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views import choices
from kohlab_dashboard.views.data import DataPage
from kohlab_dashboard.views.emulator import EmulatorPage
from kohlab_dashboard.views.fit import FitPage
from kohlab_dashboard.views.messages import beside_its_control, in_page_words, on_their_own
from kohlab_dashboard.views.model import ModelPage

__all__ = ["PAGES", "Shell"]


class Page(Protocol):
    panel: Any

    def refresh(self) -> None:
        """Catch up with the session. Only the page on show is asked to, so others cost nothing."""


def _later(name: str) -> Callable[[Session], Page]:
    """The workbench takes a second to import, which the first page must not wait for."""
    return lambda session: resolve_name(f"kohlab_dashboard.views.{name}")(session)


# The path from data to result, then the workbench. A page is built when it is first opened.
PAGES: dict[str, tuple[str, Callable[[Session], Page]]] = {
    "data": ("1  Data", DataPage),
    "model": ("2  Model", ModelPage),
    "emulator": ("3  Emulator", EmulatorPage),
    "fit": ("4  Result", FitPage),
    "understand": ("Understand", _later("understand:UnderstandPage")),
    "runs": ("Runs", _later("runs:RunsPage")),
    "compare": ("Compare", _later("compare:ComparePage")),
    "plan": ("Plan", _later("plan:PlanPage")),
    "priors": ("", _later("prior_check:PriorCheckPage")),  # reached from the Model page
    "discrepancy": ("", _later("discrepancy:DiscrepancyPage")),  # likewise
}
_LISTING_PAGES = ("runs", "compare")
_SETUP_PAGES = ("data", "model", "discrepancy")
# A hidden page keeps its size, so that nothing is laid out or painted again when it comes back.
_HIDDEN = {"content-visibility": "hidden", "z-index": "0"}
_SHOWN = {"content-visibility": "visible", "z-index": "1"}


class Shell:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._pages: dict[str, Page] = {}
        if session.view not in PAGES:
            session.view = "data"

        self._navigation = pn.widgets.RadioButtonGroup(
            options={label: name for name, (label, _) in PAGES.items() if label},
            value=_tab_of(session.view),
            css_classes=["nav"],
            margin=0,
        )
        on_change(self._navigation, self._navigate)
        self._subject = html()
        self._on_show = ""
        self._method = pn.widgets.Select(
            options={label: name for name, (label, _) in choices.METHODS.items()},
            width=78,
            margin=0,
            css_classes=["method", "chrome"],
        )
        on_change(self._method, self._choose_method)
        self._fit = button(
            "Fit", session.fits.start, color="primary", width=84, height=34, css_classes=["chrome"]
        )
        self._queue = button("Queue", session.fits.queue, css_classes=["tool", "chrome"])
        self._theme = button("Dark", lambda: self._toggle("dark"), css_classes=["tool"])
        self._present = button("Present", lambda: self._toggle("presenting"), css_classes=["tool"])
        self._stop = button("Stop", session.fits.stop, color="danger", width=84, height=34)
        self._message = html(classes="scrolls")
        self._message.max_height = 130
        self._homeless: list[Complaint] = []
        self._seek = button("Show me", self._go_to_complaint)
        self._banner = bar(self._message, self._seek)
        self._banner.margin = (10, 10, 0, 10)
        self._address = Address(session)
        self._slots = {name: column(fill=True, classes="slot") for name in PAGES}
        body = column(*self._slots.values(), fill=True, classes="")

        brand = pn.pane.HTML('<div class="brand">koh<span>lab</span></div>', margin=0)
        controls = [brand, self._navigation, self._subject, self._theme, self._present]
        controls += [self._method, self._queue, self._fit, self._stop]
        for control in controls:
            control.align = "center"
        header = row(*controls, height=50, classes="header")
        self.panel = column(
            header, self._banner, body, Saver(session), Seeker(session), self._address, fill=True
        )
        self.panel.styles = {"height": "100vh", "min-width": "1000px", "min-height": "560px"}

        watched = ["view", "observable", "dataset", "complaints", "notice", "starting"]
        watched += ["topic", "dark", "presenting"]
        # Last, so that a page has heard of a change before it is asked to show it.
        session.param.watch(self._refresh, [*watched, "edited"], onlychanged=False, precedence=1)
        session.param.watch(self._show_complaints, "fields_shown")
        session.param.watch(self._address.refresh, "menus")
        session.watch.param.watch(
            self._follow_run, ["progress", "snapshot", "stopping"], onlychanged=False
        )
        session.runs.param.watch(self._refresh, ["entries", "binned", "selected", "deleted"])
        session.drops.param.watch(self._refresh, "report")
        self._refresh()

    # Never with `freeze`: a pane changed under it fetches its style sheets from the internet.
    @pn.io.hold()
    def _refresh(self, *_: Any) -> None:
        session, draft = self._session, self._session.draft
        if session.view not in PAGES:  # from an address that was typed
            session.view = "data"
        if session.view not in self._pages:
            self._pages[session.view] = PAGES[session.view][1](session)
        self._reveal(session.view)
        self._navigation.value = _tab_of(session.view)
        looks = {"frame": True, "dark": session.dark, "presenting": session.presenting}
        self.panel.css_classes = [name for name, on in looks.items() if on]
        self._theme.label = "Light" if session.dark else "Dark"
        self._present.label = "End presentation" if session.presenting else "Present"
        self._method.value = draft.get(("fit", "method"), DEFAULT_METHOD)
        write(self._subject, _subject(session))
        if session.watch.replaying and session.view != "fit":
            session.watch.follow(session.watch.run)
        self._follow_run()
        self._show_complaints()
        if not (slot := self._slots[session.view]).objects:  # joined once filled: sent in one piece
            slot.append(self._pages[session.view].panel)
        self._address.refresh()
        arrived, self._on_show = session.view != self._on_show, session.view
        session.runs.on_show = session.view in _LISTING_PAGES
        if arrived and session.runs.on_show:
            session.runs.look()

    @pn.io.hold()
    def _follow_run(self, *events: Any) -> None:
        session = self._session
        fitting = session.watch.active and not session.watch.is_anothers
        self._fit.param.update(visible=not fitting, disabled=session.starting)
        self._queue.param.update(visible=fitting, disabled=session.starting)
        stopping = session.watch.stopping
        label = "Stopping…" if stopping else "Stop"
        self._stop.param.update(visible=fitting, disabled=stopping, label=label)
        shown = session.view in self._pages
        if shown and (not events or session.view not in (*_SETUP_PAGES, *_LISTING_PAGES)):
            self._pages[session.view].refresh()

    def _show_complaints(self, *_: Any) -> None:
        session = self._session
        if session.view not in self._pages:
            return
        page = self._pages[session.view].panel
        homeless = place_complaints(page, session.complaints, beside_its_control)
        # An empty page explains itself.
        self._homeless = homeless if session.view in _SETUP_PAGES and session.observable else []
        lines = filter(None, [in_page_words(session.notice), on_their_own(self._homeless)])
        text = "\n".join(lines)
        box = Markup('<div class="box bad" role="alert">{}</div>').format(text)
        write(self._message, box if text else "")
        self._seek.visible = any(complaint.key for complaint in self._homeless)
        self._banner.visible = bool(text)

    def _go_to_complaint(self) -> None:
        if sought := next((complaint for complaint in self._homeless if complaint.key), None):
            self._session.go_to(sought)

    @pn.io.hold()
    def _reveal(self, view: str) -> None:
        for name, slot in self._slots.items():
            slot.styles = _SHOWN if name == view else _HIDDEN

    def _navigate(self, view: str) -> None:
        session = self._session

        def arrive() -> None:
            if self._navigation.value == view:
                session.param.update(view=view, topic="", notice="")

        if view == _tab_of(session.view):
            self._reveal(session.view)
        elif view == "fit" and view in self._pages:
            # Shown first, since its plots take a moment to catch up with a running fit.
            self._reveal(view)
            session.background.later(0.05, arrive)
        else:
            arrive()

    def _toggle(self, name: str) -> None:
        setattr(self._session, name, not getattr(self._session, name))

    def _choose_method(self, method: str) -> None:
        form = Form(self._session, ("fit",), FitSettings)
        if method != form.get("method"):
            form.put("method", method)


def _tab_of(view: str) -> str:
    return view if PAGES[view][0] else "model"


def _subject(session: Session) -> Markup:
    """The set-up's title and caveat, except over runs that may be of another problem."""
    if session.view in _LISTING_PAGES:
        return Markup("<div></div>")
    title, caveat = session.draft.title, session.draft.get(("caveat",))
    shown_below = session.view == "understand" or (session.view == "fit" and session.presenting)
    caution = chip(None if shown_below else caveat, "caution")
    return Markup('<div class="subject"><b>{}</b>{}</div>').format(title, caution)
