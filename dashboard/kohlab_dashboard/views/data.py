"""The Data page: where the problem comes from, which column is what, and a look at the tables."""

from functools import partial
from typing import Any

import pandas as pd
from markupsafe import Markup

from kohlab.data.types import Dataset
from kohlab.figures.observations import measurements
from kohlab.phrases import counted, listed
from kohlab_dashboard.parts.form import Block, as_text
from kohlab_dashboard.parts.layout import (
    bar,
    bullets,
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
from kohlab_dashboard.state.draft import table_roles, tables_in
from kohlab_dashboard.state.guessing import unused_columns
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.store import name_of
from kohlab_dashboard.views.columns import observable_fields
from kohlab_dashboard.views.messages import in_page_words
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
        self._along = Selector(session, "axis", self.refresh)
        self._plot = SavablePlot(session, "measurements")
        self._table = Selector(session, "table", self.refresh)
        self._size, self._rows = html(), html(fill=True, classes="scrolls-both preview")
        self._drawn: Any = None

        self._notes = html(classes="scrolls notes")
        self._notes.max_height = 110
        title = bar(heading("Measurements"), self._along.panel)
        plot = card(title, self._plot.panel, self._notes, classes="tight")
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
        if dataset is None or name not in dataset.every or session.complaints:
            self._drawn = None
            self._along.choose({})
            write(self._notes, "")
            self._plot.say("The measurements appear here once the set-up is complete.")
            return
        observable, data = dataset.problem.observables[name], dataset.every[name]
        write(self._notes, self._account(dataset, name))
        inputs = by_spread(data.observations.inputs)
        along = self._along.choose({f"against {column}": column for column in inputs})
        if self._drawn != (observable, along):
            self._drawn = (observable, along)
            self._plot.draw(partial(measurements, data, observable, along))

    def _account(self, dataset: Dataset, name: str) -> Markup:
        """How much is fitted, and which rows and columns are not."""
        data, observable = dataset.every[name], dataset.problem.observables[name]
        sets = {"measurement": data.observations, "test point": data.test}
        sizes = [counted(len(own.output), noun) for noun, own in sets.items() if own]
        sizes[0] = "No measurements" if name in dataset.predicted else sizes[0]
        sizes += [counted(len(data.simulations.output), "simulation")] if data.simulations else []
        notes = [in_page_words(note) for note in dataset.notes]
        for filtered, kept in observable.where.items():
            notes.insert(0, f"Rows are left out unless {filtered} is {as_text(kept)}.")
        if idle := unused_columns(self._session.draft, name, self._session.store):
            notes.append(f"Columns with no role: {listed(idle)}.")
        return Markup('<b>{}</b><div class="hint">{}</div>').format(listed(sizes), bullets(notes))

    def _show_table(self) -> None:
        draft, key = self._session.draft, ("observables", self._session.observable)
        roles = table_roles(draft.get(key, {}))
        used = [table for name in roles for table in tables_in(draft.get((*key, name)))]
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
