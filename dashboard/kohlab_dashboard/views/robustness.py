"""The robustness test of the open run, which fills in variation by variation."""

from functools import partial

from markupsafe import Markup

from kohlab.analysis.scales import is_logarithmic
from kohlab.errors import InputError
from kohlab.figures.robustness import NOTE, forest
from kohlab.figures.style import axis_label
from kohlab.robustness_test.result import Robustness
from kohlab.robustness_test.running import kept_robustness
from kohlab.run import Run
from kohlab_dashboard.parts.form import fault
from kohlab_dashboard.parts.layout import bar, bullets, card, heading, hint, html, row, write
from kohlab_dashboard.parts.legend import Legend
from kohlab_dashboard.parts.savable import SavablePlot
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.results import signed

__all__ = ["RobustnessCard"]

_PARAMETERS_SHOWN = 3
_SHARES = ("17 1 0", "10 1 0")  # of the width: the first plot also has the names of the rows


class RobustnessCard:
    def __init__(self, session: Session, run: Run) -> None:
        self._session, self._run, self._snapshot = session, run, session.watch.snapshot
        self._found: Robustness | None = None
        self._pager = Selector(session, "parameters", self._draw)
        self._legend = Legend()
        self._plots = [
            SavablePlot(session, "robustness", live=False, shared=self._legend)
            for _ in range(_PARAMETERS_SHOWN)
        ]
        for place, plot in enumerate(self._plots):
            plot.panel.styles = {**plot.panel.styles, "flex": _SHARES[place > 0]}
            plot.panel.visible = False
        self._status = html(hint("Starting…"), classes="robustness-summary")
        self.panel = card(
            bar(
                heading("Robustness", "what the result would be, had you chosen otherwise"),
                self._pager.panel,
            ),
            self._status,
            self._legend.panel,
            row(*(plot.panel for plot in self._plots), fill=True),
            html(hint(NOTE), classes="chrome"),
            classes="tight",
        )

    def refresh(self) -> None:
        self._session.background.run(
            lambda: kept_robustness(self._run), self._arrived, self._failed
        )

    def _arrived(self, found: Robustness | None) -> None:
        session, self._found = self._session, found
        wanted = session.topic == "robustness" and not session.background.unseen
        if not (found and found.finished) and wanted:
            job = "kohlab.robustness_test.running:carried_on"
            asked = session.workers.questions.submit(session.draft.id, job, self._run.folder, found)
            session.background.wait(asked, self._arrived, self._failed)
        self._draw()

    def _failed(self, error: InputError) -> None:
        write(self._status, fault([str(error)]))

    def _draw(self) -> None:
        if not (found := self._found):
            return
        if found.finished:
            verdict = found.verdict
            status = Markup('<div class="box {}"><b>{}</b>{}</div>').format(
                verdict["level"], verdict["headline"], bullets(map(signed, verdict["reasons"]))
            )
        else:
            status = Markup('<p>{0} of {1} <progress value="{0}" max="{1}"></progress></p>')
            status = status.format(found.done, found.planned)
        write(self._status, status)
        names = self._pager.page(list(found.parameters.index), _PARAMETERS_SHOWN)
        for place, plot in enumerate(self._plots):
            plot.panel.visible = place < len(names)
            for name in names[place : place + 1]:
                given = self._run.dataset.parameters[name]
                label = axis_label(name, given.symbol, given.unit)
                figure = partial(forest, found, name, label, is_logarithmic(given), not place)
                drawn = plot.draw(figure, (name, found.done), of=self._snapshot)
                if not place:
                    self._legend.show([drawn])
