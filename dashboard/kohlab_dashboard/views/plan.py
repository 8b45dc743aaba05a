"""The Plan page: where to run the simulator, before any simulations exist and after a fit."""

from collections.abc import Callable
from concurrent.futures import Future
from copy import deepcopy
from typing import Any

import panel as pn

from kohlab.errors import InputError
from kohlab.planning import next_points, space_filling
from kohlab.tables import write_csv
from kohlab_dashboard.parts.count import Count
from kohlab_dashboard.parts.download import download
from kohlab_dashboard.parts.form import on_change, split
from kohlab_dashboard.parts.layout import (
    WIDE,
    button,
    card,
    empty,
    heading,
    hint,
    html,
    page,
    row,
    write,
)
from kohlab_dashboard.state import loading
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views import results
from kohlab_dashboard.views.messages import on_their_own

__all__ = ["PlanPage"]

Ask = Callable[[int], Future[Any]]


class PlanPage:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._first = _Design(session, "first-design", 50, space_filling.MOST_POINTS)
        self._next = _Design(session, "next-design", 10, next_points.MOST_POINTS)
        self._names = pn.widgets.TextInput(label="Parameters", placeholder="such as a, b", **WIDE)
        on_change(self._names, self._name_parameters)
        priors = button("Set their priors", lambda: session.param.update(view="model"), align="end")
        self._badges = html()
        self.panel = page(
            card(
                heading("First design", "before any simulations exist"),
                html(hint("A Latin hypercube, spread evenly over the priors. It needs no table.")),
                row(self._names, priors),
                *self._first.parts,
                classes="",
            ),
            card(
                heading("Next design points", "after a fit"),
                html(
                    hint(
                        "Where the emulator's error matters most to the posterior, the most useful "
                        "first. Simulate each at the observed inputs, add the rows, and fit again."
                    )
                ),
                self._badges,
                *self._next.parts,
                classes="",
            ),
        )

    def refresh(self) -> None:
        session, snapshot = self._session, self._session.watch.snapshot
        names, settings = session.draft.names("parameters"), deepcopy(session.draft.settings)
        # Once there is an observable, its columns decide what the parameters are.
        self._names.param.update(value=", ".join(names), disabled=bool(session.observable))
        if names:
            self._first.show(
                settings,
                lambda count: session.background.start(
                    lambda: loading.design(settings, session.store, count)
                ),
            )
        else:
            self._first.say("Name the parameters above.")
        if snapshot is None or not snapshot.has_result:
            write(self._badges, "")
            self._next.say("Fit first, or open a run.")
        else:
            write(self._badges, results.badges(snapshot))
            function = "kohlab.planning:next_design"
            self._next.show(
                snapshot.subject,
                lambda count: session.workers.ask(session.draft.id, function, snapshot.run, count),
            )

    def _name_parameters(self, text: str) -> None:
        session, names = self._session, split(text)
        if names != session.draft.names("parameters") and not session.observable:
            unit = {"prior": "uniform", "low": 0, "high": 1}
            named = {name: session.draft.get(("parameters", name), dict(unit)) for name in names}
            session.put(("parameters",), named, reshape=True)


class _Design:
    def __init__(self, session: Session, name: str, points: int, most: int) -> None:
        self._question = Question(session.background, self._draw)
        self._asking: tuple[Any, Ask] | None = None
        self._count = Count("Design points", points, most, self._recount)
        self._table = html(fill=True, classes=f"scrolls-both {name}")

        def make() -> tuple[str, Future[Any]]:
            # The count may have been typed a moment ago, and its design still be on its way.
            design = self._question.pending
            if design is None or self._count.fault:
                raise InputError(self._count.fault or "There is no design yet.")
            return f"{name}.csv", session.background.start(lambda: write_csv(design.result()))

        self._save = download(session, "Download CSV", make)
        self._save.margin = (19, 0, 0, 0)  # level with the box, under its label
        self._controls = row(self._count.panel, self._save)
        self.parts = [self._controls, self._table]

    def show(self, subject: Any, ask: Ask) -> None:
        self._asking, self._controls.visible = (subject, ask), True
        if not self._count.fault:
            count = self._count.value
            self._question.about((subject, count), lambda: ask(count))
        self._draw()

    def say(self, text: str) -> None:
        self._asking, self._controls.visible = None, False
        write(self._table, empty("", text))

    def _recount(self) -> None:
        if self._asking:
            self.show(*self._asking)

    def _draw(self) -> None:
        if not self._asking:
            return
        design, error = self._question.answer, self._question.error
        if self._count.fault:
            write(self._table, empty("", ""))
        elif design is None:
            write(
                self._table,
                empty("", on_their_own(error.complaints) if error else "Working it out…"),
            )
        else:
            write(self._table, results.frame(design))
