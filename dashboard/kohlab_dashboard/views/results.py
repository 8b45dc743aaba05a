"""A run's summary in words and numbers."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd
from markupsafe import Markup

from kohlab.analysis.units import fitted_unit, units_of
from kohlab.figures.style import axis_label
from kohlab.figures.symbols import symbols_of
from kohlab.methods import BAYESIAN
from kohlab.phrases import as_sentences
from kohlab.rounding import ends_of
from kohlab.runs.describe import mixing_cells
from kohlab.runs.quote import Quote, cautions_among, quotes_of
from kohlab.runs.summary import Moments, RunSummary, Scores, quantities_of
from kohlab.runs.text import Grid, filled
from kohlab_dashboard.parts.layout import bullets, chip, empty, hint, table, typeset
from kohlab_dashboard.state.watch import Snapshot
from kohlab_dashboard.views import choices
from kohlab_dashboard.views.messages import in_page_words

__all__ = [
    "MOST_ROWS",
    "badges",
    "cautions",
    "duration",
    "frame",
    "parameter_table",
    "shown",
    "signed",
    "verdict",
]


MOST_ROWS = 200
_WHOLE = Markup('<b class="whole">{}</b>')
_SECOND_SENTENCE = re.compile(r"(?<=[\w%)]{2})\. (?=[A-Z])")


def shown(value: float | None, form: str = ".3g") -> str:
    return "–" if value is None or pd.isna(value) else signed(format(value, form))


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


def frame(found: pd.DataFrame, form: str = ".5g") -> Markup:
    """The top of a table."""
    rows = (
        [shown(value, form) if isinstance(value, float) else value for value in values]
        for values in found.head(MOST_ROWS).itertuples(index=False)
    )
    more = f"The first {MOST_ROWS} of {len(found):,} rows." if len(found) > MOST_ROWS else ""
    return table(list(found.columns), rows) + hint(more)


def cautions(summaries: Mapping[str, RunSummary]) -> Markup:
    """What must stand beside the numbers of runs, given by label. A click unfolds the advice."""
    found = [signed(text.replace("not_converged: ", "")) for text in cautions_among(summaries)]
    if not found:
        return Markup()
    tone = "caution" if all(own["status"] == "converged" for own in summaries.values()) else "bad"
    gists = " ".join(as_sentences(_SECOND_SENTENCE.split(text)[0] for text in found))
    return Markup(
        '<details class="cautions box {}"><summary><span>{}</span><b>Cautions</b></summary>{}'
        "</details>"
    ).format(tone, in_page_words(gists), bullets(map(in_page_words, found)))


def signed(number: str) -> str:
    """With true minus signs. A hyphen in a name, such as Sn-132, stays."""
    return re.sub(r"(?:(?<![^\s(])|(?<=\de))-(?=[\d.])", "−", number)


def badges(snapshot: Snapshot) -> Markup:
    """What was fitted, and any failure."""
    fit = snapshot.dataset.problem.fit
    what = choices.METHODS[fit.method][0]
    if fit.method in BAYESIAN:
        discrepancy = "no" if snapshot.dataset.problem.variant.endswith("−δ") else "with"
        what += f" · {fit.scheme} · {discrepancy} discrepancy"
    failed = snapshot.summary["status"] == "not_converged"
    chips = chip(what), chip("Not converged" if failed else None, "bad")
    return Markup(" ").join(chips)


def parameter_table(snapshot: Snapshot | None) -> Markup:
    if snapshot is None or not snapshot.result:
        return empty("", "The table of parameters appears when the fit ends.")
    summary, dataset = snapshot.result, snapshot.dataset
    parameters = dataset.parameters | dataset.problem.derived
    symbols = symbols_of(snapshot.dataset.problem)

    def label(name: str) -> Markup:
        return typeset(axis_label(name, parameters[name].symbol, parameters[name].unit), symbols)

    def minor(text: str) -> Markup:
        # A long name may break after a dot.
        parts = Markup(".<wbr>").join(re.split(r"\.(?=[^\d])", text))
        return Markup('<span class="hint">{}</span>').format(parts)

    rows: list[list[Any]] = []
    for name, quote in quotes_of(summary).items():
        value, *rest = _cells(quote, quantities_of(summary).get(name))
        rows.append(
            [label(name), Markup(" or ").join(map(_WHOLE.format, value.split(" or "))), *rest]
        )
    units = units_of(snapshot.dataset.problem, summary["hyperparameters"])
    for name, quote in quotes_of(summary, hyperparameters=True).items():
        cells = (
            axis_label(name, unit=units.get(name)),
            *_cells(quote, summary["hyperparameters"][name]),
        )
        rows.append([minor(cell) if cell else "" for cell in cells])
    failed = chip("Not converged", "bad") if summary["status"] == "not_converged" else ""
    ess = Markup('<abbr title="Effective draws">ESS</abbr>')
    header: list[Any] = [
        Markup("Parameter {}").format(failed),
        "Value",
        "90% interval",
        ess,
        "R-hat",
    ]
    top, *lines = filled(Grid(header, rows)) or [tuple(header)]
    return table(top, lines)


def verdict(snapshot: Snapshot | None) -> Markup:
    if snapshot is None or not snapshot.result:
        caveat = snapshot and snapshot.dataset.problem.caveat
        return empty("", f"The verdict appears when the fit ends. {caveat or ''}")
    summary = snapshot.result
    found = summary["verdict"]
    checks = [
        line
        for name, figures in summary["observables"].items()
        if (line := _check(name, figures, snapshot))
    ]
    return Markup('<div class="box {}"><b>{}</b></div>{}<div class="hint">{}</div>').format(
        found["level"],
        found["headline"],
        bullets([*map(in_page_words, found["reasons"]), *checks]),
        bullets([*filter(None, [summary["caveat"]]), *summary["notes"]]),
    )


def _cells(quote: Quote, moments: Moments | None) -> list[str]:
    low, high = (moments["q05"], moments["q95"]) if moments else (None, None)
    interval = ""
    # A limit or separate peaks have no central interval.
    if quote.kind in ("mean", "median") and quote.sd and low is not None and high is not None:
        interval = " to ".join(ends_of([low, high], quote.sd))
    return [signed(str(quote)), signed(interval), *mixing_cells(moments)]


def _check(name: str, scores: Scores, snapshot: Snapshot) -> str | None:
    unit = fitted_unit(snapshot.dataset.problem.observables[name])
    for words, rmse, covered in (
        ("test", scores["test_rmse"], scores["test_coverage_90"]),
        ("leave-one-out", scores["loo_rmse"], scores["loo_coverage_90"]),
    ):
        if rmse is not None:
            error = f"{rmse:.3g} {unit}".strip()
            coverage = "" if covered is None else f"; the 90% intervals cover {covered:.0%}"
            return f"{name}: {words} RMSE {error}{coverage}."
    return None
