"""HEPData's tables, in its CSV and YAML forms, as plain columns.

Each dependent variable is a block of rows, and its qualifiers are columns.
"""

import csv
import itertools
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import yaml

from kohlab import limits
from kohlab.errors import InputError
from kohlab.tables.numbers import MISSING, NUMBER, looks_numeric
from kohlab.tables.table import BLOCK, Roles, Table

__all__ = ["from_hepdata"]

_CSV = re.compile(r"#: (?:table_doi|name): ")
_YAML = re.compile(r'(?m)^[\s{]*"?(?:in)?dependent_variables"?\s*:')
_METADATA = re.compile(r"#: (?:\w+|keyword [^:]*):(?: |$)")
_QUALIFIER = re.compile(r'"?#: ((?:\([^()]*\)|[^,"])++)"?,(.*)')
_DEEPEST = 20  # levels of YAML, of which a table has 7. The library's stack ends somewhere beyond.


@dataclass
class _Block:
    rows: list[int]
    inputs: list[tuple[str, list[str], list[str], list[str]]]  # name, centres, lows and highs
    output: str
    values: list[str]
    errors: dict[str, tuple[list[str], list[str]]] = field(default_factory=dict)  # plus and minus
    qualifiers: dict[str, str] = field(default_factory=dict)


def from_hepdata(text: str, name: str) -> Table | None:
    """None if the text is of neither form."""
    is_csv = _CSV.match(text)
    if not (is_csv or _YAML.search(text, 0, 10_000)):
        return None
    limits.check_limit(name, len(text), limits.MAX_HEPDATA_BYTES, "bytes")
    try:
        blocks = _csv_blocks(text, name) if is_csv else _yaml_blocks(text, name)
    except yaml.MarkedYAMLError as error:
        line = f", row {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{name}{line} is not valid YAML: {error.problem}.") from None
    except yaml.YAMLError, csv.Error, KeyError, TypeError, AttributeError:
        raise InputError(f"{name} is not laid out like one table of HEPData.") from None
    if not blocks:
        raise InputError(f"{name} has no rows of data. Check that it is the right table.")
    return _joined(blocks, name)


def _csv_blocks(text: str, name: str) -> list[_Block]:
    """A spreadsheet may have saved it again, with its own separator."""
    separator = max(",;\t", key=lambda own: text.count(f" +{own}") or text.count(own) / len(text))
    quote = "'" if re.search(r"(?m)^'[^\n]*'$", text) else '"'
    blocks: list[tuple[dict[str, str], list[tuple[int, list[str]]]]] = []
    qualifiers, in_description, after_gap = dict[str, str](), False, True
    for number, line in enumerate(text.split("\n"), 1):
        cells = [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=separator, quotechar=quote), [])
        ]
        if not any(cells):
            in_description, after_gap = False, True
        elif line.lstrip('"').startswith("#"):
            # In a file from the site, a description runs on to the next blank line.
            in_description |= line.startswith("#: description") and text.startswith("#: table_doi")
            found = _QUALIFIER.fullmatch(line.replace(separator, ","))
            if found and not _METADATA.match(line.lstrip('"')):
                qualifiers[found[1].strip()] = found[2].strip(', "')
                in_description = False
            after_gap = True
        elif after_gap and not any(map(looks_numeric, cells)) and not in_description:
            blocks.append((qualifiers, [(number, cells)]))
            qualifiers, after_gap = {}, False
        elif in_description and any(cell.endswith(" +") for cell in cells):  # the blank was lost
            blocks.append((qualifiers, [(number, cells)]))
            qualifiers, in_description, after_gap = {}, False, False
        elif blocks:
            blocks[-1][1].append((number, cells))
            after_gap = False
    return [_csv_block(*block, name) for block in blocks if len(block[1]) > 1]


def _csv_block(qualifiers: dict[str, str], lines: list[tuple[int, list[str]]], name: str) -> _Block:
    (_, header), *rows = lines
    while not header[-1]:
        header.pop()
    for number, row in rows:
        if any(row[len(header) :]) or len(row) < len(header):
            raise InputError(f"{name}, row {number}: not the {len(header)} cells of its block.")
    cells = [[row[place] for _, row in rows] for place in range(len(header))]
    pairs = [
        place
        for place in range(1, len(header) - 1)
        if header[place].endswith(" +") and header[place + 1].endswith(" -")
    ]
    output, labels = min(pairs, default=len(header)) - 1, list[str]()
    errors = {_unused(header[p][:-2], labels): (cells[p], cells[p + 1]) for p in pairs}
    inputs, numbers = _csv_inputs(header[:output], cells), [number for number, _ in rows]
    return _Block(numbers, inputs, header[output], cells[output], errors, qualifiers)


def _csv_inputs(header: list[str], cells: list[list[str]]) -> list[Any]:
    inputs: list[list[Any]] = []
    for word, column in zip(header, cells, strict=False):
        stem, _, ending = word.rpartition(" ")
        place = {"LOW": 2, "HIGH": 3}.get(ending, 1)
        if place == 1 or not inputs or inputs[-1][0] != stem or inputs[-1][place]:
            inputs.append([word if place == 1 else stem, [""] * len(column), [], []])
        inputs[-1][place] = column
    return inputs


def _yaml_blocks(text: str, name: str) -> list[_Block]:
    depth = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        limits.check_limit(name, depth, _DEEPEST, "levels")
    content = yaml.load(text, yaml.CBaseLoader)  # which makes nothing but text, lists and dicts
    independent, dependent = content["independent_variables"], content["dependent_variables"]
    # One list may stand in many places, so a small file can mean a vast table.
    cells = (
        len(dependent)
        * (1 + len(independent))
        * max((len(v["values"]) for v in dependent), default=0)
    )
    limits.check_limit(name, cells, limits.MAX_WORKBOOK_CELLS, "cells")

    def title(header: Any) -> str:
        return header["name"].strip() + (
            f" [{header['units'].strip()}]" if header.get("units") else ""
        )

    def column(variable: Any, key: str) -> list[str]:
        return [point.get(key, "").strip() for point in variable["values"]]

    blocks = []
    for variable in dependent:
        values = column(variable, "value")
        if any(len(other["values"]) != len(values) for other in independent):
            raise InputError(
                f"{name}: {title(variable['header'])} and its inputs differ in length."
            )
        inputs = [
            (title(v["header"]), column(v, "value"), column(v, "low"), column(v, "high"))
            for v in independent
        ]
        block = _Block(list(range(1, len(values) + 1)), inputs, title(variable["header"]), values)
        block.qualifiers = {
            title(own): own["value"].strip() for own in variable.get("qualifiers") or ()
        }
        for row, point in enumerate(variable["values"]):
            labels: list[str] = []
            for error in point.get("errors") or ():
                cells += 1
                limits.check_limit(name, cells, limits.MAX_WORKBOOK_CELLS, "cells")
                label = _unused(error.get("label", "").strip() or "error", labels)
                if label not in block.errors:
                    cells += 2 * len(values)
                    block.errors[label] = [""] * len(values), [""] * len(values)
                size, (plus, minus) = error.get("symerror", "").strip(), block.errors[label]
                sides = error.get("asymerror") or {"plus": size, "minus": size and f"-{size}"}
                plus[row] = sides["plus"].strip()
                minus[row] = sides["minus"].strip().removeprefix("--").replace("-+", "-")
        blocks.append(block)
    return blocks


def _unused(word: str, taken: list[str]) -> str:
    """Which is then taken too."""
    numbered = (f"{word} {number}" for number in itertools.count(2))
    taken.append(next(own for own in itertools.chain([word], numbered) if own not in taken))
    return taken[-1]


def _joined(blocks: list[_Block], name: str) -> Table:
    parts, roles, start = [], Roles(), 0
    for number, block in enumerate(blocks, 1):
        columns: dict[str, list[str]] = {}
        names: list[str] = []
        for word, centres, lows, highs in block.inputs:
            word, binned = _unused(word, names), any(lows) and any(highs)
            middles = map(_middle, centres, lows, highs, strict=True)
            columns[word] = list(middles) if binned else centres
            columns |= {f"{word} LOW": lows, f"{word} HIGH": highs} if binned else {}
        roles.inputs = roles.inputs or list(names)
        columns[output := _unused(block.output, names)] = block.values
        terms: list[Any] = []
        for label, (plus, minus) in block.errors.items():
            if not block.values:
                break
            ups, downs, signed, falls = zip(
                *map(_sides, plus, minus, block.values, strict=True), strict=True
            )
            columns |= {f"{label} +": list(ups), f"{label} -": list(downs)}
            if None not in signed and label not in columns:
                columns[label] = list(signed)
            signs = roles.signs.setdefault(f"{label} +", np.ones(sum(len(b.rows) for b in blocks)))
            signs[start + np.flatnonzero(falls)] = -1
            terms.append({"low": f"{label} -", "high": f"{label} +"})
        roles.errors.setdefault(output, terms)
        start += len(block.rows)
        about = {k: v for k, v in block.qualifiers.items() if k not in columns}
        about |= {BLOCK: str(number)} if len(blocks) > 1 and BLOCK not in columns else {}
        roles.qualifiers += [key for key in about if key not in roles.qualifiers]
        parts.append(columns | {key: [value] * len(block.values) for key, value in about.items()})
    header, rows = list({word: 0 for part in parts for word in part}), [b.rows for b in blocks]
    limits.check_shape(name, sum(map(len, rows)), len(header))
    cells = [
        [
            cell
            for part, own in zip(parts, rows, strict=True)
            for cell in part.get(word, [""] * len(own))
        ]
        for word in header
    ]
    arrays = [pa.array(column, pa.large_string()) for column in cells]
    return Table(name, header, arrays, np.concatenate(rows).astype(np.int64), roles=roles)


def _middle(centre: str, low: str, high: str) -> str:
    if MISSING.fullmatch(centre) and NUMBER.fullmatch(low) and NUMBER.fullmatch(high):
        return f"{(float(low) + float(high)) / 2:.15g}"
    return centre


def _sides(plus: str, minus: str, value: str) -> tuple[str, str, str | None, bool]:
    """How far the value may rise and fall, its shift if equally, and if it opposes the source.

    `plus` and `minus` say which way the source was varied, so both may have one sign.
    """
    if MISSING.fullmatch(plus) and MISSING.fullmatch(minus):
        return "", "", "", False
    shifts = []
    for text in (plus, minus):
        number = "0" if MISSING.fullmatch(text) else text.removesuffix("%").strip()
        if not NUMBER.fullmatch(number):
            return plus, minus, None, False  # which is complained of where it is used
        if text.endswith("%") and not NUMBER.fullmatch(value):
            return "", "", "", False
        shifts.append(float(number) * (abs(float(value)) / 100 if text.endswith("%") else 1))
    signed = f"{shifts[0]:.15g}" if shifts[0] == -shifts[1] else None
    return f"{max(0, *shifts):.15g}", f"{min(0, *shifts):.15g}", signed, shifts[0] < shifts[1]
