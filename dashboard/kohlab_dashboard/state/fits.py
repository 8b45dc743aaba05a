"""Starting, queueing, stopping and resuming a tab's fits."""

from collections.abc import Callable
from copy import deepcopy
from typing import TYPE_CHECKING

from kohlab.data.types import Dataset
from kohlab.errors import InputError
from kohlab.run import Run
from kohlab_dashboard.state import loading, ownership

if TYPE_CHECKING:
    from kohlab_dashboard.state.session import Session

__all__ = ["Fits"]


class Fits:
    def __init__(self, session: Session) -> None:
        self._session = session

    def start(self, view: str = "fit") -> None:
        session, draft = self._session, self._session.draft
        if session.drops.hold_up(lambda: self.start(view)):
            return
        settings = deepcopy(draft.settings)

        def start(dataset: Dataset) -> Run:
            run = self._new_run(dataset, draft.id)
            # Saved from here, so that a tab closed at this very moment still finds its fit.
            draft.attach(run.folder.name, settings)
            draft.save(session.workers.home)
            return run

        def started(run: Run) -> None:
            if draft.id == session.draft.id:
                session.draft.attach(run.folder.name, settings)
                session.watch.follow(run)
                session.view = view

        self._begin(start, started)

    def queue(self) -> None:
        """Queue the set-up, and tick its run as well."""
        session = self._session
        owner, ticked = session.draft.id, session.runs.selected

        def start(dataset: Dataset) -> tuple[list[str], list[str]]:
            return [*ticked, session.library.key(self._new_run(dataset, owner))], []

        if not session.drops.hold_up(self.queue):
            self._begin(start, self._queued)

    def sweep(self, *, declared: bool) -> None:
        """Tick the runs of the declared grid or of all variants, and queue what is missing."""
        session, library, owner = self._session, self._session.library, self._session.draft.id

        def start(dataset: Dataset) -> tuple[list[str], list[str]]:
            problem, earlier = dataset.problem, {entry.key for entry in library.entries()}
            grid = problem if declared else problem.model_copy(update={"sweep": None})
            fits = session.workers.sweep(grid, owner)
            for fit in fits:
                if fit.run and library.key(fit.run) not in earlier:
                    ownership.claim(fit.run, session.background)
                    library.christen(fit.run, fit.name)
            refusals = [f"{fit.name} was left out: {fit.refusal}" for fit in fits if fit.refusal]
            return [library.key(fit.run) for fit in fits if fit.run], refusals

        if not session.drops.hold_up(lambda: self.sweep(declared=declared)):
            self._begin(start, self._queued)

    def stop(self) -> None:
        watch = self._session.watch
        if watch.run and not watch.is_anothers:
            self._act_on(None, self._session.workers.stop)
            watch.stopping = watch.active

    def stop_listed(self, key: str) -> None:
        self._act_on(key, self._session.workers.stop)

    def resume(self, key: str | None = None) -> None:
        """The run with this key, or else the open one."""
        session, watch = self._session, self._session.watch

        def resume(run: Run) -> None:
            if not session.workers.progress(run).active:  # or another tab was quicker
                session.workers.resume(run, session.draft.id)
                ownership.claim(run, session.background)
            if watch.run and watch.run.folder == run.folder:
                watch.follow(watch.run)

        self._act_on(key, resume)

    def take_over(self) -> None:
        """The browser has connected. If the page was reloaded, its fit is now without a tab."""
        watch = self._session.watch
        if watch.run and not ownership.is_anothers(watch.run.folder, self._session.background):
            ownership.claim(watch.run, self._session.background)
            watch.param.trigger("progress")

    def _act_on(self, key: str | None, action: Callable[[Run], None]) -> None:
        session = self._session
        if key is not None:
            session.attempt(lambda: action(session.library.find(key)))
            session.runs.look()
        elif not session.lost_its_run() and (run := session.watch.run):
            session.attempt(lambda: action(run))

    def _new_run(self, dataset: Dataset, owner: str) -> Run:
        session = self._session
        run = session.workers.start(dataset.problem, owner, dataset=dataset)
        ownership.claim(run, session.background)
        session.library.christen(run)
        return run

    def _begin[T](self, start: Callable[[Dataset], T], started: Callable[[T], None]) -> None:
        session = self._session
        if session.starting:
            return
        session.param.update(starting=True, notice="")
        settings, checked = deepcopy(session.draft.settings), session.checked

        def done(outcome: T) -> None:
            session.starting = False
            started(outcome)

        def refused(error: InputError) -> None:
            session.starting = False
            if error.complaints[0].key:
                session.complaints = error.complaints
                session.go_to(error.complaints[0])
            else:  # no fault of the set-up, such as a scheduler that does not answer
                session.refuse(error)

        session.save()
        session.param.trigger("edited")
        session.background.run(
            lambda: start(checked or loading.check(settings, session.store)), done, refused
        )

    def _queued(self, outcome: tuple[list[str], list[str]]) -> None:
        """`outcome` is the keys of the runs to tick, and why any were left out."""
        session = self._session
        session.runs.selected, refusals = outcome
        session.param.update(notice="\n".join(refusals), view="runs")
        session.runs.look()
