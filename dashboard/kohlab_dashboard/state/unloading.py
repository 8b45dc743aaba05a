"""Reading dropped files: tables, problem files, and the zips of problems and of runs."""

import os
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from kohlab.errors import InputError
from kohlab.problem.archive import unpack
from kohlab.problem.file import PROBLEM_FILE, load_confined
from kohlab.runs.files import INFO
from kohlab.tables.read import file_and_part
from kohlab_dashboard.state.draft import Draft
from kohlab_dashboard.state.library import Library
from kohlab_dashboard.state.likeness import namesakes
from kohlab_dashboard.state.loading import draft_of
from kohlab_dashboard.state.store import TableStore, is_missing, missing, name_of

__all__ = ["Dropped", "awaited", "unload"]

_CODE = {".py", ".ipynb", ".r", ".jl", ".m", ".c", ".cc", ".cpp", ".h", ".f", ".f90", ".sh"}


@dataclass
class Dropped:
    problem: Draft | None = None
    tables: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def unload(files: Mapping[str, Path], store: TableStore, library: Library) -> Dropped:
    """Read uploads, and delete them. One bad file does not cost the others."""
    dropped = Dropped()
    for name, path in sorted(files.items()):
        suffix = PurePosixPath(name).suffix.lower()
        try:
            if suffix == ".zip" and _holds_a_run(path):
                dropped.runs.append(library.adopt(path.read_bytes()))
            elif suffix not in (".zip", ".toml"):
                dropped.tables += _tables(name, path, store)
            elif dropped.problem:
                raise InputError("only one problem opens at a time. Drop it by itself.")
            else:
                dropped.problem = (_from_archive if suffix == ".zip" else _from_toml)(path, store)
        except InputError as error:
            named = str(error).startswith(name_of(name))
            dropped.faults.append(str(error) if named else f"{name}: {error}")
        finally:
            path.unlink(missing_ok=True)
    dropped.tables = list(dict.fromkeys(dropped.tables))
    return dropped


def awaited(problem: Draft, tables: list[str]) -> dict[str, str]:
    """Those of `tables` that the problem names and lacks, by what stands for each."""
    lacking = [table for table in problem.tables if is_missing(table)]
    return {found[0]: t for t in tables if len(found := namesakes(t, lacking, tables)) == 1}


def _tables(name: str, path: Path, store: TableStore) -> list[str]:
    if PurePosixPath(name).suffix.lower() in _CODE:
        raise InputError(
            f"{name_of(name)} is code, which the page never runs. Drop a table of its simulations, "
            "or type a formula."
        )
    previews = {table: store.preview(table) for table in store.parts(store.add(path, name))}
    if usable := [table for table, preview in previews.items() if preview.has_numbers]:
        return usable
    raise InputError(
        next(iter(previews.values())).fault or f"{name_of(name)} is not a table of numbers."
    )


def _holds_a_run(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name_of(name) == INFO for name in archive.namelist())
    except zipfile.BadZipFile, ValueError, NotImplementedError:
        return False  # `unpack` says what is wrong with it


def _from_archive(path: Path, store: TableStore) -> Draft:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        unpack(path.read_bytes(), Path(folder))
        if not Path(folder, PROBLEM_FILE).is_file():
            raise InputError(f"it holds no {PROBLEM_FILE}. Unzip it, and drop the tables.")
        draft = draft_of(
            load_confined(folder),
            lambda table: (
                store.add(table) if file_and_part(table)[0].is_file() else missing(table.name)
            ),
        )
    for table in draft.tables:
        store.preview(table)  # read now, off the server's loop
    return draft


def _from_toml(path: Path, _: TableStore) -> Draft:
    paths: dict[str, Path] = {}

    def stand_in(table: Path) -> str:
        name = name_of(table.relative_to(os.path.realpath(folder)).as_posix())
        if paths.setdefault(missing(name), table) != table:
            raise InputError(f"two of its tables are called {name}. Drop the folder's zip.")
        return missing(name)

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        return draft_of(load_confined(path.rename(Path(folder, PROBLEM_FILE))), stand_in)
