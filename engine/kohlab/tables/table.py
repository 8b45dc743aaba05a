"""A table that has been read: named columns whose cells are parsed when they are asked for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kohlab import limits
from kohlab.arrays import Array
from kohlab.caching import Caching
from kohlab.errors import InputError
from kohlab.phrases import listed, quoted, suggestion
from kohlab.tables.numbers import (
    Mark,
    Numbers,
    decimal_mark,
    matches,
    parse_numbers,
    why_not_a_number,
)

__all__ = ["BLOCK", "Roles", "Table", "split_unit"]

BLOCK = "block"  # the column that numbers a file's blocks, if it has several

_NAME_AND_UNIT = re.compile(r"(.*\S)(?:\s?\[([^\[\]]+)\]|\s\(([^()]+)\))")
_SUMMARY = re.compile(r"(?i)(?:grand )?(?:totals?|sum|mean|average|avg):?")
_LIMIT = r"^(?:[<>]=?|[≤≥])\s*"
_SHOWN = 5  # faults spelt out for each column


def split_unit(name: str) -> tuple[str, str | None]:
    """Part a heading such as "E [MeV]" into its name and its unit."""
    parts = _NAME_AND_UNIT.fullmatch(name) if len(name) < 200 else None
    return (parts[1], parts[2] or parts[3]) if parts else (name, None)


@dataclass
class Roles:
    """What a file itself says of its columns."""

    inputs: list[str] = field(default_factory=list)
    errors: dict[str, list[dict[str, str]]] = field(default_factory=dict)  # by output
    qualifiers: list[str] = field(default_factory=list)  # which tell its blocks apart
    # By the column of an error's upper side: −1 in the rows that fall when its source rises.
    signs: dict[str, Array] = field(default_factory=dict)


class Table(Caching):
    """Columns of cells, each float64 or trimmed text.

    `rows` numbers the rows as the user sees them: by line in a text file, by row in a sheet, and
    from 1 in a DataFrame. `notes` say what was assumed in reading.
    """

    def __init__(
        self,
        name: str,
        header: Sequence[str],
        cells: list[pa.Array],
        rows: NDArray[np.int64] | None = None,
        *,
        units: Sequence[str] = (),
        notes: Sequence[str] = (),
        separator: str | None = None,
        roles: Roles | None = None,
        indexes: int = 0,
    ) -> None:
        if not cells or not len(cells[0]):
            raise InputError(f"{name} has no rows of data. Check that it is the right table.")
        self.name, self.notes, self._separator = name, list(notes), separator
        self.rows = np.arange(1, len(cells[0]) + 1) if rows is None else rows
        self.has_header, self.roles = any(header), roles
        self.indexes = indexes  # first columns that only count the rows
        names = [" ".join(word.split()) or f"column{i + 1}" for i, word in enumerate(header)]
        self._repeated = {word for word, count in Counter(names).items() if count > 1}
        self._cells: dict[str, pa.Array] = {}
        for position, (word, column) in enumerate(zip(names, cells, strict=True)):
            while word in self._cells:
                word += f" #{position + 1}"
            self._cells[word] = column
        self.columns = list(self._cells)
        self.units = {word: unit for word in self.columns if (unit := split_unit(word)[1])}
        self.units |= {word: unit for word, unit in zip(self.columns, units, strict=False) if unit}
        self._numbers: dict[str, Numbers] = {}

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """For previews. A column is float if all its cells are numbers or missing, else str."""
        return pd.DataFrame(
            {
                name: self.text(name) if self.numbers(name).bad.any() else self.numbers(name).values
                for name in self.columns
            }
        )

    @cached_property
    def sideways(self) -> Table:
        """Rows as columns. The header becomes the first, and names of rows become the header."""
        first = self.columns[0]
        named = not self.is_numeric(first)
        columns = self.columns[1:] if named else self.columns
        limits.check_shape(self.name, len(columns), len(self))
        grid = np.array([self.text(column).to_numpy(object) for column in columns]).T
        header = self.text(first).tolist() if named else [""] * len(self)
        if self.has_header:
            grid = np.vstack([np.array(columns, object), grid])
            header.insert(0, first if named and first != "column1" else "point")
        header[0] = header[0] or "point" * named
        cells = [pa.array(row, pa.large_string()) for row in grid]
        numbers = np.arange(len(columns)) + 1 + named
        name = f"{self.name} (sideways, so its rows are the file's columns)"
        return Table(name, header, cells, numbers, notes=self.notes, separator=self._separator)

    def numbers(self, column: str) -> Numbers:
        if column not in self._numbers:
            self._numbers[column] = parse_numbers(self._cells[column], self._mark)
        return self._numbers[column]

    def limits(self, column: str) -> tuple[Array, Array]:
        """Of each cell: 1 if it is such as <1.5, −1 if such as >150, else 0; and its number."""
        sides, values = np.zeros(len(self)), np.full(len(self), np.nan)
        if (bad := self.numbers(column).bad).any():
            cells = pc.cast(self._cells[column].filter(bad), pa.large_string())
            parsed = parse_numbers(pc.replace_substring_regex(cells, _LIMIT, ""), self._mark)
            usable = matches(cells, _LIMIT) & np.isfinite(parsed.values)
            sides[bad], values[bad] = (
                usable * np.where(matches(cells, "^[<≤]"), 1, -1),
                parsed.values,
            )
        return sides, values

    def text(self, column: str) -> pd.Series:
        """The cells as typed, and "" where blank."""
        cells = pc.cast(self._cells[column], pa.large_string()).fill_null("")
        return pd.Series(cells, dtype="str")

    def is_numeric(self, column: str, rows: NDArray[np.intp] | slice = slice(None)) -> bool:
        """Whether at least half of the filled cells are numbers or limits."""
        parsed = self.numbers(column)
        bounds = np.count_nonzero(self.limits(column)[0][rows])
        return bool(np.isfinite(parsed.values[rows]).sum() + 2 * bounds >= parsed.bad[rows].sum())

    def summary_rows(self) -> NDArray[np.intp]:
        """Last rows that are called a total or a mean, and are that of the rows above."""
        tail = np.arange(max(2, len(self) - 3), len(self))
        named = [
            row
            for row in tail
            if any(_SUMMARY.fullmatch(str(cells[row].as_py())) for cells in self._cells.values())
        ]
        if not named:
            return tail[:0]
        values = np.column_stack([self.numbers(column).values for column in self.columns])
        above, below = values[: named[0]], values[named]
        total = np.nansum(above, axis=0)
        mean = total / np.maximum(np.isfinite(above).sum(axis=0), 1)
        agrees = np.isclose(below, total, rtol=1e-2, atol=0) | np.isclose(below, mean, 1e-2, 0)
        return np.array(named)[2 * agrees.sum(axis=1) > np.isfinite(below).sum(axis=1)]

    def candidates(self, name: str, others: Collection[str] = ()) -> list[str]:
        """The columns that `name` may mean, forgiving letter case, spaces and a unit.

        A column that is exactly one of `others` is taken, so `N` never stands in for `n`.
        """
        if name in self._cells:
            return [name]
        for index, spelling in zip(self._spellings, _spellings(name), strict=True):
            found = [
                column
                for column in index.get(spelling, [])
                if all(
                    word == name or word not in others for word in (column, split_unit(column)[0])
                )
            ]
            if found:
                return found
        return []

    def find(self, name: str, others: Collection[str] = ()) -> str:
        """The one column that `name` means."""
        found = self.candidates(name, others)
        if len(found) == 1 and found[0] not in self._repeated:
            return found[0]
        if found:
            raise InputError(
                f"{self.name} has several columns that could be {quoted(name)}. Rename all but one."
            )
        advice = suggestion(name, self.columns)
        if not self.has_header:
            advice = f"No header names its {len(self.columns)} columns. Add one. Or: {advice}"
        raise InputError(f"{self.name} has no column {quoted(name)}. {advice}")

    def place(self, column: str | None, positions: Sequence[int] | NDArray[np.intp]) -> str:
        """Such as `a.csv, column "y", rows 3 and 7`."""
        numbers = listed(self.rows[positions[:6]], total=len(positions))
        rows = f"row{'s' if len(positions) > 1 else ''} {numbers}"
        return ", ".join([self.name, *([f"column {quoted(column)}"] if column else []), rows])

    def faults(self, column: str, rows: NDArray[np.intp]) -> list[str]:
        """A message for each of `rows` whose cell in `column` is not a usable number."""
        bad = rows[self.numbers(column).bad[rows]]
        cells = [str(cell) for cell in self._cells[column].take(bad[:_SHOWN]).to_pylist()]
        messages = [
            f"{self.place(column, [row])}: {quoted(cell)} {why_not_a_number(cell)}."
            for row, cell in zip(bad, cells, strict=False)
        ]
        if len(bad) > _SHOWN:
            messages.append(f"{self.place(column, bad[_SHOWN:])}: not numbers either.")
        return messages

    @cached_property
    def _mark(self) -> Mark:
        return decimal_mark(list(self._cells.values()), self._separator)

    @cached_property
    def _spellings(self) -> list[dict[str, list[str]]]:
        indexes: list[dict[str, list[str]]] = [{}, {}, {}, {}]
        for column in self.columns:
            whole, bare = _spellings(column), _spellings(split_unit(column)[0])
            for index, spelling in zip(
                indexes, (whole[0], bare[1], whole[2], bare[3]), strict=True
            ):
                index.setdefault(spelling, []).append(column)
        return indexes


def _spellings(name: str) -> tuple[str, str, str, str]:
    """What is compared, strictest first: with a column's whole name, then without its unit."""
    exact = " ".join(unicodedata.normalize("NFKC", name).split())
    loose = exact.casefold().replace(" ", "_")
    return exact, exact, loose, loose
