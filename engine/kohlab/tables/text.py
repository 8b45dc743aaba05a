"""From the bytes of a text file to rows of cells."""

import csv
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4.dammit import UnicodeDammit
from numpy.typing import NDArray

from kohlab import limits
from kohlab.errors import InputError
from kohlab.phrases import listed
from kohlab.tables.layout import RECORDS, Grid
from kohlab.tables.numbers import looks_numeric, matches
from kohlab.tables.programs import OVERFLOW, apart, row_names_separator, with_row_names

__all__ = ["decode", "read_bytes", "split_text"]

_SEPARATORS = ("\t", ";", ",", "|", " ")
# Also a ruled line, and Excel's "sep=;". Excel's #N/A and its kin are cells, not comments.
_COMMENT = r'^\s*(?:"?#|```|sep=.$|[-=_+|: \t]*(?:-{4}|={3}|_{3})[-=_+|: \t]*$)'
_EXCEL_ERROR = r"^#(?:N/A|[A-Z/0]+[!?])"
_MOST_ALIGNED = 20_000_000  # characters in a table that is read by position
_END = "\0"


def read_bytes(path: Path, limit: int) -> bytes:
    if not os.path.isfile(path):
        raise InputError(f"There is no file {path.name}. Check its name and its folder.")
    try:
        limits.check_limit(path.name, path.stat().st_size, limit, "bytes")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from None


def decode(data: bytes, name: str) -> str:
    """The text, with plain line ends."""
    if not data:
        return ""
    # Not a statistical detector: those take short UTF-8 tables with Greek names for Windows text.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup
    if text is None or decoded.contains_replacement_characters or "\0" in text:
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").strip("\ufeff\x1a")


def split_text(text: str, name: str) -> Grid:
    limits.check_limit(name, text.count("\n") // 2, limits.MAX_ROWS, "rows")
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    is_comment = matches(lines, _COMMENT) & ~matches(lines, _EXCEL_ERROR)
    is_data = ~is_comment & matches(lines, r"[^\s\p{Zs},;|]")
    comments = (np.flatnonzero(is_comment) + 1, lines.filter(is_comment))
    lines, numbers = lines.filter(is_data), np.flatnonzero(is_data) + 1
    limits.check_limit(name, len(lines), limits.MAX_ROWS + 1, "rows")
    if not len(lines):
        raise InputError(f"{name} has no rows of data. Check that it is the right table.")
    longest = pc.max(pc.binary_length(lines)).as_py()
    limits.check_limit(name, longest, 100 * limits.MAX_COLUMNS, "bytes in one row")

    sample = min(100, max(4, 200_000 // longest))
    ends = lines[:sample].to_pylist() + lines[sample:][-sample:].to_pylist()
    separator = (of_r := row_names_separator(ends)) or _choose_separator(ends)
    lines, notes = _tidy(lines, separator, text), []
    if "***" in text and (rows := numbers[matches(lines, OVERFLOW) & matches(lines, "[0-9]")]).size:
        notes.append(
            f"{name}, row {listed(rows[:6], total=len(rows))}: asterisks, as for a number that "
            "overflowed its field, are read as a missing value."
        )
    if len(text) > limits.MAX_CELLS or longest > limits.MAX_COLUMNS:
        count = pc.count_substring_regex if separator == " " else pc.count_substring
        gaps = count(lines, r"\S\s" if separator == " " else separator).to_numpy()
        limits.check_limit(name, gaps.max(), limits.MAX_COLUMNS, "columns")
        limits.check_limit(name, gaps.sum(), limits.MAX_CELLS, "cells")
    if '"' in text and pc.any(pc.match_substring(lines, '"')).as_py():
        records, numbers = _split_quoted(lines, numbers, separator, name)
    elif separator == " ":
        records = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
        records = _split_aligned(lines, records)
    else:
        records = pc.split_pattern(lines, separator)
    return Grid(
        name, with_row_names(records) if of_r else records, numbers, separator, *comments, notes
    )


def _choose_separator(lines: list[str]) -> str:
    """The separator that gives the most even rows, and then leaves the most numbers whole.

    csv.Sniffer goes by counts of characters, and so takes decimal commas for separators.
    """

    plain = [re.sub(r'"[^"]*"', "text", line) for line in lines]
    spaced = _tidy(pa.array(plain, pa.large_string()), " ", "#±").to_pylist()

    def merit(separator: str) -> tuple[int, int]:
        rows = (
            [line.split() for line in spaced]
            if separator == " "
            else [line.split(separator) for line in plain]
        )
        split = [[cell.strip() for cell in row[:50]] for row in rows if len(row) > 1]
        if 2 * len(split) <= len(rows) and len(rows[-1]) < 2:
            return 0, 0
        even = sum(len(a) == len(b) > 1 for a, b in itertools.pairwise(rows))
        numeric = sum(any(map(_is_whole, row)) for row in split)
        # Only a comma or a space can belong to a number, or to a name, by accident.
        broken = sum(not _is_whole(cell) for row in split for cell in row)
        return 1 + even + numeric, -broken if separator in ", " else 0

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = max(merits, key=lambda separator: merits[separator])
    # One column: a separator that is in no number keeps each line whole.
    return best if merits[best][0] else "\t"


def _is_whole(cell: str) -> bool:
    return looks_numeric(cell) and not re.search(r"[0-9],?\s+[-+]?[0-9]|,.*,|\..*,|,$", cell)


def _tidy(lines: pa.Array, separator: str, text: str) -> pa.Array:
    """Drop comments that follow data, and keep 1.84 ± 0.08 in one cell."""
    if "#" in text:
        # Between separators, only a number can be followed by a comment: "shot #3" is a label.
        after = (
            r'^([^"]*?\S)\s+' if separator == " " else rf'^([^"]*?[{separator}] *[-+0-9.,eE]+) +'
        )
        marked = pc.match_substring(lines, "#")
        cut = pc.replace_substring_regex(
            lines.filter(marked), after + "#(?:$|[^N].*|N[^/].*)", r"\1"
        )
        lines = pc.replace_with_mask(lines, marked, cut)
    if separator == " " and any(mark in text for mark in ("±", "+/-", "+-", "(")):
        for _ in range(2):  # since in 1 ± 2 ± 3 one match overlaps the next
            lines = pc.replace_substring_regex(lines, r"([0-9.]) +(?:±|\+/?-) *([0-9.])", r"\1±\2")
        lines = pc.replace_substring_regex(lines, r"([0-9]) (\([0-9.]+\))", r"\1\2")
    return apart(lines) if separator == " " else lines


def _split_aligned(lines: pa.Array, records: pa.Array) -> pa.Array:
    """Where rows differ in length, blanks may be missing values in columns of fixed width."""
    widths = pc.list_value_length(records).to_numpy()
    length = pc.max(pc.utf8_length(lines)).as_py()
    # A title is not aligned with the table, which starts at the latest with its first number.
    top = lines[:100].to_pylist()
    first = next((i for i, line in enumerate(top) if any(map(looks_numeric, line.split()))), 0)
    start = max(first - 1, 0)
    padded = pc.any(pc.match_substring(lines[start:], "  ")).as_py()
    if not padded or not np.ptp(widths[start:]) or len(lines) * length > _MOST_ALIGNED:
        return records
    body = [line.expandtabs() for line in lines[start:].to_pylist()]
    letters = np.array(body).view(np.uint32).reshape(len(body), -1)
    inked = np.concatenate([[False], (letters > ord(" ")).any(axis=0), [False]])
    spans = np.flatnonzero(np.diff(inked)).reshape(-1, 2)
    cells = [[line[a:b].strip() for a, b in spans] for line in body]
    merged = any(
        len(words := cell.split()) > 1 and all(map(looks_numeric, words))
        for row in cells
        for cell in row
    )
    if merged or len(spans) < 2 or not any(all(row) for row in cells[1:]) or not all(cells[0]):
        return records
    return pa.concat_arrays([records[:start].cast(RECORDS), pa.array(cells, RECORDS)])


def _split_quoted(
    lines: pa.Array, numbers: NDArray[np.int64], separator: str, name: str
) -> tuple[pa.Array, NDArray[np.int64]]:
    if separator == " ":
        lines = pc.replace_substring(pc.utf8_trim_whitespace(lines), "\t", " ")
    batches = (lines[i : i + 20_000].to_pylist() for i in range(0, len(lines), 20_000))
    ended = (line + "\n" for line in itertools.chain(itertools.chain.from_iterable(batches), _END))
    starts: list[int] = []

    def records(source: Iterable[str]) -> Iterator[list[str]]:
        reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
        start = 0
        try:
            for record in reader:
                if record == [_END]:
                    return
                # A cell may hold line breaks, but not what are plainly rows of the table.
                if reader.line_num > start + 1 and (
                    reader.line_num > len(lines) or _holds_rows(record, separator)
                ):
                    break
                starts.append(start)
                start = reader.line_num
                yield record
        except csv.Error:
            pass
        raise InputError(
            f'{name}, row {numbers[start]}: a quotation mark (") is not closed. Close or remove it.'
        )

    parsed, chunks = records(ended), []
    while batch := list(itertools.islice(parsed, 20_000)):
        chunks.append(pa.array(batch, RECORDS))
    return pa.concat_arrays(chunks), numbers[starts]


def _holds_rows(record: list[str], separator: str) -> bool:
    broken = (line for cell in record if "\n" in cell for line in cell.split("\n"))
    pieces = (line.split(separator) for line in broken if separator in line)
    return any(looks_numeric(piece.strip()) for line in pieces for piece in line)
