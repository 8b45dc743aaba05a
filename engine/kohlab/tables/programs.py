"""What Fortran and R do to a text table."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kohlab.tables.layout import RECORDS
from kohlab.tables.numbers import matches

__all__ = ["OVERFLOW", "apart", "with_row_names"]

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


def with_row_names(lines: pa.Array, records: pa.Array) -> pa.Array:
    """R's write.table has no heading above its row names, which are quoted or count the rows."""
    widths = pc.list_value_length(records).to_numpy()
    if len(widths) < 2 or (widths[1:] != widths[0] + 1).any():
        return records
    first = pc.list_element(records[1:], 0)
    counting = pa.array(np.arange(1, len(widths))).cast(first.type)
    if not (matches(lines, '^"').all() or first.equals(counting)):
        return records
    header = pa.array([["", *records[0].as_py()]], RECORDS)
    return pa.concat_arrays([header, records[1:].cast(RECORDS)])
