"""Controls bound to the keys of a problem file, each with room for what is wrong with it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import panel as pn
from markupsafe import Markup
from pydantic import BaseModel
from pydantic_core import PydanticUndefined

from kohlab_dashboard.parts.labels import label_of
from kohlab_dashboard.parts.layout import WIDE, column, hint, html, write
from kohlab_dashboard.state.draft import Key
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.store import name_of

__all__ = [
    "NOTHING",
    "Block",
    "Field",
    "Form",
    "Options",
    "as_number",
    "as_text",
    "fault",
    "on_change",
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
        except ValueError, OverflowError:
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


def fault(messages: list[str]) -> Markup:
    return Markup('<p class="fault" role="alert">{}</p>').format("\n".join(messages))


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

    @property
    def key(self) -> Key:
        return self._key

    def explain(self, explanation: str) -> None:
        self._explanation = explanation
        self.complain([])

    def complain(self, messages: list[str]) -> None:
        write(self._note, fault(messages) if messages else hint(self._explanation))


class Block:
    """A part of a form that can be built again by itself."""

    def __init__(
        self, session: Session, build: Callable[[Block], list[Any]], panel: Any = None
    ) -> None:
        self._session, self._build = session, build
        self.panel = column() if panel is None else panel
        self.panel[:] = build(self)

    @pn.io.hold()
    def rebuild(self, *_: Any) -> None:
        self.panel[:] = self._build(self)
        self._session.param.trigger("fields_shown")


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
        explanation: str = "",
        *,
        parse: Callable[[str], Any] = lambda text: text.strip() or None,
        placeholder: str = "",
        shown: str = "",
        then: Then | None = None,
    ) -> Field:
        value = shown or as_text(self.get(name))
        box = pn.widgets.TextInput(
            label=label_of(name), value=value, placeholder=placeholder, **WIDE
        )
        on_change(box, lambda text: self.put(name, parse(text), then))
        return self.field(name, box, explanation=explanation)

    def number(self, name: str, explanation: str = "", **options: Any) -> Field:
        return self.text(name, explanation, parse=as_number, **options)

    def choice(
        self,
        name: str,
        options: Options,
        *,
        label: str = "",
        buttons: bool = False,
        then: Then | None = None,
    ) -> Field:
        labels, value = {text: value for value, (text, _) in options.items()}, self.get(name)
        label = label or label_of(name)

        def explanation(value: Any) -> str:
            return options[value][1] if value in options else ""

        def choose(value: Any) -> None:
            field.explain(explanation(value))
            self.put(name, value, then)

        if buttons:
            group = pn.widgets.RadioButtonGroup(options=labels, value=value, **WIDE)
            control, caption = on_change(group, choose), label
        else:
            control, caption = select(labels, value, choose, label), ""
        field = self.field(name, control, explanation=explanation(value), label=caption)
        return field

    def menu(
        self,
        name: str,
        options: Mapping[str, Any],
        explanation: str = "",
        *,
        then: Then | None = None,
    ) -> Field:
        """One of some columns or tables, or none."""
        choices, label = {NOTHING: None, **options}, label_of(name)
        control = select(choices, self.get(name), lambda value: self.put(name, value, then), label)
        return self.field(name, control, explanation=explanation)

    def chips(
        self,
        name: str,
        options: Iterable[str],
        explanation: str = "",
        *,
        aside: str = "",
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
        label = ", ".join(filter(None, [label_of(name), aside]))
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
