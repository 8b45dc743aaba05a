"""The Emulator page: how well the simulations can be predicted, and the closure test."""

from functools import partial
from typing import Any

import panel as pn
from markupsafe import Markup

from kohlab.figures import emulator as figures
from kohlab.figures.observations import fitted_scale_label
from kohlab.figures.symbols import symbols_of
from kohlab_dashboard.parts.form import on_change
from kohlab_dashboard.parts.layout import (
    WIDE,
    bullets,
    card,
    column,
    empty,
    heading,
    html,
    page,
    row,
    typeset,
    write,
)
from kohlab_dashboard.parts.savable import SavablePlot
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views import choices
from kohlab_dashboard.views.closure import ClosureCards
from kohlab_dashboard.views.messages import on_their_own
from kohlab_dashboard.views.results import shown

__all__ = ["EmulatorPage"]

_MENU, _CHECK, _CLOSURE = "emulator.topic", "Emulator check", "Closure test"
_PLOTS = {
    "predicted": ("Predicted against actual", "should lie on the line"),
    "standardised": ("Standardised errors", "should follow the bell"),
    "by-point": ("Error at each point", "best well below the reported error"),
    "coverage": ("Coverage", "below the line is overconfident"),
}
_INTRODUCTION = (
    "An emulator stands in for the simulator between the simulations. "
    "Here each simulation is predicted by an emulator that has not seen it."
)


class EmulatorPage:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._check = Question(session.background, self.refresh)
        self._drawn: Any = None
        self._observable = Selector(session, "observable", self.refresh)
        self._summary, self._placeholder = html(), html(fill=True)
        self._plots = {name: SavablePlot(session, name) for name in _PLOTS}
        cards = [
            card(heading(*_PLOTS[name]), plot.panel, classes="tight")
            for name, plot in self._plots.items()
        ]
        self._switches = [self._switch(), self._switch()]
        self._closure = ClosureCards(session, self._switches[1])
        self._content = row(
            card(
                self._switches[0],
                html(_INTRODUCTION),
                self._observable.panel,
                self._summary,
                width=360,
            ),
            column(row(*cards[:2], fill=True), row(*cards[2:], fill=True), fill=True),
            fill=True,
        )
        self.panel = page(self._placeholder, self._content, self._closure.panel)

    def refresh(self) -> None:
        session, dataset = self._session, self._session.dataset
        emulated = not dataset or any(data.simulations for data in dataset.observables.values())
        closing = not emulated or session.menus.get(_MENU) == _CLOSURE
        for switch in self._switches:
            switch.param.update(disabled=not emulated, value=_CLOSURE if closing else _CHECK)
        waiting = self._ask() if session.complaints or not dataset or not closing else Markup()
        write(self._placeholder, waiting)
        self._content.visible = not waiting and not closing
        self._closure.panel.visible = not waiting and closing
        if self._closure.panel.visible:
            self._closure.refresh()
        elif not waiting:
            self._draw()

    def _switch(self) -> pn.widgets.RadioButtonGroup:
        def choose(topic: str) -> None:
            if not self._switches[0].disabled and topic != self._session.menus.get(_MENU, _CHECK):
                self._session.menus = self._session.menus | {_MENU: topic}
                self.refresh()

        return on_change(pn.widgets.RadioButtonGroup(options=[_CHECK, _CLOSURE], **WIDE), choose)

    def _ask(self) -> Markup:
        """What to say in place of the plots, if anything."""
        session, dataset = self._session, self._session.dataset
        if session.complaints:
            return empty("The set-up is not complete", on_their_own(session.complaints[:1]))
        if dataset:
            problem = dataset.problem
            self._check.about(
                (
                    problem.observables,
                    problem.fit.hyperpriors,
                    problem.fit.scheme,
                    dataset.parameters,
                ),
                lambda: session.workers.check_emulators(session.draft.id, dataset),
            )
        if self._check.fault:
            return empty("The emulator could not be checked", self._check.fault)
        if dataset is None or self._check.answer is None:
            return empty("Cross-validating the emulator…", _INTRODUCTION)
        return Markup()

    def _draw(self) -> None:
        dataset, (table, scores, reasons) = self._session.dataset, self._check.answer
        name = self._observable.choose({name: name for name in table["observable"].unique()})
        if self._drawn and self._drawn[0] is table and self._drawn[1] == name:
            return
        self._drawn = (table, name)
        check, score = table[table["observable"] == name], scores[name]
        label = fitted_scale_label(dataset.problem.observables[name])
        observations = dataset.observables[name].observations
        self._plots["predicted"].draw(partial(figures.predicted_against_actual, check, label))
        self._plots["standardised"].draw(partial(figures.standardised_errors, check))
        self._plots["by-point"].draw(partial(figures.errors_by_point, check, observations, label))
        self._plots["coverage"].draw(partial(figures.coverage, check))
        summary = Markup(
            '<div class="figures"><p><b>{}</b>RMSE of {}</p>'
            "<p><b>{}</b>inside the 90% intervals</p>"
            "<p><b>{}</b>is the emulator in use</p></div>{}"
        ).format(
            shown(score["emulator_rmse"]),
            typeset(label, symbols_of(dataset.problem)),
            shown(score["emulator_coverage_90"], ".0%"),
            choices.EMULATORS.get(score["emulator"], (score["emulator"],))[0],
            bullets(reasons),
        )
        write(self._summary, summary)
