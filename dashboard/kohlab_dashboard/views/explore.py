"""The χ² surface of a run, and whether its parameters are identifiable."""

from functools import partial
from typing import Any

from kohlab.analysis.scales import is_logarithmic
from kohlab.figures import classical
from kohlab.figures.style import axis_label
from kohlab.methods import METHODS
from kohlab_dashboard.parts.layout import (
    bar,
    button,
    card,
    heading,
    html,
    row,
    write,
)
from kohlab_dashboard.parts.savable import SavablePlot
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.watch import Snapshot
from kohlab_dashboard.views.results import signed

__all__ = ["ExploreCards"]


class ExploreCards:
    def __init__(self, session: Session) -> None:
        self._cards = (_Identifiability(session), _Surface(session))
        self.panel = row(*(part.panel for part in self._cards), fill=True)

    def refresh(self) -> None:
        for part in self._cards:
            part.refresh()


def _label(snapshot: Snapshot, name: str) -> str:
    parameter = snapshot.dataset.parameters[name]
    return axis_label(name, parameter.symbol, parameter.unit)


class _Identifiability:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._question = Question(session.background, self.refresh)
        self._parameter = Selector(session, "parameter", self.refresh)
        self._plot = SavablePlot(session, "identifiability")
        self._ranking, self._sentence = (
            SavablePlot(session, "ranking"),
            html(classes="scrolls finding"),
        )
        title = heading("Identifiability", "do three definitions of θ agree?")
        self.panel = card(
            bar(title, self._parameter.panel),
            self._plot.panel,
            self._ranking.panel,
            self._sentence,
        )

    def refresh(self) -> None:
        session, snapshot = self._session, self._session.watch.snapshot
        if snapshot is None or not snapshot.has_result:
            return
        function = "kohlab.analysis.identifiability:identifiability"
        self._question.about(
            snapshot.subject,
            lambda: session.workers.ask(session.draft.id, function, snapshot.run),
        )
        found = self._question.answer
        write(self._sentence, signed(found.sentence) if found else "")
        self._ranking.panel.visible = found is not None and found.ranking is not None
        if found is None:
            self._plot.say(self._question.fault or "Working it out…")
            return
        name = self._parameter.choose({name: name for name in (*found.doubtful, *found.l2)})
        draw = partial(
            classical.ko_against_phi,
            found.table[found.table["parameter"] == name],
            _label(snapshot, name),
            l2=found.l2_quotes.get(name),
            posterior=found.posterior_quotes.get(name),
            logarithmic=is_logarithmic(snapshot.dataset.parameters[name]),
        )
        self._plot.draw(draw, (snapshot.subject, name), of=snapshot)
        if found.ranking is not None:
            ranking = partial(classical.level_ranking, found.ranking)
            self._ranking.draw(ranking, snapshot.subject, of=snapshot)


class _Surface:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._question = Question(session.background, self.refresh)
        self._first, self._second = (
            Selector(session, name, self.refresh) for name in ("first", "second")
        )
        self._plot = SavablePlot(session, "surface")
        self._drawn: Any = None
        self._refit = button("Fit by χ²", self._fit_by_chi2, align="center")
        title = heading("χ² surface")
        self.panel = card(
            bar(title, self._first.panel, self._second.panel),
            self._plot.panel,
            self._refit,
        )

    def refresh(self) -> None:
        session, snapshot = self._session, self._session.watch.snapshot
        if snapshot is None or not snapshot.has_result:
            return
        least_squares = METHODS[snapshot.dataset.problem.fit.method].least_squares
        names = list(snapshot.summary["parameters"])
        self.panel.visible = len(names) > 1
        offered = names if least_squares and len(names) > 1 else []
        first = self._first.choose({name: name for name in offered})
        second = self._second.choose({name: name for name in offered if name != first}, always=True)
        self._refit.visible = not least_squares
        if not offered:
            self._plot.say("Only a χ² fit has this surface.")
            return
        function = "kohlab.workers.exports:valleys"
        self._question.about(
            (snapshot.subject, first, second),
            lambda: session.workers.ask(session.draft.id, function, snapshot.run, first, second),
        )
        surface = self._question.answer
        if surface is None:
            self._plot.say(self._question.fault or "Working it out…")
        elif surface is not self._drawn:
            labels = _label(snapshot, first), _label(snapshot, second)
            logx, logy = (is_logarithmic(snapshot.dataset.parameters[n]) for n in (first, second))
            draw = partial(classical.chi2_surface, surface, *labels, logx=logx, logy=logy)
            self._plot.draw(draw, of=snapshot)
        self._drawn = surface

    def _fit_by_chi2(self) -> None:
        self._session.put(("fit", "method"), "chi2")
        self._session.fits.start(view="understand")
