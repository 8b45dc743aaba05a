"""One fit, as a worker does it, on this machine or another."""

import ctypes
import os
import platform
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import Timeout

from kohlab.data.types import Dataset
from kohlab.errors import FitError, InputError
from kohlab.fitting import execute
from kohlab.model.emulators.choice import Choice, choose_emulator, fingerprint, restore_choice
from kohlab.parallel import single_threaded_blas
from kohlab.problem.schema import Problem
from kohlab.run import Run
from kohlab.runs import files
from kohlab.runs.locks import Lock

__all__ = ["fit_run", "warm_up"]

_PAUSE = 0.1
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _LARGEST_KEPT = -1, -3, 2**25  # as in malloc.h; and bytes


def warm_up() -> None:
    """Importing this module is enough. TensorFlow is left to the fits that need it."""


def fit_run(
    folder: Path,
    trusted: Problem | None = None,
    emulators: Path | None = None,
    threads: int | None = None,
) -> None:
    """Bring a run to its end. A scheduler may call this again, so it does only what is left."""
    if not folder.is_dir():
        raise FitError(
            f"The worker cannot see {folder}. Every machine needs that folder, at the same path."
        )
    if threads:
        os.environ["KOHLAB_THREADS"] = str(threads)
    _keep_freed_memory()
    # For good: where fits share a process, the first to end would lift the others' limit.
    single_threaded_blas()
    run = Run(folder)
    while run.progress().state == "running":  # by a worker that its client has lost
        time.sleep(_PAUSE)
    if not run.resumable or (folder / files.STOP).exists():
        return
    choose = partial(_shared_emulator, emulators) if emulators else choose_emulator
    try:
        execute(run, trusted=trusted, choose=choose)
    except InputError, FitError:
        raise
    except Exception as error:  # as text, or the client might need TensorFlow to read it
        raise FitError(f"{type(error).__name__}: {error}") from None


def _keep_freed_memory() -> None:
    """Dask's nanny has glibc unmap each temporary matrix, and page faults then take a third of a
    fit. These are the thresholds that glibc would have reached by itself."""
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_KEPT)


def _shared_emulator(store: Path, dataset: Dataset, name: str, tick: Callable[[], None]) -> Choice:
    """The first fit to need an emulator trains it. Others wait for it, and read it."""
    path = store / f"{version('kohlab')}-{fingerprint(dataset, name)[:20]}.npz"
    store.mkdir(exist_ok=True)
    lock = Lock(path.with_suffix(".lock"))
    while True:
        tick()
        with suppress(Timeout):
            lock.acquire(timeout=_PAUSE)
            break
    try:
        try:
            with np.load(path, allow_pickle=False) as saved:
                return restore_choice(dataset, name, dict(saved))
        except OSError, ValueError, EOFError, KeyError, BadZipFile:  # absent, or damaged
            choice = choose_emulator(dataset, name, tick)
        with files.replacing(path) as scratch:
            np.savez(scratch, allow_pickle=False, **choice.saved())
        return choice
    finally:
        lock.release()
