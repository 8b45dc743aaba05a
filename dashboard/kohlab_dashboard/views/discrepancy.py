"""What the user knows of the discrepancy, beside curves of what that allows."""

from functools import partial
from typing import Any

import panel as pn

from kohlab.figures.discrepancy import around_the_simulator
from kohlab.phrases import listed
from kohlab.problem.schema import Observable
from kohlab.untyped import Untyped
from kohlab_dashboard.parts.form import Block, Field, Form, as_number, as_text, on_change, select
from kohlab_dashboard.parts.layout import (
    WIDE,
    bar,
    button,
    card,
    column,
    heading,
    hint,
    html,
    page,
    row,
    write,
)
from kohlab_dashboard.parts.savable import SavablePlot
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.state.question import Question
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.sizes import SIZES, fresh_name, parsed
from kohlab_dashboard.views import choices
from kohlab_dashboard.views.columns import observable_picker
from kohlab_dashboard.views.messages import on_their_own
from kohlab_dashboard.views.model import kernel_fields
from kohlab_dashboard.views.priors import own_prior_fields

__all__ = ["DiscrepancyPage"]

_SLOTS = {"at": "Right at", "order": "Next power", "typical": "Typical value"}
_POWER = {"prior": "uniform", "low": 0, "high": 3}
_NATURAL = {"prior": "log_normal", "log_mean": 0, "log_sd": 0.5}  # coefficients of order 1
_FARTHEST_BREAKDOWN = 30  # times the largest input
_MOST_KINDS = 30


class DiscrepancyPage:
    def __init__(self, session: Session) -> None:
        self._session, self._stale = session, False
        self._question = Question(session.background, self.refresh)
        self._kind = Selector(session, "kind", self.refresh)
        self._plot, self._notes = SavablePlot(session, "discrepancy", live=False), html()
        self._drawn: Any = None
        self._form = Block(session, self._fields, card(width=400))
        back = button("Back to the model", lambda: session.param.update(view="model"))
        title = heading("What this allows", "draws of δ from its prior, about the simulator")
        drawing = card(
            bar(title, self._kind.panel, back), self._plot.panel, self._notes, classes=""
        )
        self.panel = page(self._form.panel, drawing)
        session.param.watch(
            lambda *_: setattr(self, "_stale", True), ["reshaped", "observable", "view"]
        )

    def refresh(self) -> None:
        session, dataset, name = self._session, self._session.dataset, self._session.observable
        if self._stale:
            self._stale = False
            self._form.rebuild()
        if session.complaints or dataset is None or name not in dataset.observables:
            self._drawn = None
            self._plot.say(on_their_own(session.complaints) or "The set-up is not complete.")
            write(self._notes, "")
            return
        if name in dataset.predicted:
            self._drawn = None
            self._plot.say(f"{name} is only predicted, so it has no discrepancy.")
            write(self._notes, "")
            return
        function = "kohlab.analysis.discrepancy_curves:discrepancy_curves"
        self._question.about(
            dataset.problem,
            lambda: session.workers.questions.submit(session.draft.id, function, dataset),
        )
        if (answer := self._question.answer) is None:
            if self._question.fault or not self._drawn:  # or the last curves stay meanwhile
                self._drawn = None
                self._plot.say(self._question.fault or "Drawing…")
            return
        measured = dataset.observables[name].observations
        named = len(measured.inputs.select_dtypes("number").columns) < len(measured.inputs.columns)
        kinds = list(dict.fromkeys(measured.sets))[:_MOST_KINDS] if named else []
        kind = self._kind.choose({own: own for own in kinds}) or ""
        if not self._drawn or self._drawn[0] is not answer or self._drawn[1:] != (name, kind):
            self._drawn = answer, name, kind
            figure = partial(around_the_simulator, dataset, name, answer[name], kind)
            self._plot.draw(figure, (id(answer), name, kind))
            at = listed(f"{key} = {value:.3g}" for key, value in answer[name].at.items())
            fit = f"The simulator is at {at}, its best fit beside this discrepancy. " * bool(at)
            write(self._notes, hint(f"{fit}The data should look like one of the pale curves."))

    def _fields(self, block: Block) -> list[Any]:
        session = self._session
        if not session.observable:
            return [heading("Discrepancy"), html(hint("Choose the data first."))]
        form = Form(session, ("observables", session.observable), Observable)
        key, numeric = (*form.key, "priors"), self._numeric()
        units = form.get("input_units")
        unit = "decades" if form.get("transform") == "log10" else form.get("unit")

        def prior(label: str, unit: str | None, *name: str) -> Any:
            return own_prior_fields(session, (*key, *name), label + f" ({unit})" * bool(unit))

        shaped = form.get("discrepancy_size") is not None
        named = len(numeric) < len(form.get("inputs"))
        return [
            bar(heading("Discrepancy"), observable_picker(session)),
            form.choice("discrepancy", choices.OWN_DISCREPANCIES, label="Kind"),
            *_SizeFields(form, block, numeric, self._typical()).fields(),
            kernel_fields(form, "discrepancy_kernel", "discrepancy_nu", choices.KERNELS),
            *([form.choice("separate_kinds", choices.SEPARATE_KINDS)] if named else []),
            column(heading("Priors", "in your units"), classes="divided"),
            prior("δ's sd, rms over the points", unit, "discrepancy_sd"),
            *([prior("or its sd over the size", None, "discrepancy_factor")] if shaped else []),
            *(
                prior(f"δ's length along {n}", units.get(n), "discrepancy_length", n)
                for n in numeric
            ),
            prior("Extra scatter σ", unit, "noise_sd"),
            Field(key),
        ]

    def _measured(self) -> Any:
        dataset = self._session.dataset
        data = dataset and dataset.observables.get(self._session.observable)
        return data and data.observations

    def _numeric(self) -> dict[str, tuple[float, float]]:
        """The inputs that are numbers, with their ranges."""
        measured = self._measured()
        columns = measured.inputs.select_dtypes("number").items() if measured else ()
        return {name: (float(own.min()), float(own.max())) for name, own in columns}

    def _typical(self) -> float:
        measured = self._measured()
        return float(f"{abs(measured.output).mean():.2g}") if measured else 1.0


class _SizeFields:
    def __init__(
        self, form: Form, block: Block, numeric: dict[str, tuple[float, float]], typical: float
    ) -> None:
        self._form, self._block, self._numeric, self._typical = form, block, numeric, typical
        self._kind, self._slots = parsed(form.get("discrepancy_size"))

    def fields(self) -> list[Any]:
        form, size = self._form, SIZES[self._kind]
        offered = {
            own.label: key
            for key, own in SIZES.items()
            if self._numeric or "input" not in own.slots
        }
        menu = select(offered, self._kind, self._choose, "Its size")
        fields: list[Any] = [form.field("size", menu, explanation=size.explanation)]
        slots = [self._slot(name) for name in size.slots if name != "new"]
        fields += [row(*slots, classes="bar")] if slots else []
        if self._kind != "same":
            box = pn.widgets.TextInput(
                label="δ's sd is proportional to", value=form.get("discrepancy_size"), **WIDE
            )
            on_change(box, lambda text: self._put(text.strip() or None))
            note = "A new name becomes a parameter. Its prior is on the Model page."
            fields.append(form.field("discrepancy_size", box, explanation=note))
        return fields

    def _slot(self, name: str) -> Any:
        def fill(value: Any) -> None:
            self._put(SIZES[self._kind].formula(self._slots | {name: value}))

        control: Any
        if name == "input":
            control = select({own: own for own in self._numeric}, self._slots[name], fill, "Input")
        else:
            control = pn.widgets.TextInput(label=_SLOTS[name], value=self._slots[name], **WIDE)
            on_change(control, lambda text: fill(as_text(as_number(text)) or "0"))
        return self._form.field(f"size_{name}", control)

    def _choose(self, kind: str) -> None:
        draft, size = self._form.session.draft, SIZES[kind]
        axis, (low, high) = next(iter(self._numeric.items()), ("", (0.0, 1.0)))
        simulated = [n for own in draft.names("observables") for n in draft.parameters_of(own)]
        new = fresh_name(size.new, [*simulated, *self._form.get("inputs")])
        slots = {"input": axis, "at": as_text(low), "order": 3, "typical": as_text(self._typical)}
        reach = max(abs(low), abs(high)) or 1.0
        prior: Untyped = {"prior": "log_uniform", "low": reach, "high": _FARTHEST_BREAKDOWN * reach}
        priors = (*self._form.key, "priors")
        if kind == "truncated":
            draft.shelve((*priors, "discrepancy_sd"))
            draft.unshelve((*priors, "discrepancy_factor"), dict(_NATURAL))
        else:
            draft.shelve((*priors, "discrepancy_factor"))
            draft.unshelve((*priors, "discrepancy_sd"))
        formula = size.formula(slots | {"new": new})
        if kind == "own":
            formula = f"1 * {before}" if (before := self._form.get("discrepancy_size")) else formula
        self._put(formula, prior if kind == "truncated" else _POWER)

    def _put(self, formula: str | None, prior: Untyped = _POWER) -> None:
        form = self._form
        form.session.draft.give_formula(form.key[1], "discrepancy_size", formula, prior)
        if formula is None:
            form.session.draft.shelve((*form.key, "priors", "discrepancy_factor"))
        form.session.changed()
        self._block.rebuild()
