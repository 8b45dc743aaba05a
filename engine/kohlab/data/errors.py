"""The errors that a table reports, from its columns and from cells such as 1.84(8)."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.rows import Key, Rows
from kohlab.phrases import counted, quoted
from kohlab.problem.schema import AsymmetricError, CorrelatedError, Observable, Variance
from kohlab.tables.numbers import MISSING
from kohlab.tables.programs import OVERFLOW

__all__ = ["Errors", "error_columns", "read_errors", "spread"]


@dataclass
class Errors:
    """Each for all the rows."""

    normal: Array
    low: Array  # of the asymmetric ones together, and 0 where there are none
    high: Array
    correlated: list[tuple[CorrelatedError, Array]] = field(default_factory=list)

    def symmetrise(self, rows: np.ndarray) -> None:
        self.normal = np.hypot(self.normal, rows * (self.low + self.high) / 2)
        self.low, self.high = self.low * ~rows, self.high * ~rows


def error_columns(observable: Observable) -> list[str]:
    terms = (t.column if isinstance(t, CorrelatedError) else t for t in observable.error_terms)
    return [name for term in terms for name in _columns(term)]


def _columns(term: str | AsymmetricError | Variance) -> list[str]:
    return [term] if isinstance(term, str) else list(term.model_dump().values())


def read_errors(rows: Rows, observable: Observable, output: Array, is_test: bool) -> Errors:
    """Independent ones add in quadrature. Test points take them all as such, and as normal."""
    key, written = (*rows.key[:-1], "error"), np.nan_to_num(rows.written_errors(observable.output))
    errors = Errors(*np.zeros((3, len(rows))))
    for term in observable.error_terms:
        source = term.column if isinstance(term, CorrelatedError) else term
        column = _columns(source)[0]
        if column == observable.output:
            if not written.any() and not is_test:
                message = f"{quoted(column)} is the output, and holds no errors such as 1.84(8)."
                rows.findings.complain(f"{rows.name}: {message} Name another column.", key)
            continue
        if not rows.has(column) and (is_test or written.any()):
            rows.findings.notes.append(f"{rows.name} has no error column {quoted(column)}.")
            continue
        if not is_test and not written.any():
            _refuse_unknown(rows, _columns(source), output, key)
        if isinstance(source, Variance):
            low = high = np.sqrt(np.abs(np.nan_to_num(spread(rows, column, key))))
        elif isinstance(source, AsymmetricError):
            low, high = _sides(rows, source, output, key)
        elif isinstance(term, CorrelatedError):  # whose sign says which points move together
            low = high = np.nan_to_num(rows.numbers(source, key))
        else:
            low = high = np.nan_to_num(spread(rows, source, key))
        split = term is source and observable.asymmetric_errors == "split" and not is_test
        if (
            not split
            and (unequal := int((low != high).sum()))
            and isinstance(source, AsymmetricError)
        ):
            rows.findings.notes.append(
                f"{rows.name}: {quoted(source.low)} and {quoted(source.high)} differ in "
                f"{counted(unequal, 'row')}. Their mean is used as one sd."
            )
        if isinstance(term, CorrelatedError) and not is_test:
            errors.correlated.append((term, rows.signs(_columns(source)[-1]) * (low + high) / 2))
            continue
        skewed = (low != high) & split
        errors.normal = np.hypot(errors.normal, ~skewed * (low + high) / 2)
        errors.low, errors.high = np.hypot([errors.low, errors.high], [skewed * low, skewed * high])
    total = np.hypot(errors.normal, (errors.low + errors.high) / 2)
    both = (written > 0) & (total > 0)
    rows.complain(
        both & np.allclose(written[both], total[both], rtol=1e-6, atol=0),
        observable.output,
        "the error is written here and in its own column, and would count twice. Remove `error`.",
        key,
    )
    rows.note(both, observable.output, "the error written here is added to the error columns.")
    leans = np.nan_to_num(rows.written_errors(observable.output, "leans"))
    skewed = (leans != 0) & (observable.asymmetric_errors == "split" and not is_test)
    errors.normal = np.hypot(errors.normal, written * ~skewed)
    sides = skewed * (written + np.outer([-1, 1], leans))
    errors.low, errors.high = np.hypot([errors.low, errors.high], sides)
    return errors


def _refuse_unknown(rows: Rows, columns: list[str], output: Array, key: Key) -> None:
    """A blank is an error of 0, but not where all are blank, or where a number was too long."""
    if not all(map(rows.has, columns)):
        return
    used = ~np.isnan(output)
    cells = pd.concat([rows.text(column, key) for column in columns], axis=1)
    if used.any() and cells[used].stack().str.fullmatch(MISSING.pattern).all():
        rows.findings.object_to(
            f"{rows.name}, column {quoted(columns[0])} has no values. If a spreadsheet works them "
            "out by formulas, open it and save it, so that it holds them. Or take the column out "
            "of `error`.",
            key,
        )
    elif (lost := used & cells.iloc[:, 0].str.fullmatch(OVERFLOW).to_numpy()).any():
        message = "the error overflowed its field. Write it out, or remove the row."
        rows.findings.object_to(f"{rows.place(lost, columns[0])}: {message}", key)


def spread(rows: Rows, column: str, key: Key) -> Array:
    values = rows.numbers(column, key)
    rows.complain(values < 0, column, "an error cannot be below zero. Give one sd.", key)
    return values


def _sides(rows: Rows, term: AsymmetricError, output: Array, key: Key) -> Array:
    low, high = rows.numbers(term.low, key), spread(rows, term.high, key)
    rows.complain(
        np.full(len(rows), len(rows) > 2 and ((low > 0) & (low < output) & (output < high)).all()),
        term.low,
        f"this and {quoted(term.high)} look like bounds. Give their distances from the value.",
        key,
    )
    low = np.abs(low)  # often written with its sign
    return np.nan_to_num(np.where(np.isnan([low, high]), [high, low], [low, high]))
