"""Seeing a fit through from the terminal."""

import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import typer

from kohlab.cli.terminal import INTERRUPTED, NOT_CONVERGED, progress_bar, say, show

if TYPE_CHECKING:
    from kohlab.run import Run

if TYPE_CHECKING:
    from kohlab.data.types import Dataset
    from kohlab.problem.schema import Problem

__all__ = ["conclude", "follow", "stop_requests"]

_SHOW_CURSOR = "\x1b[?25h"


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Yields whether Ctrl-C, or a batch system's SIGTERM, has come. A second ends the process."""
    asked = threading.Event()

    def on_signal(*_: Any) -> None:
        if asked.is_set():
            # Safe at any moment: a run's files are replaced whole.
            os.write(2, (_SHOW_CURSOR * os.isatty(2) + "\nInterrupted.\n").encode())
            os._exit(INTERRUPTED)
        asked.set()
        os.write(2, b"\nStopping, and keeping the draws so far. Ctrl-C again quits at once.\n")

    before = {kind: signal.signal(kind, on_signal) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield asked.is_set
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


def follow(run: Run, *, trusted: Problem | None, dataset: Dataset | None = None) -> None:
    """Fit on another thread, since the main one sees no signal while TensorFlow computes."""
    from kohlab.fitting import execute

    with (
        stop_requests() as asked_to_stop,
        progress_bar() as update,
        redirect_stdout(sys.stderr),  # a simulator may print
        ThreadPoolExecutor(1) as thread,
    ):
        job = thread.submit(
            execute,
            run,
            on_progress=lambda now: update(now.stage, now.fraction, now.seconds_left),
            trusted=trusted,
            dataset=dataset,
        )
        while not wait([job], 0.05).done:
            if asked_to_stop():
                run.request_stop()
        run.withdraw_stop()
        job.result()


def conclude(run: Run) -> None:
    """Show the result, and end with its exit status."""
    show(run.described())
    if run.summary()["status"] == "converged":
        return
    if run.resumable:
        simulated = any(observable.simulator for observable in run.problem.observables.values())
        extra = " --problem FILE" * simulated
        say(f"To go on: kohlab resume {shlex.quote(str(run.folder))}{extra}")
    raise typer.Exit(NOT_CONVERGED)
