"""A small menu of what to look at, whose options follow the data."""

from collections.abc import Callable, Mapping
from typing import Any

import panel as pn

from kohlab_dashboard.parts.form import on_change

__all__ = ["Selector"]


class Selector:
    def __init__(self, chosen: Callable[[], None], *, width: int = 160) -> None:
        self._resetting = False
        self.panel = pn.widgets.Select(options={}, width=width, margin=0, visible=False)
        on_change(self.panel, lambda _: None if self._resetting else chosen())

    def choose(self, options: Mapping[str, Any], *, always: bool = False) -> Any:
        """The user's choice, or the first option if the options are new. One option is no menu."""
        if list(options.items()) != list(self.panel.options.items()):
            self._resetting = True
            self.panel.param.update(
                options=dict(options),
                value=next(iter(options.values()), None),
                visible=len(options) > (0 if always else 1),
            )
            self._resetting = False
        return self.panel.value if options else None

    def page(self, names: list[str], size: int) -> tuple[str, ...]:
        """The chosen few of many names."""
        pages = [tuple(names[start : start + size]) for start in range(0, len(names), size)]
        return self.choose({", ".join(page): page for page in pages}) or ()
