"""Reading and writing problem files."""

import filecmp
import itertools
import json
import os
import re
import shutil
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Unpack

import pandas as pd
from pydantic import ValidationError

import kohlab_examples
from kohlab import limits
from kohlab.errors import Complaint, InputError
from kohlab.phrases import listed, quoted
from kohlab.problem.archive import stays_inside
from kohlab.problem.complaints import complaints_from
from kohlab.problem.formatting import to_toml
from kohlab.problem.overrides import FitOverrides
from kohlab.problem.schema import TABLE_KEYS, Problem, Table
from kohlab.tables.binary import parquet_bytes
from kohlab.tables.read import file_and_part
from kohlab.tables.text import decode, read_bytes
from kohlab.untyped import Untyped

__all__ = [
    "PROBLEM_FILE",
    "ProblemSource",
    "as_problem",
    "load_confined",
    "load_problem",
    "parse_problem",
    "save_problem",
    "saved_name",
]

PROBLEM_FILE = "problem.toml"
_SIMULATOR = re.compile(r"(.+\.py):([\w.]+)")
_LONG_KEY = re.compile(
    r"""(?<![\w\\-])(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){50}"""
)
Key = tuple[str, ...]


ProblemSource = str | Path | Mapping[str, object] | Problem


def as_problem(problem: ProblemSource, **settings: Unpack[FitOverrides]) -> Problem:
    """A checked problem, with any of its `[fit]` settings replaced."""
    if isinstance(problem, Mapping):
        problem = parse_problem(problem, Path.cwd())
    elif not isinstance(problem, Problem):
        problem = load_problem(problem)
    fields = {name: value for name, value in problem if name != "fit"}
    return parse_problem(fields | {"fit": {**problem.fit.model_dump(), **settings}}, Path.cwd())


def parse_problem(mapping: Mapping[str, object], folder: Path | None = None) -> Problem:
    """Validate the content of a problem file. Paths are relative to `folder`, or to here."""
    base = Path(folder or ".").absolute()
    problem = _map_tables(
        _validate(mapping),
        lambda table, key: _draws_of(base / table, key) if isinstance(table, Path) else table,
    )
    for observable in problem.observables.values():
        simulator = observable.simulator
        if isinstance(simulator, str) and (named := _SIMULATOR.fullmatch(simulator)):
            observable.simulator = f"{base / named[1]}:{named[2]}"
    return problem


def load_problem(source: str | Path) -> Problem:
    """Load a problem file, a folder that holds one, or an example by name. No table is read."""
    path = _problem_file(source)
    if not os.path.exists(path):
        examples = kohlab_examples.names()
        if str(source) not in examples:
            raise InputError(
                f"There is no problem file {source}. Give a file, or the name of an example: "
                f"{listed(examples, 12)}."
            )
        path = kohlab_examples.folder(str(source)) / PROBLEM_FILE
    return parse_problem(_read_toml(path), path.parent)


def load_confined(path: str | Path, *, allow_simulator: bool = False) -> Problem:
    """Load a problem file that someone else wrote: it may name only files in its own folder.

    With `allow_simulator`, as for a run, it may name code elsewhere on this machine, never code
    that came with it. Nothing is imported here.
    """
    path = _problem_file(path)
    folder = Path(os.path.realpath(path.parent))
    if not _within(path, folder):
        raise InputError(f"{path.name} is a link that leaves its folder. Use a plain file.")
    complaints = []

    def confine(table: Table, key: Key) -> Table:
        if not (stays_inside(str(table)) and _within(file_and_part(folder / table)[0], folder)):
            reason = f"{quoted(table)} is outside the problem's folder"
            complaints.append(Complaint(f"{'.'.join(key)}: {reason}. Copy the table in.", key))
        return folder / table

    problem = _map_tables(_validate(_read_toml(path), of_a_run=allow_simulator), confine)
    for name, observable in problem.observables.items():
        if observable.simulator is None:
            continue
        code = str(observable.simulator).rpartition(":")[0]
        came_along = bool(code) and ("\0" in code or not Path(code).is_absolute())
        if not allow_simulator or came_along or (code and _within(Path(code), folder)):
            message = (
                f"observables.{name}.simulator names Python code, which is never run from an "
                "upload or from inside a run. Use simulations or a formula."
            )
            complaints.append(Complaint(message, ("observables", name, "simulator")))
    if complaints:
        raise InputError(*complaints)
    return problem


def save_problem(problem: ProblemSource, folder: str | Path) -> Path:
    """Write `folder`/problem.toml with copies of the tables, and return its path."""
    checked = problem if isinstance(problem, Problem) else as_problem(problem)
    tables = Path(folder) / "tables"
    tables.mkdir(parents=True, exist_ok=True)

    def store(table: Table, key: Key) -> Table:
        file, part = (table, "") if isinstance(table, pd.DataFrame) else file_and_part(table)
        return Path("tables", _store(file, "_".join(key[1:]), tables) + f"#{part}" * bool(part))

    stored = _map_tables(checked, store)
    for observable in stored.observables.values():
        if callable(function := observable.simulator):
            name = getattr(function, "__name__", type(function).__name__)
            observable.simulator = f"<Python function {name}>"
    path = Path(folder) / PROBLEM_FILE
    draft = path.with_suffix(".partial")
    draft.write_text(to_toml(stored), encoding="utf-8")
    return draft.replace(path)


def _problem_file(source: str | Path) -> Path:
    return Path(source, PROBLEM_FILE) if os.path.isdir(source) else Path(source)


def _within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(folder)


def _validate(mapping: Mapping[str, object], *, of_a_run: bool = False) -> Problem:
    try:
        return Problem.model_validate(mapping, context={"of_a_run": of_a_run})
    except ValidationError as error:
        raise InputError(*complaints_from(error)) from None


def _read_toml(path: Path) -> Untyped:
    text = decode(read_bytes(path, limits.MAX_PROBLEM_BYTES), path.name)
    # tomllib's time and memory grow with the square of the parts in a dotted key.
    if _LONG_KEY.search(text):
        raise InputError(f"{path.name} has a key with more than 50 parts.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not valid TOML: {error}. Text needs straight quotes, numbers a "
            "decimal point, and paths forward slashes."
        ) from None


def _map_tables(problem: Problem, change: Callable[[Table, Key], Table]) -> Problem:
    """A copy of the problem with each of its tables replaced."""
    observables = {}
    for name, observable in problem.observables.items():
        changed: Untyped = {}
        for field in TABLE_KEYS:
            key, tables = ("observables", name, field), getattr(observable, field)
            if isinstance(tables, dict):
                changed[field] = {part: change(table, key) for part, table in tables.items()}
            elif not isinstance(tables, str | None):  # text names a column
                changed[field] = change(tables, key)
        observables[name] = observable.model_copy(update=changed)
    if (joint := problem.joint_prior) and joint.draws is not None:
        joint = joint.model_copy(update={"draws": change(joint.draws, ("joint_prior", "draws"))})
    return problem.model_copy(update={"observables": observables, "joint_prior": joint})


def _draws_of(table: Table, key: Key) -> Table:
    """A run stands for its table of draws."""
    if key[0] != "joint_prior" or not isinstance(table, Path) or not os.path.isdir(table):
        return table
    try:
        status = json.loads((table / "summary.json").read_text(encoding="utf-8"))["status"]
    except OSError, ValueError, KeyError, TypeError:
        status = None
    if status != "converged":
        message = f"joint_prior.draws: {table.name} is not a run that has converged."
        raise InputError(Complaint(message, key))
    return table / "results" / "draws.parquet"


def _store(table: Table, fallback: str, folder: Path) -> str:
    """Copy a table into `folder` under a name that holds nothing else, and return the name."""
    if isinstance(table, pd.DataFrame):
        content, wanted = parquet_bytes(table, fallback), Path(saved_name(fallback) + ".parquet")
    elif os.path.isfile(table):
        content, wanted = None, Path(saved_name(table.name))
    else:
        raise InputError(f"{table.name} does not exist, so the problem cannot be saved.")
    # Compared without case, so that the folder can move to any file system.
    taken = {path.name.casefold(): path for path in folder.iterdir()}
    for number in itertools.count(1):
        name = wanted.name if number == 1 else f"{wanted.stem}_{number}{wanted.suffix}"
        other = taken.get(name.casefold())
        if other is None:
            break
        if other.is_file() and (
            other.read_bytes() == content if content else filecmp.cmp(table, other, shallow=False)
        ):
            return other.name
    if content:
        (folder / name).write_bytes(content)
    else:
        shutil.copyfile(table, folder / name)
    return name


def saved_name(name: str) -> str:
    """What a table is called in a saved problem or a run."""
    return re.sub(r"[^\w.+()-]", "_", name)[-60:].lstrip(".") or "table"
