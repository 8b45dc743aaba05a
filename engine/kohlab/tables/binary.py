"""Tables that are not text: DataFrames, Parquet and workbooks."""

import io
import warnings
import zipfile
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kohlab import limits
from kohlab.errors import InputError
from kohlab.phrases import quoted, suggestion
from kohlab.tables.layout import RECORDS, Grid, build_table
from kohlab.tables.numbers import looks_numeric
from kohlab.tables.table import Table

__all__ = ["check_unpacked", "from_frame", "from_parquet", "from_workbook", "parquet_bytes"]


def from_frame(frame: pd.DataFrame, name: str) -> Table:
    return Table(name, *_frame_columns(frame, name))


def parquet_bytes(frame: pd.DataFrame, name: str) -> bytes:
    """A file that reads back as the same table as `frame`."""
    header, cells = _frame_columns(frame, name)
    buffer = io.BytesIO()
    pq.write_table(pa.table(cells, names=header), buffer)
    return buffer.getvalue()


def from_parquet(data: bytes, name: str) -> Table:
    meta = pq.read_metadata(pa.BufferReader(data))
    limits.check_shape(name, meta.num_rows, meta.num_columns)
    size = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
    check_unpacked(name, size)
    if any(pa.types.is_nested(column.type) for column in meta.schema.to_arrow_schema()):
        raise InputError(f"{name} has lists or records in its cells. Give one value in each.")
    schema = meta.schema.to_arrow_schema()
    texts = [column.name for column in schema if not pa.types.is_null(column.type)]
    # Text stays in dictionaries until its full size is known: one long label may fill every row.
    table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts).read()
    for chunk in (chunk for column in table.columns for chunk in column.chunks):
        if pa.types.is_dictionary(chunk.type) and not pa.types.is_null(chunk.dictionary.type):
            size += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0
    check_unpacked(name, size)
    kept = [i for i, word in enumerate(table.column_names) if not word.startswith("__index_level_")]
    header = [table.column_names[i] for i in kept]
    cells = [_cells(table.column(i).to_pandas()) for i in kept]
    # pandas keeps an index that only counts as its start and its step.
    ranges = (
        own
        for own in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(own, dict)
    )
    index = {
        str(own["name"]): pa.array(own["start"] + own["step"] * np.arange(len(table), dtype=float))
        for own in ranges
        if own["name"] not in (None, *header)
    }
    return Table(name, [*index, *header], [*index.values(), *cells], indexes=len(index))


def from_workbook(data: bytes, name: str, part: str) -> Table:
    """The sheet `part`, or else the first visible one that holds numbers."""
    import openpyxl  # slow to import, and seldom needed

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check_limit(name, size, limits.MAX_FILE_BYTES, "bytes when unpacked")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        if part and not (sheets := [sheet for sheet in book.worksheets if sheet.title == part]):
            raise InputError(
                f"{name} has no sheet {quoted(part)}. {suggestion(part, book.sheetnames)}"
            )
        for sheet in sheets:
            sheet.reset_dimensions()
            rows = _sheet_rows(sheet.iter_rows(values_only=True), name)
            if any(sum(map(looks_numeric, row)) for row in rows.values()):
                break
    comments = {n: "\t".join(row) for n, row in rows.items() if _is_comment(row[0])}
    records = {n: row for n, row in rows.items() if n not in comments}
    note = f"{name} has several sheets. Only {quoted(sheet.title)} was read."
    return build_table(
        Grid(
            name,
            pa.array(list(records.values()), RECORDS),
            np.array(list(records), dtype=np.int64),
            None,
            np.array(list(comments), dtype=np.int64),
            pa.array(list(comments.values()), pa.large_string()),
            [note] if len(sheets) > 1 else [],
        )
    )


def _is_comment(cell: str) -> bool:
    return cell.startswith("#") and cell != "#N/A" and not cell.endswith(("!", "?"))


def _sheet_rows(rows: Iterable[tuple[Any, ...]], name: str) -> dict[int, list[str]]:
    found, cells = {}, 0
    for number, row in enumerate(rows, start=1):
        cells += len(row) or 1
        limits.check_limit(name, cells, limits.MAX_WORKBOOK_CELLS, "cells in a sheet")
        if any(cell is not None for cell in row):
            found[number] = ["" if cell is None else str(cell).strip() for cell in row]
    # One long text that many cells share is small in the file.
    check_unpacked(name, sum(len(cell) for row in found.values() for cell in row))
    width = max(map(len, found.values()), default=0)
    limits.check_limit(name, width * len(found), limits.MAX_WORKBOOK_CELLS, "cells in a sheet")
    return {number: row + [""] * (width - len(row)) for number, row in found.items()}


def check_unpacked(name: str, size: int) -> None:
    limits.check_limit(name, size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")


def _frame_columns(frame: pd.DataFrame, name: str) -> tuple[list[str], list[pa.Array]]:
    limits.check_shape(name, *frame.shape)
    unnamed = isinstance(frame.columns, pd.RangeIndex)
    if not unnamed and any(level not in (None, *frame.columns) for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = ["" if unnamed else str(column) for column in frame.columns]
    return header, [_cells(column) for _, column in frame.items()]


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "fiu":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        # A whole number past 2⁵³ is an identifier, and keeps its digits as text.
        if column.dtype.kind == "f" or not (np.abs(values) > 2**53).any():
            return pa.array(values.copy(), from_pandas=True)
    if column.dtype.kind == "O" and not isinstance(column.dtype, pd.StringDtype):
        column = column.map(lambda x: x.decode(errors="replace") if isinstance(x, bytes) else x)
    text = pa.array(column.astype("str"), pa.large_string(), from_pandas=True)
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    return pc.utf8_trim_whitespace(text.fill_null(""))
