"""The prior predictive check of the set-up, which needs no fit."""

from functools import partial
from typing import Any

from kohlab.figures.catalogue import FIGURES
from kohlab.figures.predictions import prior_check_of
from kohlab_dashboard.parts.layout import bar, button, card, heading, hint, html, page, write
from kohlab_dashboard.parts.savable import SavablePlot
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.messages import on_their_own

__all__ = ["PriorCheckPage"]


class PriorCheckPage:
    def __init__(self, session: Session) -> None:
        self._session, entry = session, FIGURES["prior_check"]
        self._question = Question(session.background, self.refresh)
        self._observable = Selector(session, "observable", self.refresh)
        self._plot, self._notes = SavablePlot(session, "prior_check", live=False), html()
        self._drawn: Any = None
        back = button("Back to the priors", lambda: session.param.update(view="model"))
        title = bar(heading(entry.title), self._observable.panel, back)
        self.panel = page(
            card(title, html(hint(entry.explanation)), self._plot.panel, self._notes, classes="")
        )

    def refresh(self) -> None:
        session, dataset = self._session, self._session.dataset
        if session.complaints or dataset is None:
            self._say(on_their_own(session.complaints))
            return
        function = "kohlab.analysis.prior_check:prior_predictive"
        self._question.about(
            dataset.problem,
            lambda: session.workers.questions.submit(session.draft.id, function, dataset),
        )
        if (table := self._question.answer) is None:
            self._say(self._question.fault or "Drawing from the priors…")
            return
        name = self._observable.choose({name: name for name in dataset.observables})
        if self._drawn != name:
            self._drawn = name
            drawing = self._plot.draw(partial(prior_check_of, dataset, table, name))
            write(self._notes, " ".join(drawing.notes))

    def _say(self, text: str) -> None:
        self._drawn = None
        self._plot.say(text)
        write(self._notes, "")
