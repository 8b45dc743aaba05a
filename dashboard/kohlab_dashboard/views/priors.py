"""The prior editors of parameters and hyperparameters."""

import math
from functools import partial
from typing import Any

import panel as pn
from pydantic import ValidationError

from kohlab.figures.posterior import density
from kohlab.figures.style import axis_label
from kohlab.priors import quantile
from kohlab.problem.kinds import PRIORS, numbers_of
from kohlab.problem.schema import OwnPrior, Parameter, Prior
from kohlab_dashboard.parts.form import Block, Field, Form, Options, as_number, on_change, split
from kohlab_dashboard.parts.labels import label_of
from kohlab_dashboard.parts.layout import bar, column, heading, row
from kohlab_dashboard.parts.savable import SavablePlot
from kohlab_dashboard.state.draft import Key, tables_in
from kohlab_dashboard.state.preview import Preview
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views import choices

__all__ = ["ParameterEditor", "hyperprior_fields", "own_prior_fields"]

_FIRST_RATIO = 1000  # between the limits of a log-uniform prior, until the user gives theirs
_SPANNING = 10  # the ratio of its limits at which a prior is said to span decades
_POSITIVE: Options = {
    name: choices.PRIORS[name]
    for name, kind in PRIORS.items()
    if kind.support[0] >= 0 or "low" in kind.keys
}
_KIND_KEYS = {"Free": "prior", "Fixed": "fixed", "Levels": "levels"}


class ParameterEditor:
    """One parameter: free, fixed or with levels, and its prior drawn beside it."""

    def __init__(self, session: Session, name: str) -> None:
        self._session, self._name = session, name
        self._form = Form(session, ("parameters", name), Parameter)
        self._plot = SavablePlot(session, "prior", height=165)
        self._plot.panel.max_width = 520
        self._drawn: Any = None
        self._preview: Preview | None = None
        self._fields = Block(session, self._build, column(width=330, classes="field"))
        self.panel = row(self._fields.panel, self._plot.panel, classes="stack divided")
        # On a narrow screen the density goes under its numbers.
        self.panel.styles = {**self.panel.styles, "flex-wrap": "wrap"}
        self._plot.panel.styles = {**self._plot.panel.styles, "min-width": "180px"}

    def refresh(self, preview: Preview | None) -> None:
        parameter = self._parameter()
        draws = (
            {label: t for label, t in preview.draws.items() if self._name in t} if preview else {}
        )
        if parameter is None:
            self._plot.say("The density appears once the prior is complete.")
        elif parameter.fixed is not None:
            self._plot.say(f"Held at {parameter.fixed:g}.")
        elif self._name in self._session.draft.get(("joint_prior", "parameters"), ()):
            self._plot.say("It has the joint prior, within any limits that are given here.")
            parameter = None
        elif parameter != self._drawn or preview is not self._preview:
            label = axis_label(self._name, parameter.symbol, parameter.unit)
            figure = partial(density, draws, self._name, parameter, label, legend=bool(draws))
            symbols = [parameter.symbol] if parameter.symbol else []
            self._plot.draw(figure, (label, bool(draws)), symbols=symbols)
        self._drawn, self._preview = parameter, preview

    def _parameter(self) -> Parameter | None:
        try:
            parameter = Parameter(**self._session.draft.get(self._form.key, {}))
        except ValidationError:
            return None
        if parameter.prior or parameter.levels or parameter.fixed is not None:
            return parameter
        dataset = self._session.dataset
        return dataset.parameters.get(self._name) if dataset else None

    def _kind(self) -> str:
        given = (kind for kind in ("Fixed", "Levels") if self._form.get(kind.lower()) is not None)
        return next(given, "Free")

    def _families(self) -> Options:
        draft = self._session.draft
        simulated = any(
            draft.is_emulated(observable) and self._name in draft.parameters_of(observable)
            for observable in draft.names("observables")
        )
        return choices.PRIORS if simulated else {**choices.PRIORS, None: ("Not chosen yet", "")}

    def _build(self, block: Block) -> list[Any]:
        form, kind = self._form, self._kind()
        switch = pn.widgets.RadioButtonGroup(options=list(_KIND_KEYS), value=kind, margin=0)
        naming = [form.text("symbol"), form.text("unit")]
        for field in naming:
            field.param.update(sizing_mode=None, width=62)
        if kind == "Fixed":
            # A blank stays a blank, or the parameter would be free while shown as fixed.
            value = form.text("fixed", parse=lambda text: as_number(text) if text.strip() else "")
            fields = [row(value, *naming, classes="bar")]
        elif kind == "Levels":
            levels = form.text(
                "levels",
                "For the methods χ², L2 and KO.",
                parse=lambda text: [as_number(part) for part in split(text)],
            )
            fields = [row(levels, *naming, classes="bar")]
        else:
            family, *numbers = _prior_fields(form, self._families(), block, lambda: self._drawn)
            fields = [row(family, *naming, classes="bar"), *numbers, *self._members(block)]
        title = bar(heading(self._name), on_change(switch, self._switch))
        return [title, *fields, Field(form.key)]

    def _members(self, block: Block) -> list[Any]:
        """Offered only where the measurements have a column of names."""
        form, columns = self._form, _columns_of_names(self._session)

        def chosen(per: str | None) -> None:
            (self._session.draft.unshelve if per else self._session.draft.shelve)(
                (*form.key, "pooled")
            )
            block.rebuild()

        pooled = [form.choice("pooled", choices.POOLED)] if form.get("per") else []
        return [row(form.menu("per", columns, then=chosen), *pooled)] if columns or pooled else []

    def _switch(self, kind: str) -> None:
        draft, (low, middle, high) = self._session.draft, _spread(self._drawn)
        for name in (*_numbers_of(self._form), "per", "pooled", _KIND_KEYS[self._kind()]):
            draft.shelve((*self._form.key, name))
        first_values = {"fixed": middle, "levels": sorted({low, middle, high})}
        draft.unshelve((*self._form.key, _KIND_KEYS[kind]), first_values.get(_KIND_KEYS[kind]))
        for name in _numbers_of(self._form):  # and not those of a family chosen before it
            draft.unshelve((*self._form.key, name))
        self._fields.rebuild()
        self._session.changed()


def _columns_of_names(session: Session) -> dict[str, str]:
    """Data sets, text, and whole numbers that repeat, such as those of shots."""
    found = []
    for section in session.draft.settings.get("observables", {}).values():
        tables = section.get("observations")
        found += ["dataset"] * isinstance(tables, dict)
        for table in tables_in(tables):
            for name, cells in session.store.preview(table).head.items():
                whole = cells.dtype.kind != "f" or (cells % 1 == 0).all()
                found += [str(name)] * bool(whole and cells.duplicated().any())
    return {name: name for name in found}


def hyperprior_fields(session: Session, key: Key) -> pn.Column:
    form, options = Form(session, key, Prior), {None: ("From the preset", ""), **_POSITIVE}

    def build(block: Block) -> list[Any]:
        return [*_prior_fields(form, options, block, lambda: None, label_of(key[-1])), Field(key)]

    return Block(session, build, column(classes="field")).panel


def own_prior_fields(session: Session, key: Key, label: str) -> pn.Column:
    """Of an sd or a length in the user's units, which may also be fixed."""
    form, options = Form(session, key, OwnPrior), {None: ("From the data's scale", ""), **_POSITIVE}

    def build(block: Block) -> list[Any]:
        def fix(value: Any) -> None:
            session.draft.put(key, None if value is None else {"fixed": value})
            block.rebuild()

        family, numbers = _prior_fields(form, options, block, lambda: None, label)
        if form.get("prior"):
            session.draft.put((*key, "fixed"), None)
            return [family, numbers, Field(key)]
        fixed = form.number("fixed", placeholder="or fix it", then=fix)
        fixed.param.update(sizing_mode=None, width=90)
        return [row(family, fixed, classes="bar"), Field(key)]

    return Block(session, build, column(classes="field")).panel


def _prior_fields(
    form: Form, options: Options, block: Block, before: Any, label: str = ""
) -> list[Any]:
    is_hyperprior = form.key[0] == "observables"

    def change_family(family: str | None) -> None:
        draft, first_values = form.session.draft, _first_values(before())
        needed = [number.key for number in PRIORS[family].numbers] if family in PRIORS else []
        for name in first_values:
            key = (*form.key, name)
            if name in _numbers_of(form):
                wanted = name in needed or (name == "low" and is_hyperprior)
                draft.unshelve(key, first_values[name] if wanted else None)
            else:
                draft.shelve(key)
        if family == "log_uniform":
            _make_positive(form)
        if is_hyperprior and family is None:
            others = draft.get(form.key[:-1])
            del others[form.key[-1]]
            draft.put(form.key[:-1], others or None)
        block.rebuild()

    family = form.choice("prior", options, label=label, then=change_family)
    return [family, row(*map(form.number, _numbers_of(form)), classes="bar")]


def _make_positive(form: Form) -> None:
    """The limits of the family before may have no logarithm."""
    low, high = form.get("low"), form.get("high")
    if isinstance(low, int | float) and isinstance(high, int | float) and low <= 0:
        high = high if high > 0 else -low or 1.0
        form.session.draft.put((*form.key, "low"), float(f"{high / _FIRST_RATIO:.6g}"))
        form.session.draft.put((*form.key, "high"), high)


def _numbers_of(form: Form) -> list[str]:
    kind = PRIORS.get(form.get("prior"))
    return kind.keys if kind else []


def _spread(parameter: Parameter | None) -> tuple[float, float, float]:
    """A low, middle and high value of a prior, rounded to what its width makes worth showing."""
    if parameter is None or parameter.prior is None:
        return 0.0, 0.5, 1.0
    low, middle, high = map(float, quantile(parameter, [0.001, 0.5, 0.999]))
    # Decades near zero are no part of the width, and yet the answer may lie in them.
    if parameter.low is not None and 0 < parameter.low * _SPANNING < high:
        return _two_digits(parameter.low), _two_digits(middle), _two_digits(high)
    digits = 1 - math.floor(math.log10(high - low)) if 0 < high - low < math.inf else 0
    return round(low, digits), round(middle, digits), round(high, digits)


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _first_values(before: Parameter | None) -> dict[str, float]:
    """Where the numbers of a newly chosen family start: near the prior that it replaces."""
    low, middle, high = _spread(before)
    size = abs(middle) or high - low or 1.0
    values = {"sd": (high - low) / 4, "log_mean": math.log(size), "rate": 2 / size}
    rounded = {name: _two_digits(value) for name, value in values.items()}
    usual = {key: number.default for key, number in numbers_of(PRIORS).items()}
    return usual | {"low": low, "mean": middle, "high": high, **rounded}
