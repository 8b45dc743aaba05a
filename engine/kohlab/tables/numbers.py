"""Numbers as physicists write them, parsed a column at a time."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kohlab.arrays import Array

__all__ = [
    "MISSING",
    "NUMBER",
    "Mark",
    "Numbers",
    "decimal_mark",
    "looks_numeric",
    "matches",
    "parse_numbers",
    "why_not_a_number",
]

Mark = Literal[".", ",", "unknown"]
Mask = NDArray[np.bool_]

_DIGITS = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
NUMBER = re.compile(rf"[-+]?{_DIGITS}{_EXPONENT}")
MISSING = re.compile(
    r"(?:|\*+|-{1,3}|[–—−?.…]|NA|[nN]/[aA]|n\.a\.|#N/A|<NA>|(?i:[-+]?nan|null|none))"
)
_ROUGHLY_A_NUMBER = re.compile(
    r"[<>≤≥~≈=]{0,2} ?[-+−–(]?[.,]?[0-9](?:[-+−–0-9.,()±×*^/%'\s⁰¹²³⁴-⁹⁻]|[eEdDx][-+−]?[0-9])*"
)
_BRACKETED = (
    r"^(?P<value>[-+]?[0-9]*\.?(?P<decimals>[0-9]*)) ?\((?P<error>[0-9]*\.?[0-9]+)\)"
    rf"(?P<exponent>{_EXPONENT})$"
)
_PLUS_MINUS = rf"^(?P<value>{NUMBER.pattern}) ?± ?(?P<error>{_DIGITS}{_EXPONENT})$"
_SHARED_EXPONENT = rf"^\(([-+]?{_DIGITS}) ?± ?({_DIGITS})\) ?({_EXPONENT})$"
_SIZE = _DIGITS + _EXPONENT
_ERROR = rf"± ?{_SIZE}|\({_DIGITS}\)|\(\+{_DIGITS}[ ,/]*-{_DIGITS}\)|\+{_SIZE}[ /]?-{_SIZE}"
_SEVERAL_ERRORS = rf"^({NUMBER.pattern})((?: ?(?:{_ERROR})){{1,9}})({_EXPONENT})$"
_SUPERSCRIPTS = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-", strict=True))
_RESPELLINGS = (
    (r"\+/?-", "±"),
    (r"([0-9.)])[dD]([-+]?[0-9])", r"\1e\2"),
    (r" ?[×x*·] ?10(?:\^|\*\*)", "e"),
    # Fortran drops the letter from an exponent of three digits.
    (r"^([-+]?[0-9]?\.[0-9]+)([-+][1-3][0-9][0-9])$", r"\1e\2"),
    (_SHARED_EXPONENT, r"\1\3±\2\3"),
)


@dataclass(frozen=True)
class Numbers:
    values: Array  # NaN where missing or bad
    bad: Mask  # cells that are neither a number nor a mark for a missing one
    errors: Array | None = None  # from 1.84(8) or 1.84 ± 0.08; NaN where a cell has none
    leans: Array | None = None  # half of the upper error less the lower, of whose mean `errors` is


def looks_numeric(cell: str) -> bool:
    """Whether a cell was meant as a number, even one that cannot be used, such as >150."""
    return len(cell) < 100 and _ROUGHLY_A_NUMBER.fullmatch(cell) is not None


def matches(cells: pa.Array, pattern: str) -> Mask:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def _thousands(mark: str) -> str:
    """A cell such as 1,234, in which `mark` may be a decimal mark or group thousands."""
    return rf"^[-+−]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$"


def _shows_decimal(cells: pa.Array, mark: str) -> bool:
    marked = cells.filter(pc.match_substring(cells, mark))
    other = "," if mark == "." else "."
    number = matches(
        marked, rf"^[<>≤≥]? ?[-+−]?[0-9{other}]*[{mark}][0-9]+(?:$|[eEdD][-+−0-9]| ?[(±])"
    )
    return bool((number & ~matches(marked, _thousands(mark))).any())


def decimal_mark(columns: list[pa.Array], separator: str | None) -> Mark:
    """The decimal mark of a table, as far as its cells or its separator show it."""
    text = [column for column in columns if pa.types.is_large_string(column.type)]
    if any(_shows_decimal(column, ",") for column in text):
        return ","
    if separator != ";":
        return "unknown"
    dots = any(matches(column, r"^[-+−]?[0-9]*\.[0-9]+$").any() for column in text)
    commas = any(matches(column, _thousands(",")).any() for column in text)
    return "," if commas and not dots else "."


def parse_numbers(cells: pa.Array, mark: Mark) -> Numbers:
    """Parse a column of trimmed text, or take a column that is already numeric."""
    doubtful = np.zeros(len(cells), dtype=bool)
    if mark == "," and pa.types.is_large_string(cells.type):
        if not _shows_decimal(cells, "."):
            doubtful = matches(cells, _thousands("."))
        # Plain numbers then take the quick way, which is many times faster than respelling.
        plain = matches(cells, rf"^[-+]?[0-9]*,[0-9]+{_EXPONENT}$")
        cells = pc.if_else(plain, pc.replace_substring(cells, ",", "."), cells)
    try:
        values, errors, leans, bad = _floats(cells), None, None, doubtful
    except pa.ArrowInvalid:
        values, errors, leans, bad = _parse_mixed(cells, mark)
    bad = bad | doubtful | np.isinf(values)
    values = np.where(bad, np.nan, values)
    values.flags.writeable = False  # tables are cached and shared
    return Numbers(values, bad, errors, leans)


def why_not_a_number(cell: str) -> str:
    """What is wrong with a bad cell, and the remedy."""
    if re.match(r"(?:[<>]=?|[≤≥])\s*[-+−]?[.,]?\d", cell):
        return "is a limit, which only a measured output may be. Give a value, or remove the row"
    if re.match(_thousands(".,"), cell):
        return "may hold a decimal mark or a thousands separator. Use decimal points throughout"
    if cell.endswith("%"):
        return "is a percentage. Write it as a plain number in the column's units"
    if "inf" in cell.lower() or NUMBER.fullmatch(cell):
        return "is not finite. Correct it, or remove the row"
    return "is not a number. Write a plain number, or remove the row"


def _floats(cells: pa.Array) -> Array:
    return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)


def _parse_mixed(cells: pa.Array, mark: Mark) -> tuple[Array, Array | None, Array | None, Mask]:
    values, errors, leans = np.full((3, len(cells)), np.nan)
    plain = matches(cells, f"^{NUMBER.pattern}$")
    values[plain] = _floats(cells.filter(plain))
    bad = ~plain
    bad[bad] = ~matches(cells.filter(bad), f"^{MISSING.pattern}$")
    odd = bad.copy()
    odd[bad] = matches(cells.filter(bad), r"^[-+−–(]?[.,]?[0-9]")
    if odd.any():
        # Each spelling is parsed once: a column of names has few.
        spellings = cells.filter(odd).dictionary_encode()
        which = spellings.indices.to_numpy()
        respelt = _respell(spellings.dictionary, mark)
        parsed = np.array([*_parse_respelt(respelt), np.zeros(len(respelt))])
        rest = np.isnan(parsed[0]) & matches(respelt, _SEVERAL_ERRORS)
        for place, cell in zip(np.flatnonzero(rest), respelt.filter(rest).to_pylist(), strict=True):
            parsed[:, place] = _with_several_errors(cell)
        values[odd], errors[odd], leans[odd] = parsed[:, which]
    bad &= np.isnan(values)
    if np.isnan(errors).all():
        return values, None, None, bad
    return values, errors, np.nan_to_num(leans), bad


def _with_several_errors(cell: str) -> tuple[float, float, float]:
    """Of 1.84 ± 0.05 ± 0.10, 1.84(5)(10) or 1.84(+12-8): the value, its mean error and its lean."""
    parts = re.fullmatch(_SEVERAL_ERRORS, cell)
    assert parts
    value, terms, exponent = parts.groups()
    # In brackets, an error without a point counts last digits.
    digit = 10.0 ** -len(value.lower().partition("e")[0].partition(".")[2])
    sides = []
    for term in re.findall(_ERROR, terms):
        sizes = re.findall(_DIGITS + _EXPONENT, term)
        counts = term.startswith("(") and "." not in term
        sides.append([float(size) * (digit if counts else 1) for size in (sizes[0], sizes[-1])])
    high, low = (
        np.hypot.reduce(sides) if "(" not in terms or "e" not in value.lower() else (np.nan,) * 2
    )
    unit = float(f"1{exponent}") if np.isfinite(high + low) else np.nan
    return float(value) * unit, (high + low) / 2 * unit, (high - low) / 2 * unit


def _respell(cells: pa.Array, mark: Mark) -> pa.Array:
    """Rewrite other ways to write a number in the way that Arrow parses."""
    cells = pc.replace_substring_regex(cells, r"[\p{Zs}]+", " ")
    if matches(cells, "10[⁰¹²³⁴-⁹⁻]").any():
        cells = pc.replace_substring_regex(cells, "10([⁰¹²³⁴-⁹⁻])", r"10^\1")
        for raised, level in _SUPERSCRIPTS.items():
            cells = pc.replace_substring(cells, raised, level)
    cells = pc.replace_substring_regex(cells, "[−–]", "-")
    start = "^[-+]?[1-9][0-9]{0,2}"
    for group, pattern in (
        ("[ '’]", rf"{start}(?:[ '’][0-9]{{3}})+(?:[.,][0-9]+)?$"),
        (",", rf"{start}(?:,[0-9]{{3}})+(?:\.[0-9]+|,[0-9]{{3}})$"),
        (r"\.", rf"{start}(?:\.[0-9]{{3}})+(?:,[0-9]+|\.[0-9]{{3}})$"),
    ):
        if (grouped := matches(cells, pattern)).any():
            cells = pc.if_else(grouped, pc.replace_substring_regex(cells, group, ""), cells)
    if mark == ",":
        cells = pc.replace_substring(cells, ",", ".")
    for pattern, replacement in _RESPELLINGS:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _parse_respelt(cells: pa.Array) -> tuple[Array, Array]:
    values, errors = np.full(len(cells), np.nan), np.full(len(cells), np.nan)
    plain = matches(cells, f"^{NUMBER.pattern}$")
    values[plain] = _floats(cells.filter(plain))
    if plain.all():
        return values, errors

    paired = matches(cells, _PLUS_MINUS)
    parts = pc.extract_regex(cells.filter(paired), _PLUS_MINUS)
    values[paired], errors[paired] = _floats(parts.field("value")), _floats(parts.field("error"))

    bracketed = matches(cells, _BRACKETED) & matches(cells, rf"^[-+]?{_DIGITS} ?\(")
    parts = pc.extract_regex(cells.filter(bracketed), _BRACKETED)
    nothing = pa.scalar("", cells.type)
    value, error = (
        _floats(pc.binary_join_element_wise(parts.field(name), parts.field("exponent"), nothing))
        for name in ("value", "error")
    )
    # In 1.84(8) the error counts last digits; in 12.3(1.5) it is written out.
    decimals = pc.utf8_length(parts.field("decimals")).to_numpy().clip(max=300)
    written_out = matches(parts.field("error"), r"\.")
    values[bracketed] = value
    errors[bracketed] = error / np.where(written_out, 1.0, 10.0**decimals)
    values[np.isinf(errors)] = np.nan
    return values, errors
