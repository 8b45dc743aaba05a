"""A pool of warm processes behind a queue that takes its owners in turn."""

import logging
import threading
import time
from bisect import insort
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from kohlab.errors import FitError, InputError
from kohlab.workers.process import WorkerProcess

__all__ = ["Pool"]

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_HEALTH_CHECKS = 1.0


@dataclass
class _Job:
    function: str
    arguments: tuple[Any, ...]
    seconds: float
    future: Future[Any] = field(default_factory=Future)


class Pool:
    """Functions are named as `module:function`, so that only the workers import them."""

    def __init__(self, size: int, *, warm_up: str) -> None:
        self._warm_up = warm_up
        self._changed = threading.Condition()
        self._waiting: dict[str, deque[_Job]] = {}
        self._last_served: dict[str, float] = {}
        self._processes: dict[int, WorkerProcess] = {}
        self._free: set[int] = set()
        self._closed = False
        for slot in range(size):
            threading.Thread(target=self._serve, args=(slot,), daemon=True).start()

    @property
    def pids(self) -> list[int]:
        with self._changed:
            return [process.pid for process in self._processes.values()]

    @property
    def idle(self) -> bool:
        """Whether a job would start at once."""
        with self._changed:
            return bool(self._free) and not self._waiting

    def submit(
        self, owner: str, function: str, *arguments: Any, seconds: float = 0.0
    ) -> Future[Any]:
        """An owner's jobs are taken in the order of the `seconds` expected of them."""
        job = _Job(function, arguments, seconds)
        with self._changed:
            insort(self._waiting.setdefault(owner, deque()), job, key=lambda job: job.seconds)
            self._changed.notify_all()
        return job.future

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for process in self._processes.values():
                process.kill()
            self._changed.notify_all()

    def _serve(self, slot: int) -> None:
        while process := self._spawn(slot):
            try:
                process.call(self._warm_up)
            except (FitError, InputError) as error:
                if not self._closed:
                    _log.warning("A worker could not warm up: %s", error)
            # A process that dies of warming up would die again. It fails one job, which tells the
            # user why, and is not restarted in a tight loop.
            owes_a_failure = not process.alive
            while not self._closed and (process.alive or owes_a_failure):
                if job := self._take(slot, process, even_if_dead=owes_a_failure):
                    _run(job, process)
                    owes_a_failure = False
            process.close()

    def _spawn(self, slot: int) -> WorkerProcess | None:
        with self._changed:
            if self._closed:
                return None
            self._processes[slot] = WorkerProcess()
            return self._processes[slot]

    def _take(self, slot: int, process: WorkerProcess, *, even_if_dead: bool) -> _Job | None:
        with self._changed:
            self._free.add(slot)
            # Always the first free process, which still holds the emulators of the last fit.
            called = self._changed.wait_for(
                lambda: self._waiting and slot == min(self._free), _SECONDS_BETWEEN_HEALTH_CHECKS
            )
            self._free.discard(slot)
            if self._waiting:
                self._changed.notify_all()
            if not called or self._closed or not (process.alive or even_if_dead):
                return None
            owner = min(self._waiting, key=lambda name: self._last_served.get(name, 0.0))
            self._last_served[owner] = time.monotonic()
            job = self._waiting[owner].popleft()
            if not self._waiting[owner]:
                del self._waiting[owner]
            return job


def _run(job: _Job, process: WorkerProcess) -> None:
    if not job.future.set_running_or_notify_cancel():
        return
    try:
        result = process.call(job.function, *job.arguments)
    except Exception as error:
        job.future.set_exception(error)
    else:
        job.future.set_result(result)
