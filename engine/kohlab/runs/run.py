"""Reading a run, finished or not. Heavy libraries load only when a method needs them."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from filelock import FileLock, Timeout

from kohlab.errors import InputError
from kohlab.runs import files
from kohlab.runs.files import Progress

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from kohlab.data.types import Array, Dataset
    from kohlab.problem.schema import Problem

__all__ = ["Run"]


class Run:
    """One saved fit. docs/runs.md lists its tables and their columns."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        if not (self.folder / files.INFO).is_file():
            raise InputError(f"{folder} is not a run: it has no {files.INFO}.")
        version = self.info.get("format_version")
        if version != files.FORMAT_VERSION:
            raise InputError(
                f"{folder} has run format {version}, and this kohlab reads format "
                f"{files.FORMAT_VERSION}. Upgrade kohlab to open it."
            )

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @property
    def info(self) -> dict[str, Any]:
        """Format version, name, note, time of creation, seed and library versions."""
        return self._json(files.INFO)

    @cached_property
    def problem(self) -> Problem:
        from kohlab.problem.file import load_confined

        # The simulator's name is kept as text. Nothing imports it from here.
        return load_confined(self.folder / files.PROBLEM, allow_simulator=True)

    @cached_property
    def dataset(self) -> Dataset:
        from kohlab.data.load import load_data

        return load_data(self.problem)

    def progress(self) -> Progress:
        progress = Progress(**self._json(files.PROGRESS))
        if progress.state != "running":
            return progress
        try:
            # A fit holds the lock for as long as its process lives.
            with FileLock(self.folder / files.LOCK, blocking=False):
                progress = Progress(**self._json(files.PROGRESS))
        except Timeout:
            return progress
        return replace(progress, state="interrupted") if progress.state == "running" else progress

    def summary(self) -> dict[str, Any]:
        """Status, verdict, parameters and checks. Until there is a result, the state alone."""
        progress = self.progress()
        if progress.state in ("finished", "stopped") and (self.folder / files.SUMMARY).exists():
            return self._json(files.SUMMARY)
        return {
            "status": progress.state,
            "message": progress.message,
            "parameters": {},
            "observables": {},
        }

    def table(self, name: str) -> pd.DataFrame | None:
        """A result table as it stands now, or None if the fit has not written it."""
        import pandas as pd

        path = files.table_path(self.folder, name)
        try:
            return pd.read_parquet(path) if path.exists() else None
        except (OSError, ValueError) as error:
            raise self._damaged(path, error) from error

    def arrays(self, name: str) -> dict[str, Array] | None:
        """Saved state, such as a fitted emulator or a checkpoint."""
        from zipfile import BadZipFile

        import numpy as np

        path = files.arrays_path(self.folder, name)
        if not path.exists():
            return None
        try:
            with np.load(path, allow_pickle=False) as saved:
                return dict(saved)
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise self._damaged(path, error) from error

    def posterior(self) -> xr.DataTree:
        """All draws, in the groups `posterior`, `hyperparameters` and `sample_stats`."""
        import xarray as xr

        path = self.folder / files.POSTERIOR
        if not path.exists():
            raise InputError(f"{self.folder} has no draws: it is {self.progress().state}.")
        try:
            with xr.open_datatree(path, engine="h5netcdf") as tree:
                return tree.load()
        except (OSError, ValueError) as error:
            raise self._damaged(path, error) from error

    def predict(
        self,
        inputs: str | Path | pd.DataFrame,
        observable: str | None = None,
        *,
        part: Literal["process", "simulator", "discrepancy"] = "process",
        problem: str | Path | Problem | None = None,
    ) -> pd.DataFrame:
        """The inputs, with the mean, sd and quantiles of ζ = f + δ (or of f, or δ) at each.

        A run never executes code, so one with a Python simulator needs `problem` to supply it.
        """
        from kohlab.analysis.reopen import predict

        return predict(self, inputs, observable, part, problem)

    def request_stop(self) -> None:
        """Ask the fit to end early and keep what it has."""
        (self.folder / files.STOP).touch()

    def _json(self, name: str) -> Any:
        try:
            return json.loads((self.folder / name).read_text(encoding="utf-8"))
        except (OSError, ValueError) as error:
            raise self._damaged(self.folder / name, error) from error

    def _damaged(self, path: Path, error: Exception) -> InputError:
        return InputError(
            f"The run {self.folder} is damaged: {path.name} cannot be read ({error})."
        )
