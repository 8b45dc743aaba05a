"""Finding the title, the header, the units and the data among rows of cells."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kohlab import limits
from kohlab.errors import InputError
from kohlab.phrases import counted, listed
from kohlab.tables.numbers import MISSING, looks_numeric, matches
from kohlab.tables.table import Table

__all__ = ["RECORDS", "Grid", "are_quantities", "build_table"]

RECORDS = pa.list_(pa.large_string())
_TOP = 200  # rows in which the header is looked for
_UNIT = re.compile(
    r"\[.*\]|\(.*\)|[-–—%°1]?|a\.u\.|arb\.?(?: units?)?|units?|none"
    r"|(?:[fpnuµμmckMGT]?(?:eV|m|s|g|b|Hz|Pa|J|W|V|A|K|N|T|rad|mol|bar|barn)"
    r"|°C|amu|u|ppm|[kM]?pc|days?|years?|deg(?:rees?)?|"
    r"sec|min|h|yr|sr|c|1|counts?|(?:second|metre|meter)s?)(?:\^?-?[0-9]|[²³])?"
)
_KEYWORD = re.compile(r"(?i)labels?|parameters?|columns?|fields?|names?|variables?|.*[:=]")


@dataclass(frozen=True)
class Grid:
    """The rows of a text file or a sheet that are neither blank nor comments, and the comments."""

    name: str
    records: pa.Array
    numbers: NDArray[np.int64]
    separator: str | None
    comment_numbers: NDArray[np.int64]
    comments: pa.Array
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Line:
    number: int
    cells: list[str]
    commented: bool = False


def build_table(grid: Grid) -> Table:
    lengths = pc.list_value_length(grid.records).to_numpy()
    if not len(lengths):
        raise InputError(f"{grid.name} has no rows of data. Check that it is the right table.")
    cells = pc.utf8_trim_whitespace(grid.records.flatten())
    offsets = np.cumsum(lengths) - lengths
    count = min(_TOP, max(10, 100_000 // lengths.max()))

    def sample(rows: range) -> list[_Line]:
        return [
            _Line(grid.numbers[i], cells[offsets[i] : offsets[i] + lengths[i]].to_pylist())
            for i in rows
        ]

    top = sample(range(min(count, len(lengths))))
    bottom = sample(range(max(len(lengths) // 2, len(lengths) - count), len(lengths)))
    start = _first_data_row(top, bottom)
    width = Counter(len(line.cells) for line in bottom).most_common(1)[0][0]
    header, units = _heading(grid, top[:start], bottom, width)

    lengths, offsets, numbers = lengths[start:], offsets[start:], grid.numbers[start:]
    width = len(header.cells) if header else width
    limits.check_shape(grid.name, len(lengths), width)
    filled = pc.binary_length(cells).to_numpy() > 0
    total = np.concatenate([[0], np.cumsum(filled, dtype=np.int32)])
    inside = np.minimum(lengths, width)
    kept = total[offsets + lengths] > total[offsets]
    too_long = total[offsets + lengths] > total[offsets + inside]
    extent = _extent(header.cells) if header else width
    notes = grid.notes + _check_lengths(grid, numbers, too_long, kept & (lengths < extent), extent)
    lengths, offsets, numbers = lengths[kept], offsets[kept], numbers[kept]

    names, columns, unit_cells = [], [], []
    for position in range(width):
        name = header.cells[position] if header else ""
        column = cells.take(pa.array(offsets + position, mask=lengths <= position)).fill_null("")
        if name or pc.max(pc.binary_length(column)).as_py():
            names.append(name)
            columns.append(column)
            unit_cells.append(_bare_unit(units.cells[position : position + 1]) if units else "")
    titles = [line for line in top[:start] if line not in (header, units) and any(line.cells)]
    # A title that holds numbers, or is not above a header, might have been a row.
    end = header.number if header else 0
    if doubtful := [t.number for t in titles if t.number > end or any(map(looks_numeric, t.cells))]:
        notes.append(f"{grid.name}, row {listed(doubtful)}: read as a title, not as data.")
    if units and not units.commented:
        notes.append(f"{grid.name}, row {units.number}: read as units. They are not converted.")
    notes += _commented_rows(grid, header, numbers)
    return Table(
        grid.name, names, columns, numbers, units=unit_cells, notes=notes, separator=grid.separator
    )


def are_quantities(cells: list[str]) -> bool:
    """Whether cells are numbers with units, such as "5 MeV", rather than names such as "14N"."""
    parts = [
        re.fullmatch(r"([^a-zA-Zµμ°% ]+(?:[eE][-+]?\d+)?)( ?)(.*)", cell[:99])
        for cell in cells
        if cell
    ]
    found = [part for part in parts if part and looks_numeric(part[1])]
    if len(found) < len(parts):
        return False
    # Without a space, a capital alone is an element.
    return all(_is_unit(part[3]) and (part[2] or not part[3].isupper()) for part in found) or (
        len({part[3] for part in found}) == 1 and all(part[2] for part in found)
    )


def _extent(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _first_data_row(top: list[_Line], bottom: list[_Line]) -> int:
    """The first row with a number where the table has numbers, other than a title's."""
    votes: Counter[int] = Counter()
    for line in bottom:
        for position, cell in enumerate(line.cells):
            if not MISSING.fullmatch(cell):
                votes[position] += 1 if looks_numeric(cell) else -1
    numeric = [position for position, vote in votes.items() if vote >= 0]
    usual = Counter(_filled(line.cells) for line in bottom).most_common(1)[0][0]

    def is_data(cells: list[str], below_header: bool) -> bool:
        values = [cells[position] for position in numeric if position < len(cells)]
        if any(map(looks_numeric, values)):
            return True
        return (below_header or any(values)) and all(map(MISSING.fullmatch, values))

    def is_full(cells: list[str]) -> bool:
        return _filled(cells) >= usual

    if not numeric:
        return next((i + 1 for i, line in enumerate(top) if is_full(line.cells)), 1)
    full = next((i for i, line in enumerate(top) if is_full(line.cells)), len(top))
    data = [any(line.cells) and is_data(line.cells, i > full) for i, line in enumerate(top)]
    first = next((i for i, found in enumerate(data) if found), len(top))
    # Numbers may also stand above the header, as in "Run 12" or "Temperature, 300".
    for i, line in enumerate(top[:-1]):
        words = sum(bool(cell) and not looks_numeric(cell) for cell in line.cells)
        if data[i] and is_full(line.cells) and words <= max(0, len(votes) - len(numeric)):
            break
        if not data[i] and is_full(line.cells) and (data[i + 1] or i >= first):
            return next((j for j in range(i + 1, len(top)) if data[j]), first)
    return first


def _heading(
    grid: Grid, above: list[_Line], bottom: list[_Line], width: int
) -> tuple[_Line | None, _Line | None]:
    """The header and the row of units, among the lines and comments above the data."""
    extent = Counter(_extent(line.cells) for line in bottom).most_common(1)[0][0]
    if grid.separator == " ":
        above = [_Line(line.number, _join_units(line.cells, width)) for line in above]
    above = [line for line in above if any(line.cells)]
    first_row = grid.numbers[len(above)] if len(above) < len(grid.numbers) else np.inf
    before = int(np.searchsorted(grid.comment_numbers, first_row))
    comments = [
        _Line(grid.comment_numbers[i], cells, commented=True)
        for i in range(max(0, before - _TOP), before)
        if (cells := _comment_names(grid.comments[i].as_py(), grid.separator, width, extent))
    ]
    titles_only = all(_filled(line.cells) < min(2, extent) for line in above)
    lines = comments if titles_only else above
    if lines is above and len(above) == 1 and comments and _are_units(above[0], comments[-1], True):
        return comments[-1], above[0]
    if len(lines) > 1 and _extent(lines[-2].cells) >= extent:
        # A title seldom fills three separated cells, so below such a row any words are units.
        separated = lines is above and grid.separator != " " and _filled(lines[-2].cells) >= 3
        adjacent = lines[-1].number == lines[-2].number + 1
        if (separated and adjacent) or _are_units(lines[-1], lines[-2]):
            return lines[-2], lines[-1]
    if lines is comments:
        # Of several comments that fit, prose is less likely to be the header.
        return max(reversed(comments), key=_likeness_to_names, default=None), None
    header = max(reversed(lines), key=lambda line: min(_filled(line.cells), extent))
    if skipped := [line.number for line in lines if line.number > header.number]:
        raise InputError(
            f"{grid.name}, row {listed(skipped)}: neither names, units nor numbers. "
            "Correct it, or start the row with #."
        )
    return header, None


def _likeness_to_names(line: _Line) -> bool:
    prose = {"the", "of", "by", "from", "with", "and", "for", "in", "on", "is", "are", "data"}
    return not any(cell.lower() in prose or cell.endswith((":", ".")) for cell in line.cells)


def _are_units(line: _Line, header: _Line, surely: bool = False) -> bool:
    units = [_is_unit(cell) for cell in line.cells if cell]
    if line.number != header.number + 1:
        return False
    if surely:
        return all(units) and any(len(cell) > 1 for cell in line.cells)
    plain = any(len(cell) > 1 and _is_unit(cell) for cell in line.cells)
    return all(units) or (plain and 2 * sum(units) >= len(units))


def _is_unit(cell: str) -> bool:
    factors = re.split(r"[/*· ]", cell)
    return len(cell) < 40 and bool(_UNIT.fullmatch(cell) or all(map(_UNIT.fullmatch, factors)))


def _bare_unit(cells: list[str]) -> str:
    unit = "".join(cells)
    unit = unit[1:-1].strip() if unit[:1] + unit[-1:] in ("[]", "()") else unit
    return "" if MISSING.fullmatch(unit) else unit


def _join_units(words: list[str], width: int) -> list[str]:
    """Between spaces, "E [MeV]" is one name."""
    joined: list[str] = []
    for word in words:
        if joined and word.startswith(("[", "(")) and len(words) > width:
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined


def _comment_names(comment: str, separator: str | None, width: int, extent: int) -> list[str]:
    """The words of a comment, if they could be the names or the units of the columns."""
    text = comment.strip(" ").lstrip('"#').strip(" ")
    for gap in dict.fromkeys([separator or "\t", ",", "\t", " "]):
        words = _join_units(text.split(), width) if gap == " " else text.split(gap)
        words = [word.strip().strip('"') for word in words]
        if gap == " " and len(words) == width + 1 and _KEYWORD.fullmatch(words[0]):
            words = words[1:]
        fits = len(words) >= extent and extent <= _extent(words) <= width
        named = not any(looks_numeric(word) for word in words)
        if fits and named and any(letter.isalpha() for letter in text):
            return [re.sub(r"(?i)^(?:columns|fields): *", "", word) for word in words]
    return []


def _check_lengths(
    grid: Grid,
    numbers: NDArray[np.int64],
    too_long: NDArray[np.bool_],
    too_short: NDArray[np.bool_],
    width: int,
) -> list[str]:
    def place(rows: NDArray[np.bool_]) -> str:
        return f"{grid.name}, row {listed(numbers[rows][:6], total=int(rows.sum()))}"

    columns, complaints = counted(width, "column"), []
    if too_long.any():
        complaints.append(
            f"{place(too_long)}: more cells than the table's {columns}. Name every column, and "
            "put quotes around text or numbers that hold the separator."
        )
    if too_short.any() and grid.separator == " ":
        complaints.append(
            f"{place(too_short)}: fewer cells than the table's {columns}. Write NA for a missing "
            "value, and start a remark with #."
        )
    if complaints:
        raise InputError(*complaints)
    if too_short.any() and grid.separator:
        return [f"{place(too_short)}: fewer cells than {columns}. The last are taken as blank."]
    return []


def _commented_rows(grid: Grid, header: _Line | None, numbers: NDArray[np.int64]) -> list[str]:
    """A note on comments among the rows that hold numbers, since a label may start with # too."""
    if not len(numbers) or not len(grid.comments):
        return []
    gap = r"\s+" if grid.separator == " " else f"[{grid.separator or chr(9)}]"
    like_a_row = matches(grid.comments, rf"{gap} *[-+]?\.?[0-9]")
    like_a_row &= grid.comment_numbers > (header.number if header else numbers[0])
    rows = grid.comment_numbers[like_a_row]
    shown = listed(rows[:6], total=len(rows))
    return [f"{grid.name}, row {shown}: left out as a comment (#)."] if len(rows) else []
