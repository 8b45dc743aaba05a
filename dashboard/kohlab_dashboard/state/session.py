"""The one object that owns a tab's state. Views read it, watch it and call its methods."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import param
from bokeh.document import Document

from kohlab.data.types import Dataset
from kohlab.errors import Complaint, InputError
from kohlab.runs.run import Run
from kohlab.workers.service import Workers
from kohlab_dashboard.state import guessing, loading
from kohlab_dashboard.state.background import Background
from kohlab_dashboard.state.draft import Draft, Key
from kohlab_dashboard.state.store import TableStore
from kohlab_dashboard.state.watch import RunWatch

__all__ = ["Session"]

FIRST_EXAMPLE = "beta-decay"


class Session(param.Parameterized):
    view: Any = param.String("data", doc="The page on show")
    observable: Any = param.String("", doc="The observable being edited")
    dataset: Any = param.Parameter(None, doc="The last Dataset that the set-up gave")
    complaints: Any = param.List([], doc="What is wrong with the set-up now")
    notice: Any = param.String("", doc="Why the last action failed")
    starting: Any = param.Boolean(False, doc="Between the click on Fit and the queued run")

    edited: Any = param.Event(doc="A setting changed")
    reshaped: Any = param.Event(doc="So much changed that forms must be built anew")
    fields_shown: Any = param.Event(doc="Other fields are on show, to put complaints beside")

    def __init__(
        self, workers: Workers, query: Mapping[str, str], document: Document | None = None
    ) -> None:
        super().__init__(view=query.get("view", "data"))
        self.workers = workers
        self.store = TableStore(workers.home)
        self.background = Background(document)
        self.watch = RunWatch(workers, self.background)
        self.opened: set[str] = set()  # the folded sections that the user has unfolded
        self.saved = False
        self._edits = 0
        self._checking = False
        saved = Draft.copy_of(workers.home, query.get("setup", ""))
        if "setup" in query and not saved:
            self.notice = "The set-up in this link is no longer on the server."
        self.open(saved or loading.example(FIRST_EXAMPLE, self.store), save=bool(saved))

    def open(self, draft: Draft, *, save: bool = True) -> None:
        """Turn to another set-up. The one before stays among the recent ones."""
        self.draft, self.saved = draft, False
        self.param.update(dataset=None, complaints=[])
        self.watch.follow(self._run_of(draft))
        self.changed(reshape=True, save=save)

    def open_example(self, name: str) -> None:
        self.notice = ""
        self.open(loading.example(name, self.store))

    def put(self, key: Key, value: Any, *, reshape: bool = False) -> None:
        self.draft.put(key, value)
        self.changed(reshape=reshape)

    def changed(self, *, reshape: bool = False, save: bool = True) -> None:
        """Call after any change to the draft."""
        self._edits += 1
        if save:
            self._save()
        if reshape:
            names = self.draft.names("observables")
            if self.observable not in names:
                with param.discard_events(self):
                    self.observable = next(iter(names), "")
            self.param.trigger("reshaped")
        self.param.trigger("edited")
        self._check()

    def receive(self, files: Mapping[str, Path]) -> None:
        """Take dropped files, given by their names in the browser, and delete them afterwards."""

        def take(dropped: loading.Dropped) -> None:
            self.notice = "\n".join(dropped.faults)
            draft = loading.with_dropped(self.draft, dropped, self.store)
            if draft is self.draft:
                self.changed(reshape=True)
            else:
                self.open(draft)

        self.background.run(lambda: loading.unload(files, self.store), take, self.refuse)

    def add_observable(self) -> None:
        name = guessing.add_observable(self.draft, self.store)
        with param.discard_events(self):
            self.observable = name
        self.changed(reshape=True)

    def fit(self, view: str = "fit") -> None:
        if self.starting:
            return
        self.param.update(starting=True, notice="")
        draft, settings = self.draft, deepcopy(self.draft.settings)

        def start() -> Run:
            dataset = loading.check(settings, self.store)
            run = self.workers.start(dataset.problem, draft.id)
            # Saved from here, so that a tab closed at this very moment still finds its fit.
            draft.run = run.folder.name
            draft.save(self.workers.home)
            return run

        def started(run: Run) -> None:
            self.starting = False
            if draft is self.draft:
                self.watch.follow(run)
                self.view = view

        def refused(error: InputError) -> None:
            self.param.update(starting=False, complaints=error.complaints)
            self.go_to(error.complaints[0])

        self._save()
        self.param.trigger("edited")
        self.background.run(start, started, refused)

    def stop(self) -> None:
        if run := self.watch.run:
            self._attempt(lambda: self.workers.stop(run))
            self.watch.stopping = True

    def resume(self) -> None:
        if run := self.watch.run:
            self._attempt(lambda: self.workers.resume(run, self.draft.id))
            self.watch.follow(run)

    def go_to(self, complaint: Complaint) -> None:
        """Show the page on which a complaint can be met."""
        key = complaint.key
        if key[:1] == ("observables",) and key[1:2] and key[1] in self.draft.names("observables"):
            self.observable = key[1]
        about_model = key[:1] in (("parameters",), ("fit",), ("constraints",))
        self.view = "model" if about_model or _MODEL_KEYS & set(key[2:3]) else "data"

    def refuse(self, error: Exception) -> None:
        self.notice = str(error)

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except (InputError, OSError) as error:
            self.refuse(error)

    def _save(self) -> None:
        self._attempt(lambda: self.draft.save(self.workers.home))
        self.saved = True

    def _run_of(self, draft: Draft) -> Run | None:
        try:
            return Run(self.workers.home / draft.run) if draft.run else None
        except InputError as error:
            self.refuse(error)
            return None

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

        self.background.run(
            lambda: loading.check(settings, self.store),
            lambda dataset: finish(dataset, []),
            lambda error: finish(None, error.complaints),
        )


_MODEL_KEYS = {
    *("emulator", "kernel", "nu", "kernel_form", "mean", "hyperpriors"),
    *("discrepancy_kernel", "discrepancy_nu", "discrepancy_form", "discrepancy_mean"),
    *("noise", "noise_dof", "extra_noise"),
}
