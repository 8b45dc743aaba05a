"""Tables as CSV that is safe to open in a spreadsheet."""

import pandas as pd

from kohlab.tables.numbers import NUMBER

__all__ = ["write_csv"]


def write_csv(frame: pd.DataFrame) -> str:
    """CSV without the index. Numbers keep every digit, and text never becomes a formula."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_as_text))
    header = [_as_text(str(name)) for name in frame.columns]
    # With both characters as the line end, a cell that holds either one is quoted.
    text = safe.to_csv(index=False, header=header, lineterminator="\r\n")
    pieces = text.split('"')
    pieces[::2] = [outside.replace("\r\n", "\n") for outside in pieces[::2]]
    return '"'.join(pieces)


def _as_text(cell: object) -> object:
    """Put an apostrophe before what a spreadsheet would compute, or a reader skip."""
    if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@#")):
        return cell if NUMBER.fullmatch(cell) else f"'{cell}"
    return cell
