"""A run's summary in words and numbers."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup

from kohlab.analysis.wording import with_error
from kohlab.figures.style import axis_label
from kohlab.problem.schema import BAYESIAN
from kohlab.publish.symbols import symbols_of
from kohlab_dashboard.parts.layout import bullets, chip, empty, hint, table, typeset
from kohlab_dashboard.state.watch import Snapshot
from kohlab_dashboard.views import wording

__all__ = [
    "MOST_ROWS",
    "badges",
    "duration",
    "frame",
    "parameter_table",
    "shown",
    "signed",
    "verdict",
    "warnings",
]


MOST_ROWS = 200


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


def warnings(summaries: Sequence[tuple[str, Mapping[str, Any]]]) -> Markup:
    """What must stand beside the numbers of several runs, given by name."""
    failed = [name for name, summary in summaries if summary["status"] == "not_converged"]
    caveats = dict.fromkeys(summary.get("caveat") for _, summary in summaries)
    chips = [chip(f"Not converged: {', '.join(failed)}" if failed else None, "bad")]
    return Markup(" ").join(filter(None, chips + [chip(text, "caution") for text in caveats]))


def signed(number: str) -> str:
    """With true minus signs. A hyphen in a name, such as Sn-132, stays."""
    return re.sub(r"(?:(?<!\S)|(?<=\de))-(?=[\d.])", "−", number)


def badges(snapshot: Snapshot, *, caveat: bool = True) -> Markup:
    """What must stand beside a run's numbers: what was fitted, its caveat, and any failure."""
    problem = snapshot.dataset.problem
    fit = problem.fit
    what = wording.METHODS[fit.method][0]
    if fit.method in BAYESIAN:
        discrepancy = "with" if fit.discrepancy == "gp" else "no"
        what += f" · {fit.scheme} · {discrepancy} discrepancy"
    failed = snapshot.summary["status"] == "not_converged"
    chips = chip(what), chip("Not converged" if failed else None, "bad")
    return Markup(" ").join([*chips, chip(problem.caveat if caveat else None, "caution")])


def parameter_table(snapshot: Snapshot | None) -> Markup:
    if snapshot is None or not snapshot.has_result:
        return empty("", "The table of parameters appears when the fit ends.")
    summary, parameters = snapshot.summary, snapshot.dataset.parameters
    symbols = symbols_of(snapshot.dataset.problem)

    def label(name: str) -> Markup:
        return typeset(axis_label(name, parameters[name].symbol, parameters[name].unit), symbols)

    rows: list[list[Any]] = [
        [label(name), *_cells(found)] for name, found in summary["parameters"].items()
    ]
    for name, value in (summary.get("fixed") or {}).items():
        rows.append([label(name), shown(value, ".10g"), "fixed", "", ""])
    for name, found in (summary.get("hyperparameters") or {}).items():
        rows.append(
            [Markup('<span class="hint">{}</span>').format(name), *_cells(found, minor=True)]
        )
    failed = chip("Not converged", "bad") if summary["status"] == "not_converged" else ""
    first = Markup("Parameter {}").format(failed)
    return table([first, "Mean ± sd", "90% interval", "Effective draws", "R-hat"], rows)


def verdict(snapshot: Snapshot | None) -> Markup:
    if snapshot is None or not snapshot.has_result:
        caveat = snapshot and snapshot.dataset.problem.caveat
        return empty("", f"The verdict appears when the fit ends. {caveat or ''}")
    summary = snapshot.summary
    found = summary["verdict"]
    checks = [
        line
        for name, figures in summary["observables"].items()
        if (line := _check(name, figures, snapshot))
    ]
    return Markup('<div class="box {}"><b>{}</b></div>{}<div class="hint">{}</div>').format(
        found["level"],
        found["headline"],
        bullets([*found["reasons"], *checks]),
        bullets([*filter(None, [summary.get("caveat")]), *summary.get("notes", [])]),
    )


def _cells(found: dict[str, Any], *, minor: bool = False) -> list[Markup]:
    sd = found["sd"]
    if sd and sd > 1e-14 * abs(found["mean"]):  # less is the rounding of a constant
        value = " ± ".join(with_error(found["mean"], sd))
        ends = [with_error(found[q], sd)[0] for q in ("q05", "q95") if found[q] is not None]
    else:
        value, ends = shown(found["mean"], ".6g"), []
    value = signed(value)
    cells = [
        signed(" to ".join(ends)) or "–",
        shown(found["ess_bulk"], ",.0f"),
        shown(found["r_hat"], ".3f"),
    ]
    if minor:
        return [Markup('<span class="hint">{}</span>').format(cell) for cell in (value, *cells)]
    return [Markup("<b>{}</b>").format(value), *map(Markup.escape, cells)]


def _check(name: str, figures: dict[str, Any], snapshot: Snapshot) -> str | None:
    observable = snapshot.dataset.problem.observables[name]
    unit = "decades" if observable.transform == "log10" else observable.unit or ""
    for kind, words in (("test", "test"), ("loo", "leave-one-out")):
        if (rmse := figures.get(f"{kind}_rmse")) is not None:
            error = f"{rmse:.3g} {unit}".strip()
            covered = figures.get(f"{kind}_coverage_90")
            coverage = "" if covered is None else f"; the 90% intervals cover {covered:.0%}"
            return f"{name}: {words} RMSE {error}{coverage}."
    return None
