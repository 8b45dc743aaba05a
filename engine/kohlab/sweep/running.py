"""Seeing a sweep through."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from filelock import Timeout

from kohlab.errors import FitError, InputError
from kohlab.problem.file import ProblemSource, as_problem
from kohlab.run import Run
from kohlab.runs import files
from kohlab.runs.locks import Lock
from kohlab.sweep.comparison import Comparison
from kohlab.sweep.executors import Cluster, LocalProcesses
from kohlab.sweep.plan import MARKER, Fit, claim, plan
from kohlab.tables import write_csv
from kohlab.workers.process import WorkerDiedError

__all__ = ["run_sweep"]

_LOCK = "sweep.lock"
_ATTEMPTS = 3  # of a fit whose process dies, as Dask allows
_PAUSE = 0.2


def run_sweep(
    problem: ProblemSource,
    out: str | Path,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    on_progress: Callable[[str, float], None] = lambda stage, fraction: None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Comparison:
    """Fit the problem's grid, or else all variants, doing only what `out` does not hold yet.

    The fits go to the Dask `scheduler`, or else to `workers` processes on this machine.

    >>> run_sweep("ball-drop", "study").table()
    """
    if scheduler is not None and workers is not None:
        raise InputError("Give a scheduler or a number of local workers, not both.")
    folder = Path(out).resolve()
    _refuse_foreign(folder)
    on_progress("Checking the problem", 0.0)
    fits = plan(as_problem(problem), folder)
    with ExitStack() as stack:
        cluster = None if scheduler is None else stack.enter_context(closing(Cluster(scheduler)))
        folder.mkdir(parents=True, exist_ok=True)
        try:
            (lock := Lock(folder / _LOCK)).acquire(timeout=0.2)
            stack.callback(lock.release)
        except Timeout:
            raise InputError(f"Another sweep is at work in {folder}.") from None
        claim(fits, folder)
        pending = [(fit, fit.run) for fit in fits if fit.run and fit.run.resumable]
        if pending:
            memory = max(fit.memory for fit, _ in pending)
            executor = cluster or stack.enter_context(
                closing(LocalProcesses(len(pending), memory, workers))
            )
            _drive(executor, pending, len(fits), on_progress, should_stop)
        comparison = Comparison.of(fits)
        with files.replacing(folder / "comparison.csv") as scratch:
            scratch.write_text(write_csv(comparison.table()), encoding="utf-8")
    return comparison


def _refuse_foreign(folder: Path) -> None:
    if not folder.exists() or (folder / MARKER).is_file():
        return
    # A sweep that was killed at its very start leaves only its lock and scratch files.
    if not folder.is_dir() or set(folder.iterdir()) - {
        *folder.glob("sweep*.lock"),
        *files.leftovers(folder),
    }:
        raise InputError(f"{folder} already exists, and holds no sweep. Choose another name.")


def _drive(
    executor: Cluster | LocalProcesses,
    pending: list[tuple[Fit, Run]],
    total: int,
    on_progress: Callable[[str, float], None],
    should_stop: Callable[[], bool],
) -> None:
    jobs: dict[Future[None], tuple[Fit, Run]] = {}
    attempts: Counter[str] = Counter()

    def submit(fit: Fit, run: Run) -> None:
        attempts[fit.name] += 1
        run.withdraw_stop()
        has_code = any(observable.simulator for observable in fit.problem.observables.values())
        trusted = fit.problem if has_code else None
        jobs[executor.submit(run, trusted, run.folder.parent / "emulators")] = fit, run

    # The shortest first, so that one long fit holds up no other.
    for fit, run in sorted(pending, key=lambda pair: pair[0].seconds):
        submit(fit, run)
    while jobs:
        time.sleep(_PAUSE)
        stopping, partly = should_stop(), 0.0
        for job, (fit, run) in list(jobs.items()):
            if not job.done():
                progress = _progress(run)
                partly += progress.fraction if progress.state == "running" else 0.0
                if stopping and (progress.state == "running" or not job.cancel()):
                    run.request_stop()
                continue
            del jobs[job]
            with suppress(OSError):
                run.withdraw_stop()
            error = None if job.cancelled() else job.exception()
            if job.cancelled() and not stopping:
                error = FitError("The connection to the scheduler was lost.")
            if (
                isinstance(error, WorkerDiedError)
                and attempts[fit.name] < _ATTEMPTS
                and not stopping
            ):
                submit(fit, run)
            elif error:
                fit.failure = str(error) or type(error).__name__
        ended = total - len(jobs)
        on_progress(f"{ended} of {total} fits ended", (ended + partly) / total)


def _progress(run: Run) -> files.Progress:
    """A run that is damaged meanwhile fails by itself, and must not end the others."""
    try:
        return run.progress()
    except InputError:
        return files.Progress()
