"""Reading a table or a matrix from a file of any supported kind, or from a DataFrame."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from kohlab import limits
from kohlab.arrays import Array
from kohlab.errors import InputError
from kohlab.tables import binary
from kohlab.tables.layout import build_table
from kohlab.tables.table import Table
from kohlab.tables.text import decode, read_bytes, split_text

__all__ = ["read_matrix", "read_table"]

_BINARY = {
    b"PK\x03\x04": ("an xlsx workbook", binary.from_workbook),
    b"PAR1\x15": ("a Parquet file", binary.from_parquet),
    b"\x93NUMPY": ("a NumPy array", binary.from_npy),
}
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file",
    b"\x1f\x8b": "compressed",
    b"\x89HDF": "an HDF5 file",
    b"root\0": "a ROOT file",
    b"%PDF": "a PDF file",
}


def read_table(source: Path | str | pd.DataFrame, name: str = "The DataFrame") -> Table:
    """Read a table. `name` is what messages call a DataFrame.

    The last few files are remembered until they change, so treat the result as read-only.
    """
    if isinstance(source, pd.DataFrame):
        return binary.from_frame(source, name)
    path = Path(source).absolute()
    status = path.stat() if os.path.isfile(path) else None
    version = status and (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
    return _read_file(path, version)


def read_matrix(source: Path | str | pd.DataFrame, name: str = "The DataFrame") -> Array:
    """Read a matrix, NaN where a value is missing. A header and row labels are left out."""
    table = read_table(source, name)
    columns = table.columns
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


def _without_numbering(matrix: Array) -> Array:
    """Leave out the header and the index 0, 1, 2, … that pandas writes by default."""

    def counts(values: Array) -> bool:
        return len(values) > 1 and np.array_equal(values, np.arange(len(values)))

    if np.isnan(matrix[0, 0]) and counts(matrix[0, 1:]) and counts(matrix[1:, 0]):
        return matrix[1:, 1:]
    return matrix


@lru_cache(maxsize=8)
def _read_file(path: Path, version: object) -> Table:
    data, name = read_bytes(path, limits.MAX_FILE_BYTES), path.name
    for start, kind in _UNSUPPORTED.items():
        if data.startswith(start):
            raise InputError(f"{name} is {kind}. Save it as CSV, xlsx, Parquet or npy.")
    for start, (kind, reader) in _BINARY.items():
        if data.startswith(start):
            try:
                return reader(data, name)
            except InputError, MemoryError:
                raise
            except Exception as error:  # each library fails in many ways on a damaged file
                raise InputError(f"{name} cannot be read as {kind}. Save it again.") from error
    text = decode(data, name)
    del data
    grid = split_text(text, name)
    del text
    return build_table(grid)
