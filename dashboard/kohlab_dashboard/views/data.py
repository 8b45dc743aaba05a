"""The Data page: where the problem comes from, which column is what, and a look at the tables."""

from functools import partial
from typing import Any

import pandas as pd

from kohlab.figures.observations import measurements
from kohlab_dashboard.parts.form import Block
from kohlab_dashboard.parts.layout import (
    bar,
    card,
    column,
    empty,
    heading,
    hint,
    html,
    page,
    table,
    write,
)
from kohlab_dashboard.parts.savable import SavablePlot
from kohlab_dashboard.parts.selector import Selector, by_spread
from kohlab_dashboard.state.draft import TABLE_KEYS, tables_in
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.store import name_of
from kohlab_dashboard.views.columns import observable_fields
from kohlab_dashboard.views.results import shown
from kohlab_dashboard.views.source import SourceCard

__all__ = ["DataPage"]

_PREVIEW_COLUMNS = 30


class DataPage:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._source = SourceCard(session)
        self._form = Block(
            session, lambda block: observable_fields(session, block), card(width=440)
        )
        self._along = Selector(session, "axis", self.refresh, width=190)
        self._plot = SavablePlot(session, "measurements")
        self._table = Selector(session, "table", self.refresh, width=220)
        self._size, self._rows = html(), html(fill=True, classes="scrolls-both preview")
        self._drawn: Any = None

        plot = card(
            bar(heading("Measurements"), self._along.panel), self._plot.panel, classes="tight"
        )
        preview = column(bar(self._table.panel, self._size), self._rows, height=230, classes="card")
        self.panel = page(self._source.panel, self._form.panel, column(plot, preview, fill=True))
        session.param.watch(self._form.rebuild, ["reshaped", "observable"])

    def refresh(self) -> None:
        self._source.refresh()
        self._show_plot()
        self._show_table()

    def _show_plot(self) -> None:
        session, name = self._session, self._session.observable
        dataset = session.dataset
        if dataset is None or name not in dataset.observables or session.complaints:
            self._drawn = None
            self._along.choose({})
            self._plot.say("The measurements appear here once the set-up is complete.")
            return
        observable, data = dataset.problem.observables[name], dataset.observables[name]
        inputs = by_spread(data.observations.inputs)
        along = self._along.choose({f"against {column}": column for column in inputs})
        if self._drawn != (observable, along):
            self._drawn = (observable, along)
            self._plot.draw(partial(measurements, data, observable, along))

    def _show_table(self) -> None:
        draft, key = self._session.draft, ("observables", self._session.observable)
        used = [table for name in TABLE_KEYS for table in tables_in(draft.get((*key, name)))]
        chosen = self._table.choose({name_of(t): t for t in [*used, *draft.tables]}, always=True)
        if chosen is None:
            write(self._size, "")
            write(self._rows, empty("No tables yet", "Drop them on the left."))
            return
        preview = self._session.store.preview(chosen)
        head = preview.head.iloc[:, :_PREVIEW_COLUMNS]
        write(self._size, hint(f"{preview.rows:,} rows, {len(preview.columns):,} columns"))
        rows = ([_cell(value) for value in values] for values in head.itertuples(index=False))
        write(self._rows, preview.fault or table(list(head.columns), rows))


def _cell(value: Any) -> str:
    return "" if pd.isna(value) else shown(value, ".6g") if isinstance(value, float) else str(value)
