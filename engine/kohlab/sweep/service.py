"""The fits of one server, and what becomes of a run when its worker or its server dies."""

import os
import secrets
from concurrent.futures import Future
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

from filelock import Timeout

from kohlab.data.types import Dataset
from kohlab.errors import InputError
from kohlab.machine import cores, free_memory
from kohlab.problem.schema import Problem
from kohlab.run import Run
from kohlab.runs import locks
from kohlab.runs.files import Progress, State
from kohlab.runs.writer import RunWriter, create_run
from kohlab.workers.pool import Pool
from kohlab.workers.process import WorkerDiedError

if TYPE_CHECKING:
    from kohlab.sweep.executors import Cluster
    from kohlab.sweep.plan import Fit

__all__ = ["Workers", "default_home"]

# A server holds this for as long as it means to fit the run, so that any other can tell.
_QUEUE_LOCK = "queue.lock"
_SWEEP_LOCK = "sweep.lock"  # `kohlab sweep` holds this, beside its runs, to the same end
_SWEEPS = "sweeps"
_CHECK_EMULATORS = "kohlab.analysis.emulators:check_emulators"
_WORKER_BYTES = 1_500_000_000
_QUICK_ROWS = 2500  # of simulations, which take a few seconds to emulate
_claiming = Lock()


def default_home() -> Path:
    """The folder of the dashboard's runs."""
    return Path(os.environ.get("KOHLAB_HOME") or "~/kohlab-runs").expanduser().resolve()


def _default_size() -> int:
    # A fit uses about two cores, and each worker holds a TensorFlow of its own.
    room = min(cores() // 2, free_memory() // _WORKER_BYTES - 1)  # one answers questions
    return max(1, int(os.environ.get("KOHLAB_WORKERS") or min(room, 3)))


class Workers:
    """A pool for fits, and one more process for questions that no fit may hold up.

    Given the address of a Dask `scheduler`, the fits go there instead.
    """

    def __init__(
        self,
        home: Path,
        *,
        size: int | None = None,
        scheduler: str | None = None,
        execute: str = "kohlab.fitting:execute",
        warm_up: str = "kohlab.fitting:warm_up",
    ) -> None:
        self.home = home
        self.fits = Pool(0 if scheduler else size or _default_size(), warm_up=warm_up)
        self.questions = Pool(1, warm_up="kohlab.workers.exports:warm_up")
        self._execute, self._scheduler = execute, scheduler
        self._jobs: dict[Path, Future[Any]] = {}
        self._preparing: Future[Any] | None = None

    @cached_property
    def _cluster(self) -> Cluster | None:
        """Connected by the first fit, so that a page can say why that failed."""
        if not self._scheduler:
            return None
        from kohlab.sweep.executors import Cluster

        return Cluster(self._scheduler)

    def new_folder(self) -> Path:
        return self.home / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"

    def start(
        self, problem: Problem, owner: str, name: str | None = None, dataset: Dataset | None = None
    ) -> Run:
        """Save a new run and queue its fit. The problem's `dataset` saves reading it again."""
        _ = self._cluster  # a scheduler that does not answer must leave no run behind
        run = Run(create_run(problem, self.new_folder(), name=name or problem.title).folder)
        if dataset:
            run.dataset = dataset
        self.resume(run, owner)
        return run

    def sweep(self, problem: Problem, owner: str) -> list[Fit]:
        """Queue those fits of the problem's grid that no earlier sweep here has ended."""
        from kohlab.sweep.plan import claim, plan

        _ = self._cluster
        fits = plan(problem, folder := self.home / _SWEEPS)
        with _claiming:
            folder.mkdir(exist_ok=True)
            claim(fits, folder)
        due = (
            f.run for f in fits if f.run and f.run.resumable and f.run.progress().state != "running"
        )
        for run in sorted(due, key=_expected_seconds):
            self.resume(run, owner)
        return fits

    def prepare(self, dataset: Dataset) -> None:
        """Train a set-up's emulators ahead of its fit, if that is quick and no fit would wait."""
        if self._preparing:
            self._preparing.cancel()
        if not (self._scheduler or self._jobs) and _quick_to_emulate(dataset):
            self._preparing = self.fits.submit("", _CHECK_EMULATORS, dataset)

    def resume(self, run: Run, owner: str) -> None:
        """Queue a run, unless some server already has."""
        finished = run.progress().state == "finished"
        if finished and not run.resumable:
            return
        cluster, lock = self._cluster, locks.Lock(run.folder / _QUEUE_LOCK)
        try:
            lock.acquire(timeout=0.1)
        except Timeout:
            return
        if finished:  # at its time limit, and watchers would not wait for more
            RunWriter(run).progress(state="stopped", stage="Stopped")
        if cluster:
            run.withdraw_stop()
            job = cluster.submit(run)
        else:
            job = self.fits.submit(owner, self._execute, run, seconds=_expected_seconds(run))
        self._jobs[run.folder] = job
        job.add_done_callback(partial(self._settle, run, lock))

    def stop(self, run: Run) -> None:
        job = self._jobs.get(run.folder)
        if job is not None and self._scheduler:
            # Dask lets a job be cancelled even while it runs, and the fit would then go on.
            run.request_stop()
            if run.progress().state != "running":
                job.cancel()
        elif job is None or not job.cancel():
            run.request_stop()

    def progress(self, run: Run) -> Progress:
        """As `run.progress()`, knowing also whether any server has the run in its queue."""
        if (progress := run.progress()).state == "finished":
            return progress
        held = run.folder in self._jobs or locks.is_held(run.folder / _QUEUE_LOCK)
        progress = run.progress()
        if held and progress.state not in ("running", "finished"):
            return replace(progress, state="queued", stage="Waiting for a worker", message=None)
        if not held and progress.state == "queued":
            if locks.is_held(run.folder.parent / _SWEEP_LOCK):
                return progress
            message = "The server stopped before this fit could start."
            return replace(progress, state="interrupted", message=message)
        return progress

    def ask(self, owner: str, function: str, run: Run, *arguments: Any) -> Future[Any]:
        """Call `module:function` on a run, which goes without the data that it has read."""
        return self.questions.submit(owner, function, Run(run.folder), *arguments)

    def check_emulators(self, owner: str, dataset: Dataset) -> Future[Any]:
        # A free fit worker keeps the emulators for the fit that usually follows.
        pool = self.fits if self.fits.idle else self.questions
        return pool.submit(owner, _CHECK_EMULATORS, dataset)

    def close(self) -> None:
        self.fits.close()
        self.questions.close()
        if cluster := vars(self).get("_cluster"):
            cluster.close()

    def _settle(self, run: Run, lock: locks.Lock, job: Future[Any]) -> None:
        """Record an ending that the worker could not record itself."""
        try:
            if job.cancelled():
                RunWriter(run).progress(state="stopped", stage="Stopped", seconds_left=None)
            elif (error := job.exception()) and run.progress().state not in ("finished", "running"):
                state: State = "interrupted" if isinstance(error, WorkerDiedError) else "failed"
                RunWriter(run).progress(state=state, message=str(error), seconds_left=None)
        except OSError, InputError:
            pass  # the disk is full or the run is gone, and `progress` says what it can
        finally:
            del self._jobs[run.folder]
            lock.release()


def _expected_seconds(run: Run) -> float:
    from kohlab.model.size import expected_seconds  # a server's start cannot spare SciPy's import

    try:
        return expected_seconds(run.dataset)
    except InputError:  # which its worker will report at once
        return 0.0


def _quick_to_emulate(dataset: Dataset) -> bool:
    simulated = (data.simulations for data in dataset.observables.values())
    return 0 < sum(len(each.output) for each in simulated if each) <= _QUICK_ROWS
