"""The sizes past which input is refused. Each is set well above real use."""

from kohlab.errors import InputError

MAX_FILE_BYTES = 512 * 2**20  # one table or one upload
MAX_ROWS = 5_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 50_000_000
MAX_WORKBOOK_CELLS = 5_000_000  # xlsx is read a hundred times more slowly than text
MAX_UNPACKED_BYTES = 2 * 2**30  # an archive, a workbook or a Parquet file
MAX_HEPDATA_BYTES = 50 * 2**20  # YAML is read a hundred times more slowly than a plain table
MAX_MAGNITUDE = 1e100  # of an output, and its inverse of the largest, so that their squares exist
MAX_ARCHIVE_FILES = 10_000
MAX_PROBLEM_BYTES = 2**20
MAX_CORRELATED_OBSERVATIONS = 7_000
MAX_FORMULA_LENGTH = 10_000
MAX_FORMULA_DEPTH = 200


def check_limit(name: str, amount: int, limit: int, what: str) -> None:
    """Refuse the file `name` if it has more than `limit` of `what`."""
    if amount > limit:
        raise InputError(
            f"{name} has more than {limit:,} {what}, which is the limit. "
            "Keep only what the calibration needs."
        )


def check_shape(name: str, rows: int, columns: int) -> None:
    check_limit(name, rows, MAX_ROWS, "rows")
    check_limit(name, columns, MAX_COLUMNS, "columns")
    check_limit(name, rows * columns, MAX_CELLS, "cells")
