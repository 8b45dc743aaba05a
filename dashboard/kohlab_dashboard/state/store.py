"""The dashboard's copies of tables, filed by content so that no name from outside is a path."""

import hashlib
import re
import shutil
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from threading import Lock

import pandas as pd

from kohlab.errors import InputError
from kohlab.runs.files import replacing
from kohlab.tables import read_table
from kohlab.tables.read import file_and_part, parts_of

__all__ = ["Preview", "TableStore", "is_missing", "missing", "name_of", "safe_name", "stem_of"]

_PREVIEW_ROWS = 50
_MISSING = "missing"
_adding = Lock()  # the threads of one process would share a scratch file


@dataclass(frozen=True)
class Preview:
    head: pd.DataFrame
    rows: int
    fault: str | None = None
    has_numbers: bool = False

    @property
    def columns(self) -> list[str]:
        return [str(column) for column in self.head.columns]


def safe_name(name: str) -> str:
    last = re.split(r"[/\\]", unicodedata.normalize("NFC", name))[-1]
    return (
        re.sub(r"[^\w.+() -]", "_", last).encode()[-200:].decode(errors="ignore").lstrip(". ")
        or "table"
    )


def name_of(table: str) -> str:
    file, mark, part = table.partition("#")
    return PurePosixPath(file).name + mark + part


def stem_of(table: str) -> str:
    file, _, part = name_of(table).partition("#")
    return part.strip(".") or file.removesuffix(".gz").rsplit(".", 1)[0]


def missing(name: str) -> str:
    """Stands for a table that a problem file names and that has not been dropped yet."""
    file, mark, part = name.partition("#")
    if not file.lower().endswith((".h5", ".hdf5", ".npz", ".xlsx")):
        file, mark, part = name, "", ""
    return f"{_MISSING}/{safe_name(file)}{mark}{part}"


def is_missing(table: str) -> bool:
    return table.startswith(f"{_MISSING}/")


class TableStore:
    """A table is known by its path relative to `folder`: a digest, then its file name."""

    def __init__(self, home: Path) -> None:
        self.folder = home / ".tables"
        self.folder.mkdir(parents=True, exist_ok=True)

    def add(self, source: Path, name: str | None = None) -> str:
        source, part = file_and_part(source)
        with source.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:24]
        table = f"{digest}/{safe_name(name or source.name)}"
        if not (self.folder / table).exists():
            with _adding, replacing(self.folder / table) as scratch:
                shutil.copyfile(source, scratch)
        return table + f"#{part}" * bool(part)

    def parts(self, table: str) -> list[str]:
        """The tables that a file of several arrays holds. Any other file is one."""
        return [f"{table}#{part}" for part in parts_of(self.folder / table)] or [table]

    def preview(self, table: str, *, sideways: bool = False) -> Preview:
        if is_missing(table):
            return Preview(pd.DataFrame(), 0, f"Drop {name_of(table)} on the page.")
        return _preview(self.folder / table, sideways)


@lru_cache(maxsize=256)
def _preview(path: Path, sideways: bool) -> Preview:
    try:
        table = read_table(path).sideways if sideways else read_table(path)
    except InputError as error:
        return Preview(pd.DataFrame(), 0, str(error))
    has_numbers = any(
        table.is_numeric(column) and pd.notna(table.numbers(column).values).any()
        for column in table.columns
    )
    return Preview(table.frame.head(_PREVIEW_ROWS).copy(), len(table), has_numbers=has_numbers)
