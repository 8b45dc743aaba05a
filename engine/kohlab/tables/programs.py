"""What Fortran and R do to a text table."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kohlab.tables.layout import RECORDS
from kohlab.tables.numbers import matches

__all__ = ["OVERFLOW", "apart", "row_names_separator", "with_row_names"]

OVERFLOW = r"\*{3,}"
_AFTER_EXPONENT = r"([0-9.][EeDd][-+][0-9]{2})([-+]?[0-9]?\.[0-9])"
_BEFORE_SIGN = r"([0-9])([-+][0-9]*\.[0-9])"


def apart(lines: pa.Array) -> pa.Array:
    """With a space between numbers that fill their fields, and so touch.

    0.5-1.0 could be a name, so it is parted only where that makes the rows equally long.
    """
    for pattern in (_AFTER_EXPONENT, rf"([0-9.])({OVERFLOW})", rf"({OVERFLOW})([-+.0-9])"):
        if matches(lines, pattern).any():
            lines = pc.replace_substring_regex(lines, pattern, r"\1 \2")
    if not matches(lines, r"\.[0-9]+[-+]?[0-9]*\.[0-9]").any() or _is_even(lines):
        return lines
    patterns = [_BEFORE_SIGN]
    decimals = set(re.findall(r"\.(\d+)(?=[-+\s]|$)", "\n".join(lines[-100:].to_pylist())))
    if len(counts := {len(digits) for digits in decimals}) == 1:
        patterns.append(rf"(\.[0-9]{{{counts.pop()}}})([0-9]+\.)")
    parted = lines
    for pattern in 2 * patterns:  # twice, since one match may overlap the next
        parted = pc.replace_substring_regex(parted, pattern, r"\1 \2")
    return parted if _is_even(parted) else lines


def _is_even(lines: pa.Array) -> bool:
    """From the header on, if there is one."""
    first = np.argmax(matches(lines, r"^\s*[-+]?[0-9]*\.?[0-9]"))
    return not np.ptp(pc.count_substring_regex(lines[max(first - 1, 0) :], r"\S+").to_numpy())


def row_names_separator(lines: list[str]) -> str | None:
    """Of R's write.table, which quotes its row names and has no heading above them."""
    if len(lines) < 2 or not all(line.startswith('"') for line in lines):
        return None
    bare = [re.sub(r'"[^"]*"', "text", line) for line in lines]
    fits = (s for s in "\t;, " if {line.count(s) for line in bare[1:]} == {bare[0].count(s) + 1})
    return next(fits, None)


def with_row_names(records: pa.Array) -> pa.Array:
    header = pa.array([["", *records[0].as_py()]], RECORDS)
    return pa.concat_arrays([header, records[1:].cast(RECORDS)])
