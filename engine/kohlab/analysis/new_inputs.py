"""Predictions at the rows of a user's table."""

from collections import Counter
from pathlib import Path

import pandas as pd

from kohlab.analysis.extrapolation import extrapolation_warnings
from kohlab.analysis.predictions import Part, at_new_inputs
from kohlab.analysis.reopen import beside, chosen_observable, predicting
from kohlab.analysis.study import Trusted
from kohlab.data.load import load_inputs
from kohlab.parallel import single_threaded_blas
from kohlab.problem.schema import Observable
from kohlab.runs.folder import RunFolder
from kohlab.tables import read_table

__all__ = ["WARNING", "Rows", "predict", "warnings_in"]

WARNING = "warning"  # the column that a table gains if any of its rows is extrapolated
_BLANK = "The model has no value here for over 5% of the posterior."


class Rows:
    """The inputs in a user's table, and what stays with them in a table of results."""

    def __init__(
        self, run: RunFolder, table: str | Path | pd.DataFrame, observable: str | None
    ) -> None:
        source = Path(table) if isinstance(table, str) else table
        self.name = chosen_observable(run, observable)
        self.inputs = load_inputs(run.dataset, self.name, source)
        self._labels = _labels(source, run.problem.observables[self.name], list(self.inputs))
        self._warnings = extrapolation_warnings(run.dataset, self.name, self.inputs)

    def around(self, results: pd.DataFrame) -> pd.DataFrame:
        """The labels and the inputs, then the results, and last any warnings."""
        blank = results.isna().all(axis=1)
        warnings = [_BLANK if b else text for b, text in zip(blank, self._warnings, strict=True)]
        if any(warnings):
            results = results.assign(**{WARNING: warnings})
        given = self.inputs.reset_index(drop=True)
        return beside(
            given if self._labels is None else pd.concat([self._labels, given], axis=1), results
        )


def predict(
    run: RunFolder,
    table: str | Path | pd.DataFrame,
    observable: str | None,
    part: Part,
    problem: Trusted,
) -> pd.DataFrame:
    rows = Rows(run, table, observable)
    with single_threaded_blas():
        posterior, used = predicting(run, rows.name, problem)
        return rows.around(at_new_inputs(posterior, rows.name, used, rows.inputs, part))


def warnings_in(predicted: pd.DataFrame) -> list[str]:
    """Each warning of a table once, with the number of its rows."""
    counts = Counter(filter(None, predicted.get(WARNING, ())))
    return [f"{count:,} of {len(predicted):,} rows: {text}" for text, count in counts.items()]


def _labels(
    source: Path | pd.DataFrame, observable: Observable, inputs: list[str]
) -> pd.Series | None:
    """The observable's column of labels or, without it, the first column of text."""
    table = read_table(source, "The table")
    taken = {column for name in inputs for column in table.candidates(name, inputs)}
    named = table.candidates(observable.label) if observable.label else []
    texts = (column for column in table.columns if not table.is_numeric(column))
    for column in (*named, *texts):
        if column not in taken:
            return table.text(column).reset_index(drop=True).rename(column)
    return None
