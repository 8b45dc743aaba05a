"""Named tables of a selection of runs, as DataFrames, CSV and LaTeX."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kohlab.analysis import comparison
from kohlab.analysis.data_sets import chi2_by_set
from kohlab.errors import InputError
from kohlab.figures.catalogue import FIGURES, Runs, as_runs
from kohlab.figures.observations import fitted_scale_label
from kohlab.figures.style import axis_label
from kohlab.figures.view import View, points_of
from kohlab.phrases import quoted, suggestion
from kohlab.problem.schema import Observable
from kohlab.publish.flags import flagged
from kohlab.publish.latex import as_latex
from kohlab.rounding import value_of, with_error
from kohlab.runs.describe import figure, share
from kohlab.runs.quote import quotes_of
from kohlab.runs.text import Grid
from kohlab.tables import write_csv

__all__ = ["TABLES", "Table", "table", "tables_for"]

_MOST_RUNS_ACROSS = 4  # more runs than this, and than parameters, get a row each


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    frame: pd.DataFrame  # every digit
    grid: Grid  # rounded, for people
    warnings: Sequence[str]
    symbols: Collection[str]

    def csv(self) -> str:
        return write_csv(self.frame)

    def latex(self) -> str:
        return as_latex(self.grid, self.title, self.warnings, self.symbols)


def _parameters(view: View) -> tuple[pd.DataFrame, Grid]:
    derived = (name for own in view.summaries.values() for name in own["derived"])
    names, quotes = (
        list(dict.fromkeys([*view.free, *derived, *view.fixed])),
        [quotes_of(own) for own in view.summaries.values()],
    )
    lines: list[Sequence[str]] = [
        ["parameter", *view.named],
        *([view.label(name), *(str(own.get(name, "")) for own in quotes)] for name in names),
    ]
    if len(view.runs) > max(len(names), _MOST_RUNS_ACROSS):
        lines = list(zip(["run", *view.named], *lines[1:], strict=True))
    return flagged(comparison.parameter_table(view.runs), view.runs), Grid(lines[0], lines[1:])


def _scores(view: View) -> tuple[pd.DataFrame, Grid]:
    frame = comparison.score_table(view.runs)
    rows = [
        [
            *(row["run"], axis_label(row["observable"], unit=row["unit"])),
            *(figure(row["test_rmse"]), share(row["test_coverage_90"])),
            *(figure(row["loo_rmse"]), share(row["loo_coverage_90"])),
            *(figure(row["emulator_rmse"]), figure(row["seconds"], ".1f")),
        ]
        for row in _records(frame)
    ]
    scores = ["test RMSE", "in 90%", "left-out RMSE", "in 90%", "emulator RMSE", "time (s)"]
    return flagged(frame, view.runs), Grid(["run", "observable", *scores], rows, keys=2)


def _ranking(view: View) -> tuple[pd.DataFrame, Grid]:
    frame, keys = comparison.loo_ranking(view.runs), ("log_evidence", "log_bayes_factor")
    header = [
        "run",
        "log score",
        "difference",
        "ln evidence",
        "ln Bayes factor",
        "hangs on the prior of",
    ]
    rows = [
        [
            row["run"],
            value_of(row["elpd_loo"], row["se"]),
            value_of(row["difference"], row["difference_se"]) if place else "best",
            *(
                [value_of(row[key], row[f"{key}_se"]) if row[key] else "best" for key in keys]
                if pd.notna(row["log_evidence"])
                else ["", ""]
            ),
            row["hangs_on"],
        ]
        for place, row in enumerate(_records(frame))
    ]
    return flagged(frame, view.runs), Grid(header, rows)


def _data_sets(view: View) -> tuple[pd.DataFrame, Grid]:
    tables = {label: chi2_by_set(run) for label, run in view.named.items()}
    frame = pd.concat(tables, names=["run"]).reset_index("run").reset_index(drop=True)
    rows = [
        [
            *(row["run"], row["observable"], row["dataset"], f"{row['points']:,}"),
            figure(row["chi2"], ",.1f"),
        ]
        for row in _records(frame)
    ]
    header = ["run", "observable", "data set", "points", "χ²"]
    return flagged(frame, view.runs), Grid(header, rows, keys=3)


def _differences(view: View) -> tuple[pd.DataFrame, Grid]:
    differing = comparison.differences(view.runs)
    grid = Grid(["setting", *view.named], [list(row) for row in differing.itertuples()])
    return differing.reset_index(allow_duplicates=True), grid


def _predictions(view: View) -> tuple[pd.DataFrame, Grid]:
    """Its `key` is that of the figures' points."""
    frame = pd.concat(
        [
            points_of(run, name)[0].assign(unit=_scale(own), run=label)
            for label, run in view.named.items()
            for name, own in run.problem.measured.items()
        ],
        ignore_index=True,
    )
    frame = frame[["run", *frame.columns[:-1]]]
    quantities = {
        (label, name): fitted_scale_label(own.model_copy(update={"output": name, "symbol": None}))
        for label, run in view.named.items()
        for name, own in run.problem.measured.items()
    }
    about = ["run"] * (len(view.runs) > 1) + ["observable", "label", "set"]
    rows = [
        [
            *(
                quantities[row["run"], row[key]] if key == "observable" else row[key]
                for key in about
            ),
            _measured(row),
            value_of(row["mean"], row["sd_measurement"]),
        ]
        for row in _records(frame)
    ]
    return flagged(frame, view.runs), Grid(
        [*about, "measured", "predicted"], rows, keys=len(about) - 1
    )


def _measured(row: dict[Any, Any]) -> str:
    value, low, high = row["observed"], row["error_low"], row["error_high"]
    if row["limit"]:
        return f"{'<' if row['limit'] > 0 else '>'} {value:.6g}"
    if low == high:
        return value_of(value, low or None)
    centre, plus, minus = (
        with_error(x, min(low, high) or max(low, high))[0] for x in (value, high, low)
    )
    return f"{centre} +{plus} −{minus}"


def _scale(observable: Observable) -> str:
    logged = observable.transform == "log10"
    return fitted_scale_label(observable) if logged else observable.unit or ""


def _records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


TABLES: dict[str, tuple[str, Callable[[View], tuple[pd.DataFrame, Grid]]]] = {
    "parameters": (
        "Parameters, as mean ± sd, or median with a 68% interval, unless stated",
        _parameters,
    ),
    "scores": ("RMSE on the fitted scale, coverage and run time", _scores),
    "data_sets": ("χ² of the simulator, by the reported errors", _data_sets),
    "ranking": ("Leave-one-out ranking, with standard errors", _ranking),
    "differences": ("What differs between the runs", _differences),
    "predictions": (
        "Predictions ± the sd of a new measurement, leave-one-out at fitted points",
        _predictions,
    ),
}


def table(name: str, runs: Runs) -> Table:
    if name not in TABLES:
        raise InputError(f"There is no table {quoted(name)}. {suggestion(name, list(TABLES))}")
    (title, build), view = TABLES[name], View(as_runs(runs))
    return Table(name, title, *build(view), view.warnings, view.symbols)


def tables_for(runs: Runs) -> list[str]:
    """The names of the tables that apply."""
    chosen = as_runs(runs)
    view = View(chosen)
    applies = {"ranking": not FIGURES["ranking"].unmet(view), "differences": len(chosen) > 1}
    return [name for name in TABLES if applies.get(name, True)]
