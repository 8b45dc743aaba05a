"""The one object that owns a tab's state. Views read it, watch it and call its methods."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import param
from bokeh.document import Document

from kohlab.analysis.wording import variant_name
from kohlab.data.types import Dataset
from kohlab.errors import Complaint, FitError, InputError
from kohlab.problem.schema import Problem
from kohlab.runs.run import Run
from kohlab.workers.service import Workers
from kohlab_dashboard.state import guessing, loading
from kohlab_dashboard.state.background import Background
from kohlab_dashboard.state.draft import Draft, Key
from kohlab_dashboard.state.library import Library
from kohlab_dashboard.state.runs import RunList
from kohlab_dashboard.state.store import TableStore
from kohlab_dashboard.state.watch import RunWatch

__all__ = ["Session"]

FIRST_EXAMPLE = "beta-decay"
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
            menus={name: label for name, label in query.items() if "." in name},
            dark=query.get("theme") == "dark",
            presenting="present" in query,
        )
        self.workers = workers
        self.store = TableStore(workers.home)
        self.background = Background(document)
        self.watch = RunWatch(workers, self.background)
        self.library = Library(workers)
        self.runs = RunList(self.library, self.background, self.refuse)
        self.runs.selected = list(dict.fromkeys(filter(None, query.get("runs", "").split("|"))))
        self.opened: set[str] = set()  # the folded sections that the user has unfolded
        self.saved = False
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
        self.param.update(dataset=None, complaints=[])
        self.watch.follow(self._run_of(draft))
        self.changed(reshape=True, save=save)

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
            self.draft.run = None
            self.watch.follow(None)
            self.changed()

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
            if dropped.run:
                self.open_run(self.library.key(dropped.run))
                return
            draft = loading.with_dropped(self.draft, dropped, self.store)
            if draft is self.draft:
                self.changed(reshape=True)
            else:
                self.open(draft)

        self.background.run(
            lambda: loading.unload(files, self.store, lambda: self.workers.new_folder()),
            take,
            self.refuse,
        )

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
        checked = None if self._checking or self.complaints else self.dataset

        def start() -> Run:
            dataset = checked or loading.check(settings, self.store)
            problem = dataset.problem
            run = self.workers.start(problem, draft.id, _name_of(problem), dataset=dataset)
            # Saved from here, so that a tab closed at this very moment still finds its fit.
            draft.run = run.folder.name
            draft.save(self.workers.home)
            return run

        def started(run: Run) -> None:
            self.starting = False
            if draft is self.draft:
                self.watch.follow(run)
                self.view = view

        self._save()
        self.param.trigger("edited")
        self.background.run(start, started, self._refuse_fit)

    def queue(self) -> None:
        """Queue the set-up, and tick its run as well."""
        owner, ticked = self.draft.id, self.runs.selected

        def start(problem: Problem) -> tuple[list[str], list[str]]:
            run = self.workers.start(problem, owner, _name_of(problem))
            return [*ticked, self.library.key(run)], []

        self._queue(start)

    def sweep(self, *, declared: bool) -> None:
        """Tick the runs of the declared grid or of all variants, and queue what is missing."""
        owner = self.draft.id

        def start(problem: Problem) -> tuple[list[str], list[str]]:
            grid = problem if declared else problem.model_copy(update={"sweep": None})
            fits = self.workers.sweep(grid, owner)
            refusals = [f"{fit.name} was left out: {fit.refusal}" for fit in fits if fit.refusal]
            return [self.library.key(fit.run) for fit in fits if fit.run], refusals

        self._queue(start)

    def stop_listed(self, key: str) -> None:
        self._attempt(lambda: self.workers.stop(self.library.find(key)))
        self.runs.look()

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

    def _queue(self, start: Callable[[Problem], tuple[list[str], list[str]]]) -> None:
        """`start` gives the keys of the runs to tick, and why any were left out."""
        if self.starting:
            return
        self.param.update(starting=True, notice="")
        settings = deepcopy(self.draft.settings)

        def started(outcome: tuple[list[str], list[str]]) -> None:
            self.runs.selected, refusals = outcome
            self.param.update(starting=False, notice="\n".join(refusals), view="runs")
            self.runs.look()

        self._save()
        self.background.run(
            lambda: start(loading.check(settings, self.store).problem), started, self._refuse_fit
        )

    def _refuse_fit(self, error: InputError) -> None:
        self.param.update(starting=False, complaints=error.complaints)
        self.go_to(error.complaints[0])

    def _draft_of_run(self, key: str) -> Draft:
        draft = loading.of_run(self.library.find(key), self.store)
        draft.run = key
        return draft

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except (InputError, FitError, OSError) as error:
            self.refuse(error)

    def _save(self) -> None:
        self._attempt(lambda: self.draft.save(self.workers.home))
        self.saved = True

    def _run_of(self, draft: Draft) -> Run | None:
        try:
            return self.library.find(draft.run) if draft.run else None
        except InputError as error:
            self.refuse(error)
            draft.run = None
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


def _name_of(problem: Problem) -> str:
    """Short enough for a legend, and as a sweep would name it."""
    fit = problem.fit
    variant = variant_name(fit.scheme, fit.discrepancy)
    names = {"hmc": variant, "vi": f"{variant} by VI", "map": f"{variant} by MAP", "chi2": "χ²"}
    return names.get(fit.method, fit.method.upper())


_MODEL_KEYS = {
    *("emulator", "kernel", "nu", "kernel_form", "mean", "hyperpriors"),
    *("discrepancy_kernel", "discrepancy_nu", "discrepancy_form", "discrepancy_mean"),
    *("noise", "noise_dof", "extra_noise"),
}
