"""The Model page: the variant, the priors, and when to stop."""

from functools import partial
from typing import Any

from kohlab.methods import variant_name
from kohlab.problem.kinds import DISCREPANCIES, NOISES, Kind, numbers_of
from kohlab.problem.schema import FitSettings, Hyperpriors, Observable, Problem
from kohlab_dashboard.parts.folding import Fold
from kohlab_dashboard.parts.form import Block, Field, Form, Options
from kohlab_dashboard.parts.labels import EMULATORS_MEAN
from kohlab_dashboard.parts.layout import (
    bar,
    button,
    card,
    column,
    empty,
    heading,
    headline,
    hint,
    html,
    page,
    row,
    write,
)
from kohlab_dashboard.parts.selector import Selector
from kohlab_dashboard.state.preview import Previews
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views import choices
from kohlab_dashboard.views.columns import observable_picker
from kohlab_dashboard.views.derived import derived_field
from kohlab_dashboard.views.joint_prior import joint_prior_fields
from kohlab_dashboard.views.priors import ParameterEditor, hyperprior_fields

__all__ = ["ModelPage", "kernel_fields"]

_PARAMETERS_SHOWN = 3
_EMULATOR = ("emulator", "emulator_transform", "kernel_form", "mean")
_OF_THE_EMULATOR = {*_EMULATOR, "kernel", "nu", "emulator_length", "emulator_sd", "nugget_sd"}


class ModelPage:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._fit = Form(session, ("fit",), FitSettings)
        self._stale, self._shows_emulator = False, True
        self._method, self._title = html(), html()
        self._pager = Selector(session, "parameters", self.refresh)
        self._editors: dict[str, ParameterEditor] = {}
        self._priors, self._priors_title, self._previews = column(), html(), Previews(session)
        self._blocks = [
            Block(session, self._variant, card(width=350)),
            Block(session, self._fitting, card(width=260)),
        ]
        check = button("Check against the data", lambda: session.param.update(view="priors"))
        priors = card(
            bar(self._priors_title, self._pager.panel, check),
            self._priors,
            classes="scrolls priors",
        )
        self.panel = page(self._blocks[0].panel, priors, self._blocks[1].panel)
        session.param.watch(self._mark_stale, ["reshaped", "observable"])
        session.param.watch(self._after_discrepancy, "view")

    def refresh(self) -> None:
        if self._stale:
            self._stale, self._editors = False, {}
            for block in self._blocks:
                block.rebuild()
        elif self._needs_emulator() and not self._shows_emulator:
            self._blocks[0].rebuild()
        self._turn_to_sought()
        names = self._pager.page(self._session.draft.names("parameters"), _PARAMETERS_SHOWN)
        if names != tuple(self._editors) or not names:
            self._editors = {name: ParameterEditor(self._session, name) for name in names}
            none: Any = html(empty("No parameters yet", "Choose them on the Data page."))
            self._priors[:] = [editor.panel for editor in self._editors.values()] or [none]
            self._session.param.trigger("fields_shown")
        preview = self._previews.current()
        write(
            self._priors_title, headline("Priors", preview.note if preview else "before these data")
        )
        for editor in self._editors.values():
            editor.refresh(preview)
        draft, common = self._session.draft, self._fit.get("discrepancy")
        own = [
            draft.get(("observables", n, "discrepancy"), common) for n in draft.names("observables")
        ]
        variant = variant_name(self._fit.get("scheme"), *own or [common])
        write(self._title, headline("Statistical model", f"variant {variant}"))
        name, explanation = choices.METHODS[self._fit.get("method")]
        write(
            self._method, hint(f"{name} is the method, chosen beside the Fit button. {explanation}")
        )

    def _turn_to_sought(self) -> None:
        session, names = self._session, self._session.draft.names("parameters")
        key = list(session.sought or ())
        if key[:1] == ["parameters"] and key[1:] and key[1] in names:
            start = names.index(key[1]) // _PARAMETERS_SHOWN * _PARAMETERS_SHOWN
            shown = ", ".join(names[start : start + _PARAMETERS_SHOWN])
            session.menus = session.menus | {"model.parameters": shown}

    def _mark_stale(self, *_: Any) -> None:
        self._stale = True

    def _after_discrepancy(self, event: Any) -> None:
        """That page shares a control with this one."""
        self._stale |= event.old == "discrepancy"

    def _needs_emulator(self) -> bool:
        """A formula has none. But a setting at fault needs its control, to be mended."""
        session = self._session
        return session.draft.is_emulated(session.observable) or any(
            complaint.key[:2] == ("observables", session.observable)
            and _OF_THE_EMULATOR.intersection(complaint.key[2:])
            for complaint in session.complaints
        )

    def _variant(self, _: Block) -> list[Any]:
        session, fit = self._session, self._fit
        fields = [
            self._title,
            fit.choice("scheme", choices.SCHEMES, buttons=True),
            fit.choice("discrepancy", choices.DISCREPANCIES),
            button(
                "Say what you know of it…",
                lambda: session.param.update(view="discrepancy"),
                sizing_mode="stretch_width",
            ),
        ]
        emulated = self._shows_emulator = self._needs_emulator()
        if not session.observable:
            return fields
        form = Form(session, ("observables", session.observable), Observable)
        return [
            *fields,
            column(bar(heading("Observable"), observable_picker(session)), classes="divided"),
            *([kernel_fields(form, "kernel", "nu", choices.EMULATOR_KERNELS)] if emulated else []),
            kernel_fields(form, "discrepancy_kernel", "discrepancy_nu", choices.KERNELS),
            *_numbers(form, DISCREPANCIES),
            Fold(
                session,
                "Emulator, kernel forms and means" if emulated else "Discrepancy's form and mean",
                lambda _: [*(_emulator(form) if emulated else []), _discrepancy(form)],
                form.keys(*(_EMULATOR if emulated else ()), "discrepancy_form", "discrepancy_mean"),
            ),
            Fold(
                session,
                "Noise",
                lambda _: _noise(form),
                form.keys("extra_noise", "noise"),
                form.keys(*numbers_of(NOISES)),
            ),
            Fold(
                session,
                "Hyperpriors",
                lambda _: _hyperpriors(fit, form, emulated),
                [*fit.keys("hyperpriors"), *form.keys("hyperpriors")],
            ),
        ]

    def _fitting(self, _: Block) -> list[Any]:
        session, fit = self._session, self._fit
        constraints = Form(session, (), Problem)
        return [
            heading("Fitting"),
            self._method,
            fit.number("min_ess", "The fit goes on until it has these."),
            fit.number(
                "max_seconds",
                "Then it stops, and can be resumed.",
            ),
            fit.number("seed", "The same seed gives the same draws."),
            _constraints(constraints),
            Fold(session, "Joint prior", partial(joint_prior_fields, session), [("joint_prior",)]),
            Fold(session, "Derived quantities", lambda _: [derived_field(session)], [("derived",)]),
            Fold(
                session,
                "More about the method",
                lambda _: _method_options(fit),
                fit.keys("chains", "family", "emulator_uncertainty", "predict_at", "phi"),
            ),
        ]


def kernel_fields(form: Form, name: str, nu: str, kernels: Options) -> Any:
    def build(block: Block) -> list[Any]:
        def chosen(kernel: str) -> None:
            draft, key = form.session.draft, (*form.key, nu)
            if kernel == "matern":
                draft.unshelve(key, 2.0)
            else:
                draft.shelve(key)
            block.rebuild()

        smoothness = [form.number(nu)] if form.get(name) == "matern" else []
        return [form.choice(name, kernels, then=chosen), *smoothness]

    return Block(form.session, build, row()).panel


def _emulator(form: Form) -> list[Any]:
    return [
        form.choice("emulator", choices.EMULATORS),
        form.choice("emulator_transform", choices.EMULATOR_TRANSFORMS),
        row(
            form.choice("kernel_form", choices.KERNEL_FORMS),
            form.choice("mean", choices.EMULATOR_MEANS, label=EMULATORS_MEAN),
        ),
    ]


def _discrepancy(form: Form) -> Any:
    return row(
        form.choice("discrepancy_form", choices.KERNEL_FORMS),
        form.choice("discrepancy_mean", choices.MEANS),
    )


def _numbers(form: Form, kinds: dict[str, Kind]) -> list[Field]:
    return [form.number(key, number.explanation) for key, number in numbers_of(kinds).items()]


def _noise(form: Form) -> list[Any]:
    return [
        form.choice("extra_noise", choices.EXTRA_NOISE, buttons=True),
        row(
            form.choice("noise", choices.NOISES),
            *_numbers(form, NOISES),
        ),
    ]


def _hyperpriors(fit: Form, form: Form, emulated: bool) -> list[Any]:
    return [
        fit.choice("hyperpriors", choices.PRESETS, label="Preset, for all observables"),
        html(hint("In scaled units: inputs on [0, 1], and outputs standardised.")),
        *(
            hyperprior_fields(form.session, (*form.key, "hyperpriors", name))
            for name in Hyperpriors.model_fields
            if emulated or name not in _OF_THE_EMULATOR
        ),
    ]


def _constraints(form: Form) -> Field:
    return form.text(
        "constraints",
        "On the parameters. Separate them with semicolons.",
        parse=lambda text: [part.strip() for part in text.split(";") if part.strip()],
        placeholder="such as a < b",
        shown="; ".join(form.get("constraints")),
    )


def _method_options(fit: Form) -> list[Any]:
    return [
        fit.number("chains"),
        fit.choice("family", choices.VI_FAMILIES),
        fit.choice("emulator_uncertainty", choices.EMULATOR_UNCERTAINTY),
        fit.choice("predict_at", choices.PREDICT_AT),
        fit.number("phi", "1 / length scale. Left blank, it grows with the data."),
    ]
