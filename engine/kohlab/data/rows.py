"""The rows that an observable takes from its tables, and what is found wrong with them."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kohlab.arrays import Array
from kohlab.errors import Complaint, InputError
from kohlab.phrases import listed, quoted
from kohlab.problem.schema import Tables
from kohlab.tables import Table, read_table
from kohlab.tables.table import BLOCK

__all__ = [
    "DATASET",
    "Findings",
    "Index",
    "Key",
    "Mask",
    "Rows",
    "group_ids",
    "group_means",
    "rows_among",
]

DATASET = "dataset"
Key = tuple[str, ...]
Mask = NDArray[np.bool_]
Index = NDArray[np.intp]


@dataclass
class Findings:
    """Complaints and notes, gathered so that the user sees them all at once."""

    complaints: list[Complaint] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lenient: bool = False  # for a saved run, which opens even with what is now refused

    def object_to(self, message: str, key: Key) -> None:
        """A complaint of something that a run could once be fitted with."""
        if self.lenient:
            self.notes.append(message)
        else:
            self.complain(message, key)

    def complain(self, message: str, key: Key) -> None:
        self.complaints.append(Complaint(message, key))

    @contextmanager
    def catching(self, key: Key) -> Iterator[None]:
        """Record an InputError under `key`, and carry on after the block."""
        try:
            yield
        except InputError as error:
            self.complaints += [Complaint(c.message, c.key or key) for c in error.complaints]

    def raise_any(self) -> None:
        if self.complaints:
            raise InputError(*{c.message: c for c in self.complaints}.values())


@dataclass(frozen=True)
class _Part:
    dataset: str | None
    table: Table
    rows: Index


class Rows:
    """One table or several stacked, after `where`.

    A fault is recorded in `findings` and reading goes on, with NaN in place of the value.
    `names` are all the columns that the problem asks for.
    """

    def __init__(
        self,
        tables: Tables,
        key: Key,
        names: Collection[str],
        findings: Findings,
        *,
        sideways: bool = False,
    ) -> None:
        self.key, self.findings, self._names = key, findings, names
        self.parts: list[_Part] = []
        named: Mapping[Any, Any] = tables if isinstance(tables, dict) else {None: tables}
        unread = Findings()
        for dataset, source in named.items():
            with unread.catching(key):
                title = " ".join(filter(None, [*key[1:], dataset]))
                table = read_table(source, f"The {title} table")
                table = table.sideways if sideways else table
                self.parts.append(_Part(dataset, table, np.arange(len(table))))
                findings.notes += table.notes
        unread.raise_any()
        self.name = ", ".join(part.table.name for part in self.parts)
        self.selected: Mask = np.ones(len(self), dtype=bool)  # among the rows before `where`

    def __len__(self) -> int:
        return sum(len(part.rows) for part in self.parts)

    def select(self, where: Mapping[str, str | float | list[str | float]]) -> None:
        """Keep the rows that `where` asks for. A table without such a column keeps all."""
        keep, key = np.ones(len(self), dtype=bool), (*self.key[:-1], "where")
        for name, wanted in where.items():
            if not self.has(name):
                self.findings.notes.append(
                    f"{self.name} has no column {quoted(name)}, so `where` keeps all its rows."
                )
                continue
            choices = wanted if isinstance(wanted, list) else [wanted]
            words = [choice for choice in choices if isinstance(choice, str)]
            found = self.text(name, key).isin(words) | self.names(name, key).isin(words)
            if numbers := [choice for choice in choices if not isinstance(choice, str)]:
                found |= np.isin(self.numbers(name, key, check=False), numbers)
            keep &= found.to_numpy()
        if not keep.any():
            message = f"No row of {self.name} has {dict(where)}. Check the values in `where`."
            raise InputError(Complaint(message, key))
        self.selected = keep
        self.parts = [
            _Part(part.dataset, part.table, part.rows[mask]) for part, mask in self._split(keep)
        ]

    def refuse_summaries(self) -> None:
        for part in self.parts:
            found = part.table.summary_rows()
            if len(found := found[np.isin(found, part.rows[-3:])]):
                self.findings.complain(
                    f"{part.table.place(None, found)}: a total or a mean of the rows above. "
                    "Remove it, or give it another name if it was measured.",
                    self.key,
                )

    def refuse_pooled_blocks(self, output: str, asked: Collection[str]) -> None:
        """Blocks are fitted together only if the columns that were `asked` for tell them apart."""
        for table, rows in ((part.table, part.rows) for part in self.parts):
            found = table.candidates(output, self._names)
            if not (table.roles and BLOCK in table.roles.qualifiers and found):
                continue
            rows = rows[table.text(found[0]).to_numpy()[rows] != ""]
            frame = pd.DataFrame({name: table.text(name) for name in table.roles.qualifiers})
            blocks = frame.iloc[rows].drop_duplicates()
            named = [c for name in asked for c in table.candidates(name) if c in blocks]
            if len(blocks) > len(group_ids(blocks[list(dict.fromkeys(named))])[1]):
                column = next(c for c in blocks if blocks[c].nunique() > 1 and c not in named)
                values = blocks[column].unique()
                self.findings.object_to(
                    f"{table.name} has {len(blocks)} blocks of {quoted(output)}, whose "
                    f"{quoted(column)} is {listed(map(quoted, values))}. Pick one, as with where = "
                    f'{{ "{column}" = "{values[0]}" }}, or make that an input.',
                    (*self.key[:-1], "where"),
                )

    def has(self, name: str) -> bool:
        return any(
            self._is_dataset(part, name) or part.table.candidates(name, self._names)
            for part in self.parts
        )

    def has_everywhere(self, name: str) -> bool:
        return all(
            self._is_dataset(part, name) or name in part.table.columns for part in self.parts
        )

    def is_text(self, name: str) -> bool:
        return any(
            self._is_dataset(part, name)
            or any(
                not part.table.is_numeric(column, part.rows)
                for column in part.table.candidates(name, self._names)
            )
            for part in self.parts
        )

    def numbers(
        self, name: str, key: Key, *, check: bool = True, needed: Any = False, limits: bool = False
    ) -> Array:
        """A column as numbers. It may not be blank in the rows that `needed` marks.

        With `limits`, a cell such as <1.5 gives its number.
        """
        pieces = []
        for part, need in self._split(np.broadcast_to(needed, len(self))):
            if self._is_dataset(part, name) or (column := self._find(part, name, key)) is None:
                pieces.append(np.full(len(part.rows), np.nan))
                continue
            parsed = part.table.numbers(column)
            pieces.append(parsed.values[part.rows])
            limited = np.zeros(len(part.rows), bool)
            if limits:
                sides, bounds = part.table.limits(column)
                limited = sides[part.rows] != 0
                pieces[-1] = np.where(limited, bounds[part.rows], pieces[-1])
            messages = part.table.faults(column, part.rows[~limited]) if check else []
            if messages and key[-1] == "inputs":
                messages[-1] += " If the column holds names, list it in `categorical`."
            for message in messages:
                self.findings.complain(message, key)
            blank = need & np.isnan(pieces[-1]) & ~parsed.bad[part.rows]
            self._complain_of_blanks(part, column, blank, key)
        return np.concatenate(pieces)

    def sides(self, name: str) -> Array:
        """1 for an upper limit, −1 for a lower one, and else 0."""
        found = ((part, part.table.candidates(name, self._names)) for part in self.parts)
        return np.concatenate(
            [p.table.limits(c[0])[0][p.rows] if c else np.zeros(len(p.rows)) for p, c in found]
        )

    def signs(self, name: str) -> Array:
        """−1 where a file says that the value falls as the source of that error rises."""
        pieces = []
        for table, rows in ((part.table, part.rows) for part in self.parts):
            stated = table.roles.signs if table.roles else {}
            found = (stated[c] for c in table.candidates(name, self._names) if c in stated)
            pieces.append(next(found, np.ones(len(table)))[rows])
        return np.concatenate(pieces)

    def written_errors(self, name: str, kind: Literal["errors", "leans"] = "errors") -> Array:
        """Those that cells such as 1.84(8) carry, NaN elsewhere."""
        pieces = []
        for part in self.parts:
            found = part.table.candidates(name, self._names)
            errors = getattr(part.table.numbers(found[0]), kind) if found else None
            pieces.append(np.full(len(part.rows), np.nan) if errors is None else errors[part.rows])
        return np.concatenate(pieces)

    def text(self, name: str, key: Key, *, needed: Any = False) -> pd.Series:
        pieces = []
        for part, need in self._split(np.broadcast_to(needed, len(self))):
            if self._is_dataset(part, name) or (column := self._find(part, name, key)) is None:
                pieces.append(pd.Series(part.dataset or "", index=part.rows, dtype="str"))
                continue
            pieces.append(part.table.text(column).take(part.rows))
            self._complain_of_blanks(part, column, need & (pieces[-1] == "").to_numpy(), key)
        return pd.concat(pieces, ignore_index=True)

    def names(self, name: str, key: Key, *, needed: Any = False) -> pd.Series:
        """A column as names, of which 104 and 104.0 are the same."""
        codes, words = pd.factorize(self.text(name, key, needed=needed))
        words = words.str.normalize("NFC")
        return pd.Series(words.str.replace(r"^(-?\d+)[.,]0*$", r"\1", regex=True).take(codes))

    def inputs(
        self, columns: Mapping[str, str], categorical: Collection[str], needed: Any = True
    ) -> pd.DataFrame:
        """A frame of inputs, from the column that holds each."""
        key = (*self.key[:-1], "inputs")
        return pd.DataFrame(
            {
                name: (self.names if name in categorical else self.numbers)(
                    column, key, needed=needed
                )
                for name, column in columns.items()
            },
            index=pd.RangeIndex(len(self)),
        )

    def unused(self) -> Iterator[tuple[str, pd.Series]]:
        """The columns that the problem does not ask for, as text."""
        table = self.parts[0].table
        used = {column for name in self._names for column in table.candidates(name, self._names)}
        names = [name for name in table.columns if name not in used]
        if self.parts[0].dataset is not None and DATASET not in self._names:
            names.append(DATASET)
        for name in names:
            if self.has_everywhere(name):
                yield name, self.text(name, self.key)

    def place(self, rows: Mask | Index, column: str | None = None) -> str:
        """The file, column and rows, for a message."""
        mask = np.zeros(len(self), dtype=bool)
        mask[rows] = True
        return "; ".join(
            part.table.place(column, part.rows[within])
            for part, within in self._split(mask)
            if within.any()
        )

    def complain(self, rows: Mask, column: str | None, message: str, key: Key) -> None:
        if rows.any():
            self.findings.complain(f"{self.place(rows, column)}: {message}", key)

    def note(self, rows: Mask, column: str | None, message: str) -> None:
        if rows.any():
            self.findings.notes.append(f"{self.place(rows, column)}: {message}")

    def _split(self, mask: Mask) -> Iterator[tuple[_Part, Mask]]:
        ends = np.cumsum([len(part.rows) for part in self.parts])
        return zip(self.parts, np.split(mask, ends[:-1]), strict=True)

    def _is_dataset(self, part: _Part, name: str) -> bool:
        return part.dataset is not None and name == DATASET

    def _find(self, part: _Part, name: str, key: Key) -> str | None:
        with self.findings.catching(key):
            return part.table.find(name, self._names)
        return None

    def _complain_of_blanks(self, part: _Part, column: str, blank: Mask, key: Key) -> None:
        if blank.any():
            place = part.table.place(column, part.rows[blank])
            self.findings.complain(f"{place}: no value. Fill it in, or remove the row.", key)


def group_ids(frame: pd.DataFrame, *, sort: bool = False) -> tuple[Index, Index]:
    """For each row, the number of its group of equal rows; and the first row of each group."""
    if frame.columns.empty:
        ids = np.zeros(len(frame), dtype=np.intp)
    else:
        ids = frame.groupby(list(frame.columns), sort=sort, dropna=False).ngroup().to_numpy()
    first = np.empty(ids.max(initial=-1) + 1, dtype=np.intp)
    first[ids[::-1]] = np.arange(len(ids))[::-1]
    return ids, first


def group_means(values: Array, groups: Index) -> Array:
    """For each value, the mean of its group."""
    return (np.bincount(groups, values) / np.bincount(groups))[groups]


def rows_among(known: pd.DataFrame, wanted: pd.DataFrame) -> Index:
    """For each wanted row, its place among the distinct `known` rows, or −1."""
    ids = group_ids(pd.concat([known, wanted[known.columns]], ignore_index=True))[0][len(known) :]
    return np.where(ids < len(known), ids, -1)
