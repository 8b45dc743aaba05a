"""Controls bound to the keys of a problem file, each with room for what is wrong with it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import panel as pn
from markupsafe import Markup
from pydantic import BaseModel
from pydantic_core import PydanticUndefined

from kohlab.errors import Complaint
from kohlab_dashboard.parts.layout import WIDE, button, column, hint, html, write
from kohlab_dashboard.state.draft import Key
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.store import name_of

__all__ = [
    "Block",
    "Field",
    "Form",
    "Options",
    "as_number",
    "as_text",
    "folded",
    "on_change",
    "place_complaints",
    "select",
    "split",
]

# For each value: its label, and one line that explains it.
Options = Mapping[Any, tuple[str, str]]
Then = Callable[[Any], object]
NOTHING = "—"


def as_number(text: str) -> float | int | str | None:
    """What is not a number is kept as typed, so that the schema complains of it in its place."""
    for kind in (int, float):
        try:
            number = kind(text.replace("−", "-"))
            return number if math.isfinite(number) else text
        except (ValueError, OverflowError):
            continue
    return text.strip() or None


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def on_change(widget: Any, action: Then) -> Any:
    widget.param.watch(lambda event: action(event.new), "value")
    return widget


def select(
    options: Mapping[str, Any], value: Any, action: Then, label: str = ""
) -> pn.widgets.Select:
    """A menu that offers the present value even if it is no longer among the options."""
    choices = dict(options)
    if value not in choices.values():
        choices = {NOTHING if value is None else as_text(value): value} | choices
    # The widget holds only labels, since Panel shows the value None as a blank.
    shown = next(text for text, choice in choices.items() if choice == value)
    menu = pn.widgets.Select(label=label, options=list(choices), value=shown, **WIDE)
    return on_change(menu, lambda text: action(choices[text]))


class Field(pn.Column):
    """Controls, and under them an explanation or else the complaints about `key`."""

    def __init__(self, key: Key, *controls: Any, explanation: str = "", label: str = "") -> None:
        self._key, self._explanation = key, explanation
        self._note = html(hint(explanation))
        caption = [html(Markup('<p class="label">{}</p>').format(label))] if label else []
        classes = ["field", f"field-{key[-1]}"] if key[-1].isidentifier() else ["field"]
        super().__init__(
            *caption, *controls, self._note, css_classes=classes, styles={"min-width": "0"}, **WIDE
        )

    def explain(self, explanation: str) -> None:
        self._explanation = explanation
        self.complain([])

    def complain(self, messages: list[str]) -> None:
        fault = Markup('<p class="fault" role="alert">{}</p>').format("\n".join(messages))
        write(self._note, fault if messages else hint(self._explanation))


def place_complaints(
    page: pn.viewable.Viewable, complaints: Iterable[Complaint]
) -> list[Complaint]:
    """Put each beside its field, and return those whose field is not on show."""
    fields: dict[Key, Field] = {field._key: field for field in page.select(Field)}  # type: ignore[attr-defined, misc]
    messages: dict[Key, list[str]] = {key: [] for key in fields}
    homeless = []
    for complaint in complaints:
        starts = (complaint.key[:length] for length in range(len(complaint.key), 0, -1))
        if key := next((start for start in starts if start in fields), None):
            messages[key].append(complaint.message)
        else:
            homeless.append(complaint)
    for key, field in fields.items():
        field.complain(messages[key])
    return homeless


class Block:
    """A part of a form that can be built again by itself."""

    def __init__(
        self, session: Session, build: Callable[["Block"], list[Any]], panel: Any = None
    ) -> None:
        self._session, self._build = session, build
        self.panel = column() if panel is None else panel
        self.panel[:] = build(self)

    @pn.io.hold()
    def rebuild(self, *_: Any) -> None:
        self.panel[:] = self._build(self)
        self._session.param.trigger("fields_shown")


def folded(
    session: Session, title: str, build: Callable[[Block], list[Any]], in_use: Iterable[Key] = ()
) -> pn.Column:
    """Settings that most people never need. They are built only when unfolded.

    The title says so if any of the keys `in_use` is set, so that no setting acts unseen.
    """
    keys = list(in_use)

    def label() -> str:
        if title in session.opened:
            return f"▾ {title}"
        used = any(session.draft.get(key) is not None for key in keys)
        return f"▸ {title}{' (in use)' if used else ''}"

    def toggle() -> None:
        session.opened ^= {title}
        opener.label, content.panel.visible = label(), title in session.opened
        content.rebuild()

    opener = button(label(), toggle, css_classes=["link"], sizing_mode="stretch_width")
    content = Block(session, lambda block: build(block) if title in session.opened else [])
    content.panel.visible = title in session.opened
    return column(opener, content.panel, classes="tight divided")


class Form:
    """Makes the fields of one section, whose defaults come from its schema."""

    def __init__(self, session: Session, key: Key, schema: type[BaseModel]) -> None:
        self.session, self.key, self._schema = session, key, schema

    def keys(self, *names: str) -> list[Key]:
        return [(*self.key, name) for name in names]

    def get(self, name: str) -> Any:
        return self.session.draft.get((*self.key, name), self._default(name))

    def put(self, name: str, value: Any, then: Then | None = None) -> None:
        self.session.draft.put((*self.key, name), None if value == self._default(name) else value)
        if then:
            then(value)
        self.session.changed()

    def field(self, name: str, *controls: Any, explanation: str = "", label: str = "") -> Field:
        return Field((*self.key, name), *controls, explanation=explanation, label=label)

    def text(
        self,
        name: str,
        label: str,
        explanation: str = "",
        *,
        parse: Callable[[str], Any] = lambda text: text.strip() or None,
        placeholder: str = "",
        shown: str = "",
        then: Then | None = None,
    ) -> Field:
        box = pn.widgets.TextInput(
            label=label, value=shown or as_text(self.get(name)), placeholder=placeholder, **WIDE
        )
        on_change(box, lambda text: self.put(name, parse(text), then))
        return self.field(name, box, explanation=explanation)

    def number(self, name: str, label: str, explanation: str = "", **options: Any) -> Field:
        return self.text(name, label, explanation, parse=as_number, **options)

    def choice(
        self,
        name: str,
        label: str,
        options: Options,
        *,
        buttons: bool = False,
        then: Then | None = None,
    ) -> Field:
        labels, value = {text: value for value, (text, _) in options.items()}, self.get(name)

        def choose(value: Any) -> None:
            field.explain(options[value][1])
            self.put(name, value, then)

        if buttons:
            group = pn.widgets.RadioButtonGroup(options=labels, value=value, **WIDE)
            control, caption = on_change(group, choose), label
        else:
            control, caption = select(labels, value, choose, label), ""
        field = self.field(name, control, explanation=options[value][1], label=caption)
        return field

    def menu(
        self,
        name: str,
        label: str,
        options: Mapping[str, Any],
        explanation: str = "",
        *,
        then: Then | None = None,
    ) -> Field:
        """One of some columns or tables, or none."""
        choices = {NOTHING: None, **options}
        control = select(choices, self.get(name), lambda value: self.put(name, value, then), label)
        return self.field(name, control, explanation=explanation)

    def chips(
        self,
        name: str,
        label: str,
        options: Iterable[str],
        explanation: str = "",
        *,
        value: list[str] | None = None,
        put: Then | None = None,
    ) -> Field:
        """Any number of columns."""
        chosen = list(self.get(name) if value is None else value)
        control = pn.widgets.CheckBoxGroup(
            options=list(dict.fromkeys([*options, *chosen])),
            value=chosen,
            inline=True,
            css_classes=["chips"],
            **WIDE,
        )
        on_change(control, put or (lambda names: self.put(name, names)))
        return self.field(name, control, explanation=explanation, label=label)

    def table_options(self) -> dict[str, str]:
        options, seen = {}, Counter[str]()
        for table in self.session.draft.tables:
            name = name_of(table)
            seen[name] += 1
            options[name if seen[name] == 1 else f"{name} ({seen[name]})"] = table
        return options

    def _default(self, name: str) -> Any:
        default = self._schema.model_fields[name].get_default()
        return None if default is PydanticUndefined else default
