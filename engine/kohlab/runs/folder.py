"""Reading a run, finished or not. Heavy libraries load only when a method needs them."""

import io
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kohlab.caching import Caching
from kohlab.errors import InputError
from kohlab.runs import files, migrations
from kohlab.runs.describe import describe
from kohlab.runs.files import Progress
from kohlab.runs.locks import Lock, is_held
from kohlab.runs.names import from_netcdf, to_netcdf
from kohlab.runs.quote import cautions_of, quotes_of
from kohlab.runs.records import RunInfo, SavedProgress, checked
from kohlab.runs.summary import RunSummary, Summary, has_result, no_result, quantities_of
from kohlab.runs.text import Block, as_html, as_text

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from kohlab.arrays import Array
    from kohlab.data.types import Dataset
    from kohlab.problem.schema import Derived, Problem

__all__ = ["RunFolder"]


class RunFolder(Caching):
    """One saved fit. docs/runs.md lists its tables and their columns."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        if not os.path.isfile(self.folder / files.INFO):
            raise InputError(f"{folder} is not a run: it has no {files.INFO}.")
        self._json(files.INFO, RunInfo)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        return as_text(self.described())

    def _repr_html_(self) -> str:
        return as_html(self.described())

    def described(self) -> list[Block]:
        """The summary as paragraphs and tables, for `kohlab.runs.text` to lay out."""
        return describe(self.summary(), self.name, self.note)

    @property
    def name(self) -> str:
        return self.info["name"]

    @property
    def note(self) -> str:
        return self.info["note"]

    def rename(self, name: str) -> None:
        """Change the name that is shown. The folder stays where it is."""
        if not name.strip():
            raise InputError("A run's name cannot be blank.")
        self._edit(name=name.strip())

    def annotate(self, note: str) -> None:
        self._edit(note=note)

    def recolour(self, colour: str) -> None:
        """Change the colour, written as #RRGGBB, that the run has in figures."""
        self._edit(colour=colour)

    @property
    def parameters(self) -> pd.DataFrame:
        """Each free parameter and derived number, with its `quote`, the status and any cautions."""
        import pandas as pd

        summary = self.summary()
        table = pd.DataFrame.from_dict(quantities_of(summary), orient="index", dtype=float)
        quotes, units = quotes_of(summary), summary.get("units", {}) if has_result(summary) else {}
        return table.rename_axis("parameter").assign(
            status=summary["status"],
            quote=[str(quotes[name]) for name in table.index],
            unit=[units.get(name, "") for name in table.index],
            cautions=" ".join(cautions_of(summary)),
        )

    @property
    def info(self) -> RunInfo:
        """Format version, name, note, time of creation, seed and library versions."""
        return self._json(files.INFO, RunInfo)

    @cached_property
    def problem(self) -> Problem:
        from kohlab.problem.file import load_confined

        self._verify(files.PROBLEM)
        # The simulator's name is kept as text. Nothing imports it from here.
        problem = load_confined(self.folder / files.PROBLEM, allow_simulator=True)
        problem = problem.model_copy(update={"derived": self.derived})
        return migrations.problem(problem) if self.is_of_0_1 else problem

    @property
    def is_of_0_1(self) -> bool:
        """Whether release 0.1 wrote the problem file, which a later fit leaves as it is."""
        return self.info.get("first_format_version", self.info["format_version"]) == 1

    @cached_property
    def dataset(self) -> Dataset:
        from kohlab.data.load import load_data
        from kohlab.data.types import DENSE

        self._verify("tables/")
        dataset = load_data(self.problem, lenient=True)
        kept, usual = self.info.get("resolutions", {}), DENSE * self.is_of_0_1
        observables = {
            name: replace(data, resolution=kept.get(name, usual))
            for name, data in dataset.observables.items()
        }
        return replace(dataset, observables=observables)

    def keep_resolutions(self, dataset: Dataset) -> None:
        """Of the grids that a fit has refined, for its predictions and for resuming it."""
        found = {name: data.resolution for name, data in dataset.observables.items()}
        if any(found.values()) and not self.is_of_0_1:
            self._edit(resolutions=found)
            vars(self).pop("dataset", None)

    def progress(self) -> Progress:
        progress = Progress(**self._json(files.PROGRESS, SavedProgress))
        if progress.state != "running":
            return progress
        if is_held(self.folder / files.LOCK):  # as it is for as long as a fit's process lives
            return progress
        seen, progress = progress, Progress(**self._json(files.PROGRESS, SavedProgress))
        if progress != seen:  # it ended meanwhile, or another began
            return progress
        return replace(progress, state="interrupted") if progress.state == "running" else progress

    def summary(self) -> RunSummary:
        """Status, verdict, parameters and checks. Until there is a result, the state alone."""
        progress = self.progress()
        stopped_late = progress.state == "stopped" and (self.folder / files.SUMMARY).exists()
        if progress.state == "finished" or stopped_late:
            return migrations.summary(
                self._json(files.SUMMARY, Summary), lambda: self.problem.fit.family
            )
        return no_result(progress.state, progress.message)

    def table(self, name: str) -> pd.DataFrame | None:
        """A result table as it stands now, or None if the fit has not written it."""
        import pandas as pd

        path = files.table_path(self.folder, name)
        try:
            # In one read: given the path, Arrow opens it twice, and a fit may replace it between.
            table = (
                pd.read_parquet(io.BytesIO(files.patiently(path.read_bytes)))
                if path.exists()
                else None
            )
        except (OSError, ValueError) as error:
            raise self._damaged(path, error) from error
        if name == "emulator_check" and table is not None and "miss" not in table:
            return migrations.emulator_check(table, self.dataset)
        if table is not None and name.endswith("predictions"):
            return migrations.predictions(table)
        if table is not None and name.endswith("draws"):
            return table.assign(**self._derived(table))
        return table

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
        """All draws, in the groups `posterior`, `hyperparameters` and `sample_stats`.

        A Bayesian fit also has `observed_data`, `posterior_predictive` and `log_likelihood`.

        A slash in a name is written `%2F` there; `kohlab.runs.names.from_netcdf` undoes that.
        """
        import xarray as xr

        path = self.folder / files.POSTERIOR
        if not path.exists() and (state := self.progress().state) != "finished":
            raise InputError(f"{self.folder} has no draws yet. Its state is: {state}.")
        try:
            with xr.open_datatree(path, engine="h5netcdf") as tree:
                tree = tree.load()
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise self._damaged(path, error) from error
        if "posterior" in tree.children:
            group = tree.children["posterior"]
            draws = {from_netcdf(str(key)): own.to_numpy() for key, own in group.data_vars.items()}
            for name, values in self._derived(draws).items():
                group[to_netcdf(name)] = xr.DataArray(values, dims=("chain", "draw"))
        return tree

    @property
    def derived(self) -> dict[str, Derived]:
        """Those of the problem, and any that were added since."""
        from kohlab.problem.schema import Derived

        return {
            name: Derived.model_validate(own) for name, own in self.info.get("derived", {}).items()
        }

    def define(self, derived: Mapping[str, Derived]) -> None:
        """For `analysis.derived`, which also brings the summary up to date."""
        self._edit(derived={name: own.model_dump() for name, own in derived.items()})
        for cached in ("problem", "dataset"):
            vars(self).pop(cached, None)

    def _derived(self, draws: Mapping[str, Array] | pd.DataFrame) -> dict[str, Array]:
        if not self.info.get("derived"):
            return {}
        from kohlab.data.derived import derived_values

        free = {name: draws[name] for name in self.dataset.parameters if name in draws}
        return derived_values(self.derived, self.dataset.fixed | free) if free else {}

    def request_stop(self) -> None:
        """Ask the fit to end early and keep what it has."""
        with files.replacing(self.folder / files.STOP) as scratch:
            scratch.touch()

    def withdraw_stop(self) -> None:
        (self.folder / files.STOP).unlink(missing_ok=True)

    @property
    def resumable(self) -> bool:
        """Whether the fit has more to do: it never ended, or it ended for want of time."""
        if self.progress().state != "finished":
            return True
        unfinished = files.arrays_path(self.folder, "checkpoint").exists()
        return self.summary()["status"] != "converged" and unfinished

    def mark_format(self) -> None:
        """Before a fit writes to a run that an earlier release began."""
        if (version := self.info["format_version"]) < files.FORMAT_VERSION:
            first = self.info.get("first_format_version", version)
            self._edit(format_version=files.FORMAT_VERSION, first_format_version=first)

    def _edit(self, **changes: object) -> None:
        self._json(files.INFO, RunInfo)  # or the lock would make a deleted run's folder anew
        with Lock(self.folder / files.INFO_LOCK):
            files.write_json(self.folder / files.INFO, {**self.info, **changes})

    def _verify(self, prefix: str) -> None:
        """A table or problem file that was cut short would still read, as another one."""
        for name, expected in self.info.get("checksums", {}).items():
            if name.startswith(prefix):
                path = self.folder / name
                if not (os.path.isfile(path) and path.resolve().is_relative_to(self.folder)):
                    raise self._damaged(path, "it is missing")
                if files.checksum(path) != expected:
                    raise self._damaged(path, "it has changed since the run was made")

    def _json[Record](self, name: str, shape: type[Record]) -> Record:
        try:
            content = json.loads(files.patiently((self.folder / name).read_bytes))
            # Before its shape is checked, since a newer format may have any other.
            version = content.get("format_version") if isinstance(content, dict) else None
            if not isinstance(version, int) or 1 <= version <= files.FORMAT_VERSION:
                return checked(shape, content)
        except (OSError, ValueError, RecursionError) as error:
            raise self._damaged(self.folder / name, error) from error
        raise InputError(
            f"{self.folder} has run format {version}, and this kohlab reads formats up to "
            f"{files.FORMAT_VERSION}. Upgrade kohlab to open it."
        )

    def _damaged(self, path: Path, error: Exception | str) -> InputError:
        if not self.folder.exists():
            return InputError(f"The run {self.folder.name} has been deleted or moved.")
        error = "it is missing" if isinstance(error, FileNotFoundError) else error
        return InputError(
            f"The run {self.folder} is damaged: {path.name} cannot be read ({error})."
        )
