"""The χ² surface of a run, and whether its parameters are identifiable."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from kohlab.figures import classical
from kohlab.figures.style import axis_label
from kohlab.publish.symbols import symbols_of
from kohlab_dashboard.parts.download import image_buttons
from kohlab_dashboard.parts.layout import (
    bar,
    button,
    card,
    heading,
    html,
    row,
    write,
)
from kohlab_dashboard.parts.plot import Plot
from kohlab_dashboard.parts.savable import SavablePlot
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.watch import Snapshot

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


class _Exports:
    """Buttons that save the plot on show, which a worker draws again for print."""

    def __init__(self, session: Session, name: str) -> None:
        self._session, self._name = session, name
        self.panel = bar(*image_buttons(session, self._save))
        self.offer(None)

    def offer(self, draw: Callable[[], Any] | None) -> None:
        self._draw, self.panel.visible = draw, draw is not None

    def _save(self, kind: str) -> tuple[str, Future[Any]]:
        session, function = self._session, "kohlab.workers.exports:single_image"
        arguments = session.watch.snapshot.run, self._draw, kind
        return f"{self._name}.{kind}", session.workers.ask(session.draft.id, function, *arguments)


class _Identifiability:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._question = Question(session.background, self.refresh)
        self._parameter = Selector(self.refresh)
        self._plot, self._ranking, self._sentence = (
            Plot("identifiability"),
            SavablePlot(session, "ranking"),
            html(),
        )
        self._exports = _Exports(session, "identifiability")
        title = heading("Identifiability", "do three definitions of θ agree?")
        self.panel = card(
            bar(title, self._parameter.panel),
            self._plot.panel,
            self._ranking.panel,
            self._sentence,
            self._exports.panel,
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
        write(self._sentence, found.sentence if found else "")
        self._ranking.panel.visible = found is not None and found.ranking is not None
        if found is None:
            self._plot.say(self._question.fault or "Working it out…")
            return
        name = self._parameter.choose({name: name for name in found.table["parameter"].unique()})
        draw = partial(
            classical.ko_against_phi,
            found.table[found.table["parameter"] == name],
            _label(snapshot, name),
            l2=found.l2.get(name),
            posterior=found.posterior.get(name),
        )
        self._exports.offer(draw)
        self._plot.show(draw(), (snapshot.subject, name), symbols_of(snapshot.dataset.problem))
        if found.ranking is not None:
            ranking = partial(classical.level_ranking, found.ranking)
            self._ranking.draw(ranking, snapshot.subject, of=snapshot)


class _Surface:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._question = Question(session.background, self.refresh)
        self._first, self._second = (Selector(self.refresh, width=110) for _ in range(2))
        self._plot = Plot("surface")
        self._drawn: Any = None
        self._refit = button("Fit by χ²", self._fit_by_chi2, align="center")
        self._exports = _Exports(session, "chi2-surface")
        title = heading("χ² surface")
        self.panel = card(
            bar(title, self._first.panel, self._second.panel),
            self._plot.panel,
            self._refit,
            self._exports.panel,
        )

    def refresh(self) -> None:
        session, snapshot = self._session, self._session.watch.snapshot
        if snapshot is None or not snapshot.has_result:
            return
        is_chi2 = snapshot.dataset.problem.fit.method == "chi2"
        names = list(snapshot.summary["parameters"])
        offered = names if is_chi2 and len(names) > 1 else []
        first = self._first.choose({name: name for name in offered})
        second = self._second.choose({name: name for name in offered if name != first}, always=True)
        self._refit.visible = not is_chi2 and len(names) > 1
        if not offered:
            self._plot.say("A χ² fit with two or more free parameters has a surface to show.")
            return
        function = "kohlab.analysis.surface:chi2_surface"
        self._question.about(
            (snapshot.subject, first, second),
            lambda: session.workers.ask(session.draft.id, function, snapshot.run, first, second),
        )
        surface = self._question.answer
        if surface is None:
            self._exports.offer(None)
            self._plot.say(self._question.fault or "Working it out…")
        elif surface is not self._drawn:
            labels = _label(snapshot, first), _label(snapshot, second)
            draw = partial(classical.chi2_surface, surface, *labels)
            self._exports.offer(draw)
            self._plot.show(draw(), symbols=symbols_of(snapshot.dataset.problem))
        self._drawn = surface

    def _fit_by_chi2(self) -> None:
        self._session.put(("fit", "method"), "chi2")
        self._session.fit(view="understand")
