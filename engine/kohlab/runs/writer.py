"""Creating a run folder, and writing to it during a fit."""

import io
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from types import TracebackType
from typing import Self, Unpack

import numpy as np
import pandas as pd
from filelock import Timeout
from numpy.typing import ArrayLike

from kohlab.errors import FitError, InputError
from kohlab.problem.file import save_problem
from kohlab.problem.schema import Problem
from kohlab.runs import files
from kohlab.runs.colours import new_colour
from kohlab.runs.faults import explained
from kohlab.runs.folder import RunFolder
from kohlab.runs.locks import Lock
from kohlab.runs.names import check_names, to_netcdf
from kohlab.runs.records import ProgressChanges, RunInfo
from kohlab.runs.summary import Summary

__all__ = ["RunWriter", "create_run", "new_run"]

_LIBRARIES = ("kohlab", "numpy", "scipy", "pandas", "tensorflow", "tensorflow-probability")


def create_run(problem: Problem, folder: str | Path, *, name: str | None = None) -> RunFolder:
    """Make a queued run that holds the problem and copies of its tables."""
    check_names(problem)
    folder = Path(folder).resolve()
    try:
        _refuse_taken(folder)
        _assemble(problem, folder, name or os.fsencode(folder.name).decode(errors="replace"))
    except OSError as error:
        if fault := explained(error):
            raise fault from error
        with suppress(OSError):
            _refuse_taken(folder)  # another process got there first
        raise InputError(f"No run can be made at {folder}: {error.strerror}.") from error
    return RunFolder(folder)


@contextmanager
def new_run(problem: Problem, folder: str | Path) -> Iterator[RunFolder]:
    """`create_run`, undone if the fit in the block refuses its input before it has draws."""
    folder = Path(folder).resolve()
    made = [path for path in (folder, *folder.parents) if not os.path.exists(path)]
    run = create_run(problem, folder)
    try:
        yield run
    except InputError:
        if files.table_path(folder, "draws").exists():
            raise
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        with suppress(OSError):
            for path in made:
                path.rmdir()
        raise


def _refuse_taken(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists, and is never overwritten. Choose another name.")
    if folder.exists() and folder.samefile("."):
        raise InputError(f"{folder} is the present folder. Name a new one inside it.")


def _assemble(problem: Problem, folder: Path, name: str) -> None:
    """Build the run out of sight, so that it appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".new-", dir=folder.parent))
    try:
        draft = scratch / "run"
        draft.mkdir()
        save_problem(problem, draft)
        copies = sorted(path for path in draft.rglob("*") if path.is_file())
        info: RunInfo = {
            "format_version": files.FORMAT_VERSION,
            "name": name,
            "note": "",
            "colour": new_colour(problem.fit, folder.parent),
            "created": datetime.now(UTC).isoformat(),
            "seed": problem.fit.seed,
            "versions": {library: version(library) for library in _LIBRARIES},
            "derived": {name: own.model_dump() for name, own in problem.derived.items()},
            "checksums": {p.relative_to(draft).as_posix(): files.checksum(p) for p in copies},
        }
        files.write_json(draft / files.INFO, info)
        files.write_json(draft / files.PROGRESS, asdict(files.Progress()))
        draft.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


_AXES = ("chain", "draw")


class RunWriter:
    """The one writer of a run. As a context, it holds the lock and records how the fit ended."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self._lock = Lock(run.folder / files.LOCK)
        self.current = run.progress()
        self.started_at = self.current.seconds  # not 0 for a resumed run
        self._started = time.monotonic() - self.started_at

    def __enter__(self) -> Self:
        folder = self.run.folder
        if link := next((path for path in folder.rglob("*") if path.is_symlink()), None):
            raise InputError(f"{link} is a link, and a fit writes only inside its own run.")
        try:
            self._lock.acquire(timeout=1)
        except Timeout:
            raise InputError(f"{folder} is being fitted by another process.") from None
        try:
            if self.run.progress().revision != self.current.revision:
                raise InputError(f"{folder} has just been fitted by another process.")
            self._before = self.current
            for path in files.leftovers(folder):
                path.unlink(missing_ok=True)
            if self.current.state != "queued":
                self.run.withdraw_stop()
            self.progress(state="running", stage="Starting", message=None)
        except BaseException as error:
            self._lock.release()
            if fault := explained(error):
                raise fault from error
            raise
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        fault = explained(error)
        try:
            # On a full disk not even this can be written, and the run then shows as interrupted.
            with suppress(OSError, FitError):
                self.run.withdraw_stop()
                self._record(fault or error)
        finally:
            self._lock.release()
        if fault:
            raise fault from error

    def _record(self, error: BaseException | None) -> None:
        if isinstance(error, InputError) and self._before.state != "queued":
            # A resumption that was refused leaves the run, and any result, as it was.
            files.write_json(self.run.folder / files.PROGRESS, asdict(self._before))
        elif isinstance(error, Exception):
            known = isinstance(error, InputError | FitError)
            message = str(error) if known else f"{type(error).__name__}: {error}"
            self.progress(state="failed", message=message, seconds_left=None)
        elif error is not None:
            error.add_note(f"kohlab.resume({str(self.run.folder)!r}) goes on with this fit.")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def stop_requested(self) -> bool:
        return (self.run.folder / files.STOP).exists()

    def progress(self, **changes: Unpack[ProgressChanges]) -> None:
        if self._lock.lost.is_set():
            raise FitError(
                f"This fit was silent for too long, and another has taken over {self.run.folder}."
            )
        self.current = replace(self.current, seconds=self.seconds, **changes)
        files.write_json(self.run.folder / files.PROGRESS, asdict(self.current))

    def tables(self, **tables: pd.DataFrame) -> None:
        for name, table in tables.items():
            with files.replacing(files.table_path(self.run.folder, name)) as scratch:
                # Arrow takes no path that is not UTF-8.
                scratch.write_bytes(table.to_parquet(index=False))
        self.progress(revision=self.current.revision + 1)

    def arrays(self, name: str, arrays: Mapping[str, ArrayLike]) -> None:
        with files.replacing(files.arrays_path(self.run.folder, name)) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)

    def posterior(self, **groups: Mapping[str, np.ndarray]) -> None:
        """Save groups in the layout that ArviZ reads: [chain, draw], [point], or all three."""
        # Not through xarray, which on a Dask worker would ask the scheduler for a lock.
        import h5netcdf

        # In memory first, since HDF5 can crash the process when the disk fills under it.
        content = io.BytesIO()
        with h5netcdf.File(content, "w") as file:
            for title, variables in groups.items():
                if not variables:
                    continue
                group = file.create_group(title)
                for name, draws in variables.items():
                    if name in _AXES:  # an observable may have such a name
                        name += "_"
                    axes = _AXES * (draws.ndim > 1)
                    axes += (to_netcdf(f"{name} point"),) * (draws.ndim != 2)
                    for axis, size in zip(axes, draws.shape, strict=True):
                        if axis not in group.dimensions:
                            group.dimensions[axis] = size
                            group.create_variable(axis, (axis,), data=np.arange(size))
                    flags = draws.dtype == bool  # NetCDF has none; this is how xarray marks them
                    data = draws.astype(np.int8) if flags else draws
                    variable = group.create_variable(to_netcdf(name), axes, data=data)
                    variable.attrs.update({"dtype": "bool"} if flags else {})
        with files.replacing(self.run.folder / files.POSTERIOR) as scratch:
            scratch.write_bytes(content.getbuffer())

    def finish(self, summary: Summary, *, stopped: bool = False) -> None:
        files.write_json(self.run.folder / files.SUMMARY, summary)
        self.progress(
            state="stopped" if stopped else "finished",
            stage="Stopped" if stopped else "Done",
            fraction=self.current.fraction if stopped else 1.0,
            seconds_left=None,
            revision=self.current.revision + 1,
        )
