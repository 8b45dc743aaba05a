"""One reader for tables as physicists save them."""

from kohlab.tables.read import read_matrix, read_table
from kohlab.tables.table import Table
from kohlab.tables.write import write_csv

__all__ = ["Table", "read_matrix", "read_table", "write_csv"]
