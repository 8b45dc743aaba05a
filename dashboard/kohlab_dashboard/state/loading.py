"""Between a draft and problem files: examples, dropped files, checking and saving."""

import io
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import kohlab_examples
from kohlab.data.load import load_data
from kohlab.data.types import Dataset
from kohlab.errors import Complaint, InputError
from kohlab.model.size import check_size
from kohlab.problem.archive import pack, unpack
from kohlab.problem.file import PROBLEM_FILE, load_confined, parse_problem, save_problem
from kohlab.problem.schema import Problem
from kohlab.runs.files import INFO
from kohlab.runs.run import Run
from kohlab_dashboard.state.draft import TABLE_KEYS, Draft, map_tables, tables_in
from kohlab_dashboard.state.guessing import add_observable
from kohlab_dashboard.state.store import TableStore, is_missing, missing, name_of

__all__ = [
    "Dropped",
    "blank",
    "check",
    "design",
    "example",
    "of_run",
    "packed",
    "unload",
    "with_dropped",
]


@dataclass
class Dropped:
    problem: Draft | None
    tables: list[str]
    faults: list[str]
    run: Run | None = None


def blank() -> Draft:
    return Draft({"title": "My calibration", "parameters": {}, "observables": {}}, origin="guess")


def example(name: str, store: TableStore) -> Draft:
    draft = _draft_of(load_confined(kohlab_examples.folder(name)), store.add)
    draft.origin, draft.example = "example", name
    return draft


def of_run(run: Run, store: TableStore) -> Draft:
    """A run's settings, to edit. The name of a Python simulator stays behind."""
    draft = _draft_of(run.problem, store.add)
    for section in draft.settings["observables"].values():
        section.pop("simulator", None)
    draft.origin = "example"  # so that dropped tables start a new problem
    return draft


def design(settings: dict[str, Any], store: TableStore, points: int) -> pd.DataFrame:
    """A first design needs only the priors, so an unfinished observable is no obstacle."""
    from kohlab.planning import first_design  # takes a second, which the start cannot spare

    if _gaps(settings):
        stand_in = {"observations": missing("none"), "simulations": missing("none"), "output": "-"}
        kept = {key: settings[key] for key in ("parameters", "constraints") if key in settings}
        seed = {key: value for key, value in settings.get("fit", {}).items() if key == "seed"}
        settings = kept | {"fit": seed, "observables": {"-": stand_in}}
    return first_design(parse_problem(settings, store.folder), points)


def check(settings: dict[str, Any], store: TableStore) -> Dataset:
    """The data of a set-up that is ready to fit. Otherwise, raises all that is wrong."""
    if gaps := _gaps(settings):
        raise InputError(*gaps)
    dataset = load_data(parse_problem(settings, store.folder))
    check_size(dataset)
    return dataset


def packed(settings: dict[str, Any], store: TableStore) -> io.BytesIO:
    with tempfile.TemporaryDirectory() as folder:
        save_problem(parse_problem(settings, store.folder), folder)
        return io.BytesIO(pack(Path(folder)))


def unload(files: Mapping[str, Path], store: TableStore, new_run: Callable[[], Path]) -> Dropped:
    """Read uploads, and delete them. One bad file does not cost the others."""
    dropped = Dropped(None, [], [])
    for name, path in files.items():
        try:
            if name.lower().endswith(".zip") and _holds_a_run(path):
                from kohlab.publish.archive import unpack_run  # as slow to import

                dropped.run = unpack_run(path.read_bytes(), new_run())
            elif name.lower().endswith((".zip", ".toml")):
                read = _from_archive if name.lower().endswith(".zip") else _from_problem_file
                dropped.problem = read(path, store)
            elif fault := store.preview(table := store.add(path, name)).fault:
                dropped.faults.append(fault)
            else:
                dropped.tables.append(table)
        except InputError as error:
            dropped.faults.append(f"{name}: {error}")
        finally:
            path.unlink(missing_ok=True)
    return dropped


def with_dropped(draft: Draft, dropped: Dropped, store: TableStore) -> Draft:
    """The draft with the new tables in it, or another draft if the drop starts a new problem."""
    if dropped.problem:
        # Tables of the same drop may have arrived first, and been taken for a new problem.
        early = draft.tables if draft.origin == "guess" else []
        wanted = {name_of(table) for table in dropped.problem.tables if is_missing(table)}
        _take(dropped.problem, [*(t for t in early if name_of(t) in wanted), *dropped.tables])
        return dropped.problem
    if not dropped.tables:
        return draft
    if draft.origin == "example":
        draft = blank()
    _take(draft, dropped.tables)
    if draft.origin == "guess" or not draft.names("observables"):
        for name in draft.names("observables"):
            draft.remove_observable(name)
        add_observable(draft, store)
        draft.origin = "guess"
    return draft


def _take(draft: Draft, tables: list[str]) -> None:
    """A table takes the place of its namesake, so a corrected file needs only to be dropped."""
    by_name = {name_of(table): table for table in tables}
    map_tables(draft.settings, lambda table: by_name.get(name_of(table), table))
    kept = [by_name.get(name_of(table), table) for table in draft.tables]
    draft.tables = list(dict.fromkeys([*kept, *by_name.values()]))


def _draft_of(problem: Problem, keep: Callable[[Path], str]) -> Draft:
    draft = Draft(problem.model_dump(exclude_defaults=True))

    def kept(path: Path) -> str:
        if (table := keep(path)) not in draft.tables:
            draft.tables.append(table)
        return table

    map_tables(draft.settings, kept)
    return draft


def _holds_a_run(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name_of(name) == INFO for name in archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False  # `unpack` says what is wrong with it


def _from_archive(path: Path, store: TableStore) -> Draft:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        unpack(path.read_bytes(), Path(folder))
        if not Path(folder, PROBLEM_FILE).is_file():
            raise InputError(f"it holds no {PROBLEM_FILE}. Unzip it, and drop the tables.")
        draft = _draft_of(
            load_confined(folder),
            lambda table: store.add(table) if table.is_file() else missing(table.name),
        )
    for table in draft.tables:
        store.preview(table)  # read now, off the server's loop
    return draft


def _from_problem_file(path: Path, _: TableStore) -> Draft:
    paths: dict[str, Path] = {}

    def awaited(table: Path) -> str:
        if paths.setdefault(missing(table.name), table) != table:
            raise InputError(f"two of its tables are called {table.name}. Drop the folder's zip.")
        return missing(table.name)

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        return _draft_of(load_confined(path.rename(Path(folder, PROBLEM_FILE))), awaited)


def _gaps(settings: dict[str, Any]) -> list[Complaint]:
    """What has yet to be filled in, said in the page's words rather than the file's."""
    if not settings.get("observables"):
        return [Complaint("Drop your tables, or choose an example.", ("observables",))]
    gaps = []
    for name, section in settings["observables"].items():
        wanted = {"observations": "Choose the measurements.", "output": "Choose the output."}
        if "formula" in section:
            wanted["formula"] = "Type the formula, or switch to a table of simulations."
        else:
            wanted["simulations"] = "Choose the simulations, or switch to a formula."
        found = {key: text for key, text in wanted.items() if not section.get(key)}
        if not settings.get("parameters"):
            found["parameters"] = "Give at least one parameter."
        for key in TABLE_KEYS:
            if absent := [name_of(t) for t in tables_in(section.get(key)) if is_missing(t)]:
                found[key] = f"Drop {', '.join(absent)} too."
        gaps += [Complaint(text, ("observables", name, key)) for key, text in found.items()]
    return gaps
