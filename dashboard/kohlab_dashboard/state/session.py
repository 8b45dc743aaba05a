"""The one object that owns a tab's state. Views read it, watch it and call its methods."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import param
from bokeh.document import Document

from kohlab.data.types import Dataset
from kohlab.errors import Complaint, FitError, InputError
from kohlab.sweep.service import Workers
from kohlab_dashboard.state import guessing, loading
from kohlab_dashboard.state.background import Background
from kohlab_dashboard.state.draft import DISCREPANCY_KEYS, MODEL_KEYS, Draft, Key
from kohlab_dashboard.state.drops import Drops
from kohlab_dashboard.state.fits import Fits
from kohlab_dashboard.state.library import Library
from kohlab_dashboard.state.runs import RunList
from kohlab_dashboard.state.store import TableStore
from kohlab_dashboard.state.watch import RunWatch

__all__ = ["Session"]

FIRST_EXAMPLE = "beta-decay"
_RESULT_PAGES = ("fit", "understand")
_SECONDS_OF_REST = 1.5  # after an edit, before a worker is given the set-up to prepare


class Session(param.Parameterized):
    view: Any = param.String("data", doc="The page on show")
    topic: Any = param.String("", doc="The part of that page on show")
    menus: Any = param.Dict({}, doc="The label chosen in each menu, by `page.menu`")
    dark: Any = param.Boolean(False)
    presenting: Any = param.Boolean(False, doc="Large type, and only the plots")
    file: Any = param.Parameter(None, doc="A name and a content, for the browser to save")
    observable: Any = param.String("", doc="The observable being edited")
    dataset: Any = param.Parameter(None, doc="The last Dataset that the set-up gave")
    complaints: Any = param.List([], doc="What is wrong with the set-up now")
    sought: Any = param.Parameter(None, doc="The key of a control that its page should bring up")
    notice: Any = param.String("", doc="Why the last action failed")
    starting: Any = param.Boolean(False, doc="Between the click on Fit and the queued run")

    edited: Any = param.Event(doc="A setting changed")
    reshaped: Any = param.Event(doc="So much changed that forms must be built anew")
    fields_shown: Any = param.Event(doc="Other fields are on show, to put complaints beside")

    def __init__(
        self, workers: Workers, query: Mapping[str, str], document: Document | None = None
    ) -> None:
        super().__init__(
            view=query.get("view", "data"),
            topic=query.get("topic", ""),
            menus=_menus(query),
            dark=query.get("theme") == "dark",
            presenting="present" in query,
        )
        self.workers = workers
        self.store = TableStore(workers.home)
        self.background = Background(document)
        self.watch = RunWatch(workers, self.background)
        self.library = Library(workers)
        self.runs = RunList(self.library, self.background, self.refuse)
        self.drops, self.fits = Drops(self), Fits(self)
        self.runs.selected = list(dict.fromkeys(filter(None, query.get("runs", "").split("|"))))
        self.opened: set[str] = set()  # the folded sections that the user has unfolded
        self.saved = False
        self._drafts: dict[str, Draft] = {}  # all that this tab has had open
        self._edits = 0
        self._checking = False
        saved = Draft.copy_of(workers.home, query.get("setup", ""))
        # The set-up may have been fitted again since the link was copied.
        if "run" in query and (saved is None or saved.run != query["run"]):
            try:
                saved = self._draft_of_run(query["run"])
            except InputError as error:
                self.refuse(error)
        elif "setup" in query and not saved:
            self.notice = "The set-up in this link is no longer on the server."
        self.open(saved or loading.example(FIRST_EXAMPLE, self.store), save=bool(saved))
        self.param.watch(self.lost_its_run, ["view", "topic"])

    @property
    def checked(self) -> Dataset | None:
        """The data of the set-up as it is this very moment, if they are known to be sound."""
        return None if self._checking or self.complaints else self.dataset

    @property
    def link(self) -> dict[str, str]:
        """The query that leads back to what is on show."""
        query = {
            "setup": self.draft.id if self.saved else "",
            "run": self.draft.run or "",
            "view": self.view,
            "topic": self.topic if self.view in ("understand", "compare") else "",
            **{key: label for key, label in self.menus.items() if key.startswith(f"{self.view}.")},
            "runs": "|".join(self.runs.selected),
            "theme": "dark" if self.dark else "",
            "present": "1" if self.presenting else "",
        }
        return {name: value for name, value in query.items() if value}

    def open(self, draft: Draft, *, save: bool = True) -> None:
        """Turn to another set-up. The one before stays among the recent ones."""
        self.draft, self.saved = draft, False
        self._drafts[draft.id] = draft
        with param.discard_events(self):
            self.param.update(dataset=None, complaints=[])
        self._follow_its_run()
        self.changed(reshape=True, save=save)
        self.drops.reset()

    def return_to(self, query: Mapping[str, str], setup: str) -> None:
        """Back or Forward in the browser. A set-up returns as it was left, so no edit is undone."""
        view, run = query.get("view", "data"), query.get("run")
        self.notice = ""
        if setup != self.draft.id and setup in self._drafts:
            self.open(self._drafts[setup], save="setup" in query)
        earlier_fit = setup == self.draft.id and run not in (None, self.draft.run)
        if earlier_fit and view in _RESULT_PAGES and not self.watch.active:
            self.draft.run = run
            self._follow_its_run()
            self.save()
        self.param.update(view=view, topic=query.get("topic", ""), menus=self.menus | _menus(query))

    def open_example(self, name: str) -> None:
        self.notice = ""
        self.open(loading.example(name, self.store))

    def open_run(self, key: str, *, edit: bool = False) -> None:
        """Show a run with its settings or, to `edit` them, the settings alone."""

        def show(draft: Draft) -> None:
            if edit:
                draft.run = None
            self.open(draft)
            self.view = "model" if edit else "fit"

        self.background.run(lambda: self._draft_of_run(key), show, self.refuse)

    def delete(self, key: str) -> None:
        before = len(self.runs.deleted)
        self.runs.delete(key)
        if len(self.runs.deleted) > before and key == self.draft.run:
            self._close_run()

    def put(self, key: Key, value: Any, *, reshape: bool = False) -> None:
        self.draft.put(key, value)
        self.changed(reshape=reshape)

    def changed(self, *, reshape: bool = False, save: bool = True) -> None:
        """Call after any change to the draft."""
        self._edits += 1
        if save:
            self.save()
        if reshape:
            names = self.draft.names("observables")
            if self.observable not in names:
                with param.discard_events(self):
                    self.observable = next(iter(names), "")
            self.param.trigger("reshaped")
        self.param.trigger("edited")
        self._check()

    def add_observable(self) -> None:
        name = guessing.add_observable(self.draft, self.store)
        with param.discard_events(self):
            self.observable = name
        self.changed(reshape=True)

    def remove_observable(self) -> None:
        """The set-up as it was stays among the recent ones."""
        self.attempt(lambda: self.draft.copy().save(self.workers.home))
        self.draft.remove_observable(self.observable)
        self.changed(reshape=True)

    def go_to(self, complaint: Complaint) -> None:
        """Show the control at which a complaint can be met."""
        key = complaint.key
        if key[:1] == ("observables",) and key[1:2] and key[1] in self.draft.names("observables"):
            self.observable = key[1]
        about_model = key[:1] in (("parameters",), ("fit",), ("constraints",))
        view = "model" if about_model or set(MODEL_KEYS) & set(key[2:3]) else "data"
        if key[:1] == ("observables",) and set(DISCREPANCY_KEYS) & set(key[2:3]):
            view = "discrepancy"
        self.param.update(sought=key, view=view)
        self.param.trigger("edited")  # so that a page already on show brings it up
        self.sought = None

    def attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except (InputError, FitError, OSError) as error:
            self.refuse(error)

    def refuse(self, error: Exception) -> None:
        if not self.lost_its_run():
            self.notice = str(error)

    def lost_its_run(self, *_: Any) -> bool:
        """Let go of the open run, and say so, if another tab has deleted it."""
        if self.watch.run is None or self.watch.run.folder.exists():
            return False
        self._close_run()
        self.notice = "The open run has been deleted. The bin on the Runs page can restore it."
        return True

    def save(self) -> None:
        self.attempt(lambda: self.draft.save(self.workers.home))
        self.saved = True

    def _close_run(self) -> None:
        self.draft.run = None
        self.watch.follow(None)
        self.changed()

    def _draft_of_run(self, key: str) -> Draft:
        draft = loading.of_run(self.library.find(key), self.store)
        draft.attach(key, draft.settings)
        return draft

    def _follow_its_run(self) -> None:
        run, watched = None, self.watch.run
        try:
            run = self.library.find(self.draft.run) if self.draft.run else None
        except InputError as error:
            self.notice, self.draft.run = str(error), None
        self.watch.follow(watched if run and watched and run.folder == watched.folder else run)

    def _check(self) -> None:
        """Load the data as set up now. One check runs at a time, and only the newest counts."""
        if self._checking:
            return
        self._checking = True
        edits, settings = self._edits, deepcopy(self.draft.settings)

        def finish(dataset: Dataset | None, complaints: list[Complaint]) -> None:
            self._checking = False
            if edits != self._edits:
                self._check()
            else:
                self.param.update(dataset=dataset or self.dataset, complaints=complaints)
                if dataset and self.background.served:
                    self.background.later(_SECONDS_OF_REST, lambda: prepare(dataset))

        def prepare(dataset: Dataset) -> None:
            if edits == self._edits:
                self.workers.prepare(dataset)

        self.background.run(
            lambda: loading.check(settings, self.store),
            lambda dataset: finish(dataset, []),
            lambda error: finish(None, error.complaints),
        )


def _menus(query: Mapping[str, str]) -> dict[str, str]:
    return {name: label for name, label in query.items() if "." in name}
