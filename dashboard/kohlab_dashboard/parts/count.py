"""A box for a whole number, which says so when what is typed will not do."""

from collections.abc import Callable
from typing import Any

import panel as pn

from kohlab.errors import InputError
from kohlab_dashboard.parts.form import as_number, fault, on_change
from kohlab_dashboard.parts.layout import column, html, write

__all__ = ["Count"]


class Count:
    """Panel's IntInput puts back its old value without a word."""

    def __init__(
        self, label: str, value: int, most: int, changed: Callable[[], None] = lambda: None
    ) -> None:
        self._label, self._most, self._changed = label, most, changed
        self._box: Any = pn.widgets.TextInput(label=label, value=str(value), width=120, margin=0)
        self._note = html()
        on_change(self._box, self._check)
        self.panel = column(self._box, self._note, classes="field count")

    @property
    def fault(self) -> str | None:
        number = as_number(self._box.value)
        if isinstance(number, int | float) and number % 1 == 0 and 1 <= number <= self._most:
            return None
        return f"{self._label} must be a whole number from 1 to {self._most:,}."

    @property
    def value(self) -> int:
        if self.fault:
            raise InputError(self.fault)
        return int(float(self._box.value))

    def _check(self, _: str) -> None:
        write(self._note, fault([self.fault]) if self.fault else "")
        self._changed()
