"""Two plots and a table of the measurements, with one selection among them."""

from collections.abc import Collection
from typing import Any

from kohlab.figures.nuclides import nuclide_inputs
from kohlab.figures.observations import fitted_scale_label
from kohlab.figures.view import points_of
from kohlab.rounding import value_of
from kohlab.run import Run
from kohlab_dashboard.parts.layout import (
    bar,
    button,
    column,
    headline,
    hint,
    html,
    row,
    table,
    write,
)
from kohlab_dashboard.parts.linking import Linking
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.parts.sheet import Sheet, tick_box
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.figure import FigureCard
from kohlab_dashboard.views.results import MOST_ROWS, shown, signed

__all__ = ["PointsCard"]

_NO_SYMBOL = {"symbol": None}  # a heading cannot lower its subscripts


class PointsCard:
    def __init__(self, session: Session, run: Run, figures: Collection[str]) -> None:
        self._session, self._run, self._figures = session, run, figures
        self._observable = Selector(session, "observable", self.refresh)
        self._plots, self._title = row(fill=True), html()
        self._table = Sheet(self._tick, "points")
        clear = button("Clear", lambda: self._linking.select([]))
        controls = bar(self._title, self._observable.panel, clear)
        listing = column(controls, self._table, height=210, classes="card tight")
        self.panel = column(self._plots, listing, fill=True)

    def refresh(self) -> None:
        run = self._run
        name = self._observable.observable(run.dataset.observables)
        self._rows, self._linking = points_of(run, name)[0], Linking(self._list)
        self._scale = fitted_scale_label(
            run.problem.observables[name].model_copy(update=_NO_SYMBOL)
        )
        second = "nuclides" if nuclide_inputs(run.problem.observables[name]) else "what_if"
        cards = [
            FigureCard(self._session, figure, [run], self._linking, observable=name)
            for figure in ("residuals", second)
            if figure in self._figures
        ]
        for card in cards:
            card.refresh()
        self._plots[:] = [card.panel for card in cards]
        self._list()

    def _list(self) -> None:
        keys, rows = self._linking.keys, self._rows
        chosen = rows["key"].isin(keys)
        ordered = rows.loc[chosen.sort_values(ascending=False, kind="stable").index]
        lines = (
            [
                tick_box("pick", point["key"], point["label"], point["key"] in keys),
                point["label"],
                point["set"],
                signed(value_of(point["observed"], point["error"])),
                signed(value_of(point["mean"], point["sd_measurement"])),
                shown(point["mean"] - point["observed"]),
                shown(point["discrepancy_mean"]),
            ]
            for point in ordered.head(MOST_ROWS).to_dict("records")
        )
        header = ["", "Point", "Set", "Measured", "Predicted", "calc − exp", "Discrepancy"]
        more = f"The first {MOST_ROWS} rows." * (len(rows) > MOST_ROWS)
        self._table.write(table(header, lines) + hint(more))
        aside = f"drag across a plot, or tick rows · values are {self._scale}"
        write(self._title, headline(f"{chosen.sum()} of {len(rows)} selected", aside))

    def _tick(self, _: str, key: str, wanted: Any) -> None:
        keys = self._linking.keys
        self._linking.select(keys | {key} if wanted else keys - {key})
