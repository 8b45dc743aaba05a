"""The closure test of the set-up, which fills in case by case."""

from functools import partial

from markupsafe import Markup

from kohlab.closure_test.result import CASES, Closure
from kohlab.figures import closure as figures
from kohlab.figures.style import axis_label
from kohlab.figures.symbols import symbols_of
from kohlab_dashboard.parts.form import fault, select
from kohlab_dashboard.parts.layout import (
    bar,
    bullets,
    button,
    card,
    column,
    heading,
    hint,
    html,
    row,
    table,
    typeset,
    write,
)
from kohlab_dashboard.parts.savable import SavablePlot
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.state.closure import ClosureTest
from kohlab_dashboard.state.session import Session

__all__ = ["ClosureCards"]

_PLOTS = {
    "recovery": ("Fitted against true", "nine bars in ten should cross the line"),
    "pulls": ("Pulls", "(fitted − true) / sd should follow the bell"),
    "ranks": ("Ranks", "should be flat"),
    "coverage": ("Coverage", "below the line is overconfident"),
}
_COUNTS = (20, CASES, 100, 300)
_INTRODUCTION = "Fits the simulator's own output at known parameters, to see if the truth is found."


class ClosureCards:
    def __init__(self, session: Session, switch: object) -> None:
        self._session, self._cases = session, CASES
        self._test = ClosureTest(session, self.refresh)
        self._drawn: tuple[Closure | None, str | None] | None = None
        self._parameter = Selector(session, "closure-parameter", self.refresh)
        self._start = button("Run the test", lambda: self._test.start(self._cases), color="primary")
        self._stop = button("Stop", self._test.stop)
        self._summary = html(classes="closure-summary")
        self._plots = {name: SavablePlot(session, f"closure-{name}") for name in _PLOTS}
        cards = [
            card(heading(*_PLOTS[name]), plot.panel, classes="tight")
            for name, plot in self._plots.items()
        ]
        counts = select({f"{count} cases": count for count in _COUNTS}, CASES, self._choose)
        counts.param.update(sizing_mode=None, width=110, css_classes=["cases"])
        self.panel = row(
            card(
                switch,
                html(_INTRODUCTION),
                bar(counts, self._start, self._stop),
                self._parameter.panel,
                self._summary,
                width=360,
            ),
            column(row(*cards[:2], fill=True), row(*cards[2:], fill=True), fill=True),
            fill=True,
        )

    def refresh(self) -> None:
        test = self._test
        test.follow_set_up()
        found = test.result
        self._start.disabled, self._stop.visible = test.running, test.running
        write(self._summary, self._described(found))
        names = [] if found is None else list(found.parameters.index)
        self._parameter.panel.visible = len(names) > 1
        name = self._parameter.choose({name: name for name in names}) if names else None
        if self._drawn and self._drawn[0] is found and self._drawn[1] == name:
            return
        self._drawn = found, name
        if found is None or name is None:
            for plot in self._plots.values():
                plot.say("Not run yet for this set-up.")
            return
        given = self._session.dataset.parameters[name]
        label = axis_label(given.symbol or name, unit=given.unit)
        rows = found.cases[found.cases["parameter"] == name].dropna(subset="mean")
        for key, plot in self._plots.items():
            plot.draw(partial(figures.PANELS[key], rows, label), label)

    def _choose(self, cases: int) -> None:
        self._cases = cases

    def _described(self, found: Closure | None) -> Markup:
        test = self._test
        if test.fault:
            return fault([test.fault])
        if found is None:
            return hint("Fitting the first cases…" * test.running)
        if test.running:
            status = Markup(
                '<p>Case {0} of {1}</p><progress value="{0}" max="{1}"></progress>'
            ).format(found.done, found.planned)
        else:
            status = Markup('<div class="box {}"><p><b>{}</b></p>{}</div>').format(
                found.verdict.level, found.verdict.headline, bullets(found.verdict.reasons)
            )
        given = self._session.dataset.parameters
        symbols = symbols_of(self._session.dataset.problem)
        rows = [
            [typeset(given[name].symbol or name, symbols), covered, f"{mean} ± {sd or '–'}"]
            for name, _, covered, mean, sd, _ in found.grid().rows
        ]
        return status + table(["", "in 90%", "pulls"], rows) + hint(" ".join(found.notes))
