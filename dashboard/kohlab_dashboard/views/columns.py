"""The form that says which table and which column of an observable is what."""

from typing import Any

import panel as pn

from kohlab.problem.schema import Observable
from kohlab.untyped import Untyped
from kohlab_dashboard.parts.folding import Fold
from kohlab_dashboard.parts.form import (
    NOTHING,
    Block,
    Field,
    Form,
    as_number,
    as_text,
    on_change,
    select,
    split,
)
from kohlab_dashboard.parts.labels import label_of
from kohlab_dashboard.parts.layout import WIDE, bar, button, column, empty, heading, hint, html, row
from kohlab_dashboard.parts.pairs import Typed, pairs
from kohlab_dashboard.state import guessing
from kohlab_dashboard.state.draft import Key, table_roles, tables_in
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.store import stem_of
from kohlab_dashboard.views import choices
from kohlab_dashboard.views.error_terms import ErrorTerms

__all__ = ["observable_fields", "observable_picker"]

_SIMULATION_KEYS = (
    "simulations",
    "simulation_error",
    "design",
    "grid",
    "matrix_rows",
    "simulation_columns",
)
_STACKABLE = ("observations", "simulations", "simulation_error", "design", "test", "covariance")
_MOST_CHIPS = 200


def observable_picker(session: Session) -> Any:
    names = session.draft.names("observables")
    kind = pn.widgets.RadioButtonGroup if len("".join(names)) < 28 else pn.widgets.Select
    picker = kind(options=names, value=session.observable, margin=0, css_classes=["observables"])
    return on_change(picker, lambda name: session.param.update(observable=name))


def observable_fields(session: Session, block: Block) -> list[Any]:
    add = button("+ Add", session.add_observable, css_classes=["link"])
    if not session.observable:
        text = "Drop a table of measurements and one of simulations, and the columns are guessed."
        return [bar(heading("Observable"), add), html(empty("Nothing to fit yet", text), fill=True)]
    form = _Columns(session, block)
    form.folds = [
        Fold(session, "Errors and covariance", lambda _: form.errors(), form.error_keys()),
        Fold(
            session, "Response of the experiment", lambda _: form.response(), form.keys("response")
        ),
        Fold(
            session,
            "Rows: filter, hold out, stack tables",
            lambda _: form.rows(),
            form.keys("sideways", "where", "holdout", "categorical"),
        ),
        Fold(
            session,
            "Wide campaigns and column names",
            lambda _: form.campaign(),
            form.keys("design", "grid", "matrix_rows", "simulation_columns"),
        ),
        Fold(
            session, "Name, symbol and units", lambda _: form.naming(), (), form.keys("input_units")
        ),
    ]
    title = bar(heading("Observable"), observable_picker(session), add)
    return [title, *form.essentials(), *form.folds]


def _wanted_values(text: str) -> Any:
    # A number such as 1 also matches 1.0, while a name such as 007 must stay as typed.
    values = [n if as_text(n := as_number(part)) == part else part for part in split(text)]
    return values[0] if len(values) == 1 else values or None


class _Columns(Form):
    def __init__(self, session: Session, block: Block) -> None:
        super().__init__(session, ("observables", session.observable), Observable)
        self._name, self._rebuild = session.observable, block.rebuild
        self._simulator = Block(session, self._simulator_fields, column(classes="stack divided"))
        self.folds: list[Fold] = []
        self._errors = ErrorTerms(self, block.rebuild)

    @property
    def _section(self) -> Untyped:
        return self.session.draft.get(self.key, {})

    def essentials(self) -> list[Any]:
        # An observable that is only predicted takes its names from its other tables.
        measured = (
            self._columns("observations") or self._columns("test") or self._columns("simulations")
        )
        stacked = any(isinstance(self.get(name), dict) for name in ("observations", "test"))
        predicted = (
            not self.get("observations") and len(self.session.draft.names("observables")) > 1
        )
        typed = predicted and not measured
        others = [name for name in measured if name != self.get("output")]
        return [
            (column if stacked else row)(self._table("observations"), self._table("test")),
            row(
                self.text("output") if typed else self._output(measured),
                self.choice("transform", choices.TRANSFORMS),
                self.menu("label", measured),
            ),
            self.text("inputs", parse=split, placeholder="x, t")
            if typed
            else self.chips(
                "inputs", others, aside="which the experiment sets", put=self._use_inputs
            ),
            html(hint("Without measurements, it is only predicted."))
            if predicted
            else self._errors.chips(others),
            self._simulator.panel,
        ]

    def error_keys(self) -> list[Key]:
        return self.keys(
            "asymmetric_errors", "covariance", "normalisation_error", "normalisation_group"
        )

    def errors(self) -> list[Any]:
        measured = self._columns("observations")

        return [
            self._errors.correlated(measured),
            self._errors.asymmetric(measured),
            self._errors.variances(list(measured)),
            self.choice("asymmetric_errors", choices.ASYMMETRIC_ERRORS),
            self._table("covariance", "n × n with no header, in the order of the measurements."),
            row(
                self.number("normalisation_error", "0.05 is 5%; or a column."),
                self.menu("normalisation_group", measured, "A data set's column."),
            ),
        ]

    def response(self) -> list[Any]:
        def put(text: str) -> None:
            self.session.draft.give_formula(self._name, "response", text.strip() or None, {})
            self.session.changed()

        box = pn.widgets.TextInput(
            label=label_of("response"),
            value=self.get("response") or "",
            placeholder="norm * simulator + offset",
            **WIDE,
        )
        explanation = (
            "Linear in the simulator. New names become parameters, with priors under Model."
        )
        return [self.field("response", on_change(box, put), explanation=explanation)]

    def rows(self) -> list[Any]:
        measured = self._columns("observations")
        values = Typed("value, or several with commas", _wanted_values)
        return [
            self.choice("sideways", choices.SIDEWAYS, then=self._rebuild),
            self._mapping("where", (measured, values), "Add a condition"),
            self.number("holdout", placeholder="such as 0.2"),
            self.chips("categorical", self.get("inputs"), aside="though they look like numbers"),
            self.chips(
                "stacked",
                [label_of(name) for name in _STACKABLE if name in table_roles(self._section)],
                'Each table gets a name, and the names become the column "dataset".',
                value=[label_of(name) for name in _STACKABLE if isinstance(self.get(name), dict)],
                put=self._stack,
            ),
        ]

    def campaign(self) -> list[Any]:
        draft, simulated = (
            self.session.draft,
            self._columns("design") or self._columns("simulations"),
        )

        def design_chosen(_: Any) -> None:
            # The errors are a table beside a design, and a column without one.
            errors = tables_in(self.get("simulation_error"))
            if errors and (errors[0] in draft.tables) != bool(self.get("design")):
                draft.shelve((*self.key, "simulation_error"))
            self._rebuild()

        names = [*self.get("inputs"), *draft.parameters_of(self._name), self.get("output")]
        sides = ({name: name for name in names if name}, simulated)
        return [
            self._table("design")
            if isinstance(self.get("design"), dict)
            else self.menu(
                "design",
                self.table_options(),
                "One row for each design point. The simulations are then a matrix of outputs.",
                then=design_chosen,
            ),
            self._table("grid", "If they are not the measured ones: a column for each input."),
            self.choice("matrix_rows", choices.MATRIX_ROWS),
            self._mapping("simulation_columns", sides, "Add a name"),
        ]

    def naming(self) -> list[Any]:
        name = pn.widgets.TextInput(label="Name", value=self._name, **WIDE)
        sides = ({name: name for name in self.get("inputs")}, Typed("unit"))
        return [
            row(
                on_change(name, self._rename),
                self.text("symbol"),
                self.text("unit"),
            ),
            self._mapping("input_units", sides, "Add a unit"),
            button("Remove this observable", self.session.remove_observable),
            html(hint("The set-up as it was stays under Recent set-ups.")),
        ]

    def _columns(self, name: str) -> dict[str, str]:
        tables = self.get(name)
        columns = ["dataset"] if isinstance(tables, dict) else []
        for table in tables_in(tables):
            sideways = self.get("sideways") and name in ("observations", "test")
            columns += self.session.store.preview(table, sideways=sideways).columns[:_MOST_CHIPS]
        return {column: column for column in columns}

    def _table(self, name: str, explanation: str = "") -> Field:
        options = self.table_options()

        def chosen(_: Any) -> None:
            guessing.fill_in_guesses(self.session.draft, self._name, self.session.store)
            self._rebuild()

        if not isinstance(self.get(name), dict):
            return self.menu(name, options, explanation, then=chosen)
        return self._mapping(name, (Typed("data set"), options), "Add a table")

    def _mapping(self, name: str, sides: Any, add_label: str) -> Field:
        editor = pairs(self.get(name).items(), sides, lambda p: self.put(name, dict(p)), add_label)
        return self.field(name, editor, label=label_of(name))

    def _stack(self, labels: list[str]) -> None:
        draft, names = self.session.draft, [n for n in _STACKABLE if label_of(n) in labels]
        for name in _STACKABLE:
            key, tables = (*self.key, name), tables_in(self.get(name))
            if name in names and not isinstance(self.get(name), dict):
                draft.unshelve(key, None)
                if tables_in(self.get(name))[:1] != tables or not isinstance(self.get(name), dict):
                    draft.put(key, {stem_of(table): table for table in tables})
            elif name not in names and isinstance(self.get(name), dict):
                draft.shelve(key)
                draft.put(key, tables[0] if tables else None)
        self.session.changed(reshape=True)

    def _simulator_fields(self, block: Block) -> list[Any]:
        def switch(to_formula: bool) -> None:
            draft = self.session.draft
            for name in _SIMULATION_KEYS:
                (draft.shelve if to_formula else draft.unshelve)((*self.key, name))
            if to_formula:
                draft.unshelve((*self.key, "formula"), "")
            else:
                draft.shelve((*self.key, "formula"))
            self.session.changed(reshape=True)

        has_formula = self.get("formula") is not None
        options = {"Table of simulations": False, "Formula": True}
        control = pn.widgets.RadioButtonGroup(options=options, value=has_formula, margin=0)
        fields = self._formula() if has_formula else self._simulations(block)
        return [bar(heading("Simulator"), on_change(control, switch)), *fields]

    def _output(self, columns: dict[str, str]) -> Field:
        def choose(output: str | None) -> None:
            guessing.choose_output(self.session.draft, self._name, output, self.session.store)
            self._rebuild()
            self.session.changed()

        menu = select({NOTHING: None, **columns}, self.get("output"), choose, label_of("output"))
        return self.field("output", menu)

    def _use_inputs(self, names: list[str]) -> None:
        self.session.draft.put((*self.key, "inputs"), names)
        self.session.draft.follow_columns(self._name)
        self._simulator.rebuild()  # since a column that is no input may be a parameter
        for fold in self.folds:
            fold.rebuild()
        self.session.changed()

    def _use_parameters(self, names: list[str]) -> None:
        self.session.draft.use_parameters(self._name, list(dict.fromkeys(names)))
        self.session.draft.follow_columns(self._name)
        self.session.changed()

    def _simulations(self, block: Block) -> list[Any]:
        simulated = self._columns("design") or self._columns("simulations")
        taken = {*self.get("inputs"), self.get("output"), *self.get("simulation_columns").values()}
        draft = self.session.draft
        offered = [*(name for name in simulated if name not in taken), *draft.names("parameters")]

        def errors_chosen(chosen: str | None) -> None:
            # The column may have been guessed to be a parameter, and cannot be both.
            if chosen in (parameters := draft.parameters_of(self._name)):
                self._use_parameters([name for name in parameters if name != chosen])
            block.rebuild()

        if self.get("design"):
            errors = self._table("simulation_error")
        else:
            spare = {name: name for name in simulated if name not in taken}
            errors = self.menu("simulation_error", spare, then=errors_chosen)
        offered = [name for name in offered if name != self.get("simulation_error")]
        stacked = isinstance(self.get("simulations"), dict)
        return [
            (column if stacked else row)(self._table("simulations"), errors),
            self.chips(
                "parameters",
                offered,
                value=draft.parameters_of(self._name),
                put=self._use_parameters,
            ),
        ]

    def _formula(self) -> list[Any]:
        names = ", ".join(self.session.draft.parameters_of(self._name))
        box = pn.widgets.TextInput(
            label=label_of("parameters"), value=names, placeholder="a, b", **WIDE
        )
        on_change(box, lambda text: self._use_parameters(split(text)))
        return [
            self.text("formula", parse=str.strip, placeholder="a + b * exp(-x)"),
            self.field("parameters", box),
        ]

    def _rename(self, name: str) -> None:
        session, name = self.session, name.strip()
        if not name or name in session.draft.names("observables"):
            session.notice = "An observable needs a name of its own."
            return
        session.draft.rename_observable(self._name, name)
        session.param.update(observable=name, notice="")
        session.changed()
