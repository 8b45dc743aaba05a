"""Creating a run folder, and writing to it during a fit."""

import shutil
import tempfile
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from kohlab.errors import FitError, InputError
from kohlab.problem.file import save_problem
from kohlab.problem.schema import Problem
from kohlab.runs import files
from kohlab.runs.run import Run

__all__ = ["RunWriter", "create_run"]

_LIBRARIES = ("kohlab", "numpy", "scipy", "pandas", "tensorflow", "tensorflow-probability")


def create_run(problem: Problem, folder: str | Path, *, name: str | None = None) -> Run:
    """Make a queued run that holds the problem and copies of its tables."""
    folder = Path(folder).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists, and is never overwritten. Choose another name.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".new-", dir=folder.parent))
    try:
        draft = scratch / "run"
        draft.mkdir()
        save_problem(problem, draft)
        info = {
            "format_version": files.FORMAT_VERSION,
            "name": name or folder.name,
            "note": "",
            "created": datetime.now(UTC).isoformat(),
            "seed": problem.fit.seed,
            "versions": {library: version(library) for library in _LIBRARIES},
        }
        files.write_json(draft / files.INFO, info)
        files.write_json(draft / files.PROGRESS, asdict(files.Progress()))
        draft.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return Run(folder)


class RunWriter:
    """The one writer of a run. As a context, it holds the lock and records how the fit ended."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._lock = FileLock(run.folder / files.LOCK)
        self.current = run.progress()
        self.started_at = self.current.seconds  # not 0 for a resumed run
        self._started = time.monotonic() - self.started_at

    def __enter__(self) -> Self:
        try:
            self._lock.acquire(timeout=1)
        except Timeout:
            raise InputError(f"{self.run.folder} is being fitted by another process.") from None
        if self.current.state != "queued":
            (self.run.folder / files.STOP).unlink(missing_ok=True)
        self.progress(state="running", stage="Starting", message=None)
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if isinstance(error, Exception):
                explained = isinstance(error, InputError | FitError)
                message = str(error) if explained else f"{type(error).__name__}: {error}"
                self.progress(state="failed", message=message, seconds_left=None)
        finally:
            self._lock.release()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def stop_requested(self) -> bool:
        return (self.run.folder / files.STOP).exists()

    def progress(self, **changes: Any) -> None:
        self.current = replace(self.current, seconds=self.seconds, **changes)
        files.write_json(self.run.folder / files.PROGRESS, asdict(self.current))

    def tables(self, **tables: pd.DataFrame) -> None:
        for name, table in tables.items():
            with files.replacing(files.table_path(self.run.folder, name)) as scratch:
                table.to_parquet(scratch, index=False)
        self.progress(revision=self.current.revision + 1)

    def arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        with files.replacing(files.arrays_path(self.run.folder, name)) as scratch:
            np.savez(scratch, allow_pickle=False, **arrays)

    def posterior(self, **groups: Mapping[str, np.ndarray]) -> None:
        """Save groups of [chain, draw] arrays in the layout that ArviZ reads."""
        import xarray as xr

        def dataset(variables: Mapping[str, np.ndarray]) -> xr.Dataset:
            chains, draws = next(iter(variables.values())).shape
            return xr.Dataset(
                {name: (("chain", "draw"), values) for name, values in variables.items()},
                coords={"chain": np.arange(chains), "draw": np.arange(draws)},
            )

        tree = xr.DataTree.from_dict({name: dataset(g) for name, g in groups.items() if g})
        with files.replacing(self.run.folder / files.POSTERIOR) as scratch:
            tree.to_netcdf(scratch, engine="h5netcdf")

    def finish(self, summary: Mapping[str, Any], *, stopped: bool = False) -> None:
        files.write_json(self.run.folder / files.SUMMARY, summary)
        self.progress(
            state="stopped" if stopped else "finished",
            stage="Stopped" if stopped else "Done",
            fraction=self.current.fraction if stopped else 1.0,
            seconds_left=None,
            revision=self.current.revision + 1,
        )
