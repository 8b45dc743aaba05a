"""Reading a table or a matrix from a file of any supported kind, or from a DataFrame."""

import gzip
import io
import os
import zlib
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from kohlab import limits
from kohlab.arrays import Array
from kohlab.errors import InputError
from kohlab.tables import arrays, binary
from kohlab.tables.hepdata import from_hepdata
from kohlab.tables.layout import build_table
from kohlab.tables.table import Table
from kohlab.tables.text import decode, read_bytes, split_text

__all__ = ["bins_of", "file_and_part", "parts_of", "read_matrix", "read_table"]

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file",
    _GZIP: "compressed twice",
    b"root\0": "a ROOT file",
    b"%PDF": "a PDF file",
}


def file_and_part(path: Path) -> tuple[Path, str]:
    """In runs.h5#design, what follows the # names an array, a group or a sheet."""
    text = str(path)
    for place in (place for place, letter in enumerate(text) if letter == "#"):
        if os.path.isfile(text[:place]) and not os.path.isfile(text):
            return Path(text[:place]), text[place + 1 :].replace(os.sep, "/")
    return path, ""


def parts_of(path: Path) -> list[str]:
    """The tables of a file of arrays that has several. Of any other file, none."""
    try:
        data = _content(path)
        found = arrays.tables_among(data, path.name) if arrays.holds_arrays(data) else []
    except Exception:  # reading it as a table says what is wrong
        return []
    return found * (len(found) > 1)


def read_table(source: Path | str | pd.DataFrame, name: str = "The DataFrame") -> Table:
    """Read a table. `name` is what messages call a DataFrame.

    The last few files are remembered until they change, so treat the result as read-only.
    """
    if isinstance(source, pd.DataFrame):
        return binary.from_frame(source, name)
    path, part = file_and_part(Path(source).absolute())
    status = path.stat() if os.path.isfile(path) else None
    version = status and (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
    return _read_file(path, part, version)


def read_matrix(source: Path | str | pd.DataFrame, name: str = "The DataFrame") -> Array:
    """Read a matrix, NaN where a value is missing. A header and row labels are left out."""
    table = read_table(source, name)
    if (bins := bins_of(table)) is not None:
        return _from_pairs(table, bins)
    columns = table.columns[table.indexes :]
    first = table.numbers(columns[0])
    counts_rows = table.has_header and columns[0] == "column1"
    if len(columns) > 1 and (counts_rows or np.isnan(first.values).all() & first.bad.any()):
        columns = columns[1:]
    rows = np.arange(len(table))
    faulty = [column for column in columns if table.numbers(column).bad.any()]
    if faulty:
        raise InputError(*(fault for column in faulty[:10] for fault in table.faults(column, rows)))
    matrix = np.column_stack([table.numbers(column).values for column in columns])
    return matrix if table.has_header else _without_numbering(matrix)


def bins_of(table: Table) -> pd.Index | None:
    """Of a matrix that is published as a row for each pair of bins. Numbers are in rising order."""
    if not table.roles or len(table.roles.inputs) != 2:
        return None
    bins = pd.Index(pd.concat([table.frame[name] for name in table.roles.inputs]).unique())
    return bins.sort_values() if bins.dtype.kind == "f" else bins


def _from_pairs(table: Table, bins: pd.Index) -> Array:
    assert table.roles
    (output, *others), pairs = table.roles.errors, table.frame[table.roles.inputs]
    if others or pairs.duplicated().any():
        raise InputError(f"{table.name} has several values for a pair of bins. Keep one matrix.")
    if faults := table.faults(output, np.arange(len(table))):
        raise InputError(*faults)
    limits.check_limit(table.name, len(bins), limits.MAX_CORRELATED_OBSERVATIONS, "bins")
    matrix = np.full((len(bins), len(bins)), np.nan)
    matrix[*(bins.get_indexer(pairs[name]) for name in pairs)] = table.numbers(output).values
    if set(np.diag(matrix)) in ({1}, {100}):
        raise InputError(
            f"{table.name} holds correlations, by its diagonal. "
            "Multiply each by the errors of its two bins."
        )
    return np.where(np.isnan(matrix), matrix.T, matrix)  # often one triangle is given


def _without_numbering(matrix: Array) -> Array:
    """Leave out the header and the index 0, 1, 2, … that pandas writes by default."""

    def counts(values: Array) -> bool:
        return len(values) > 1 and np.array_equal(values, np.arange(len(values)))

    if np.isnan(matrix[0, 0]) and counts(matrix[0, 1:]) and counts(matrix[1:, 0]):
        return matrix[1:, 1:]
    return matrix


def _content(path: Path) -> bytes:
    data = read_bytes(path, limits.MAX_FILE_BYTES)
    if not data.startswith(_GZIP):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.MAX_FILE_BYTES + 1)
    except OSError, EOFError, zlib.error:
        raise InputError(f"{path.name} cannot be unpacked. Compress it again.") from None
    limits.check_limit(path.name, len(data), limits.MAX_FILE_BYTES, "bytes when unpacked")
    return data


def _from_binary(data: bytes, name: str, part: str) -> Table | None:
    """None for text."""
    kind = "an HDF5 file" if data.startswith(arrays.HDF5) else "an xlsx workbook or an npz file"
    try:
        if data.startswith((_ZIP, arrays.HDF5)):
            read = arrays.from_arrays if arrays.holds_arrays(data) else binary.from_workbook
            return read(data, name, part)
        if part:
            raise InputError(f"{name} is one table. Take #{part} off its name.")
        for start, own, reader in (
            (b"PAR1\x15", "a Parquet file", binary.from_parquet),
            (b"\x93NUMPY", "a NumPy array", arrays.from_npy),
        ):
            if data.startswith(start):
                kind = own
                return reader(data, name)
    except InputError, MemoryError:
        raise
    except Exception as error:  # each library fails in many ways on a damaged file
        raise InputError(f"{name} cannot be read as {kind}. Save it again.") from error
    return None


@lru_cache(maxsize=8)
def _read_file(path: Path, part: str, version: object) -> Table:
    data, name = _content(path), path.name
    for start, kind in _UNSUPPORTED.items():
        if data.startswith(start):
            raise InputError(f"{name} is {kind}. Save it as CSV, xlsx, Parquet, HDF5 or npy.")
    if table := _from_binary(data, name, part):
        return table
    text = decode(data, name)
    del data
    if table := from_hepdata(text, name):
        return table
    grid = split_text(text, name)
    del text
    return build_table(grid)
