"""Markup whose buttons and boxes answer to Python. A widget for each cell would take seconds."""

from collections.abc import Callable
from typing import Any

import param
from markupsafe import Markup
from panel.custom import JSComponent

__all__ = ["Sheet", "action", "entry_box", "tick_box"]

Act = Callable[[str, str, Any], None]


class Sheet(JSComponent):
    """Calls `act(action, key, value)`. All three come from the browser, and are only text."""

    content: Any = param.String("")

    _esm = """
    export function render({model}) {
      const box = document.createElement("div")
      const focused = () => box.querySelector(":focus")
      let drawn = null
      const draw = () => {
        const held = focused()
        if (drawn === model.content || (held?.type == "text" && held.value != held.defaultValue))
          return  // never under the hands of someone who is typing
        const caret = [held?.selectionStart, held?.selectionEnd]
        box.innerHTML = drawn = model.content
        const twin = held && [...box.querySelectorAll("[data-action]")].find(({dataset}) =>
          dataset.action == held.dataset.action && dataset.key == held.dataset.key)
        twin?.focus({preventScroll: true})
        if (twin?.type == "text") twin.setSelectionRange(...caret)
      }
      const send = ({dataset}, value) => model.send_msg([dataset.action, dataset.key, value])
      box.onclick = ({target}) => { if (target.matches("button")) send(target, null) }
      box.onchange = ({target}) => {
        if (target.type == "text") target.defaultValue = target.value
        send(target, target.type == "checkbox" ? target.checked : target.value)
      }
      model.on("content", draw)
      model.on("msg:custom", () => { drawn = null; draw() })
      draw()
      return box
    }
    """

    def __init__(self, act: Act, classes: str = "") -> None:
        super().__init__(
            sizing_mode="stretch_both",
            margin=0,
            css_classes=["scrolls-both", *classes.split()],
            styles={"min-width": "0", "min-height": "0"},
        )
        self._act = act

    def write(self, content: Markup) -> None:
        self.content = str(Markup.escape(content))

    def put_back(self) -> None:
        """Undo what was typed, since it was refused."""
        self._send_msg("")

    def _handle_msg(self, data: Any) -> None:
        name, key, value = data
        self._act(str(name), str(key), value)


def action(name: str, key: str, label: str) -> Markup:
    markup = Markup('<button class="act" data-action="{}" data-key="{}">{}</button>')
    return markup.format(name, key, label)


def tick_box(name: str, key: str, label: str, checked: bool) -> Markup:
    markup = Markup('<input type="checkbox" data-action="{}" data-key="{}" aria-label="{}"{}>')
    return markup.format(name, key, label, " checked" if checked else "")


def entry_box(name: str, key: str, value: str, placeholder: str) -> Markup:
    markup = Markup(
        '<input type="text" class="entry" data-action="{0}" data-key="{1}" value="{2}" '
        'title="{2}" placeholder="{3}" aria-label="{0}" maxlength="2000">'
    )
    return markup.format(name, key, value, placeholder)
