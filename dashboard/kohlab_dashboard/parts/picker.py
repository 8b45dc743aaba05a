"""Tick boxes for any choice among some names."""

from collections.abc import Callable, Sequence

import panel as pn

from kohlab_dashboard.parts.form import on_change
from kohlab_dashboard.parts.layout import WIDE, button, row
from kohlab_dashboard.state.session import Session

__all__ = ["Picker"]

_SEPARATOR = "\t"  # which no name holds


class Picker:
    """The session keeps the choice, as it does a `Selector`'s. A button ticks the first `most`."""

    def __init__(self, session: Session, name: str, chosen: Callable[[], None], most: int) -> None:
        self._session, self._key, self._chosen = session, f"{session.view}.{name}", chosen
        self._most, self._resetting = most, False
        self._names: list[str] = []
        self._boxes = pn.widgets.CheckBoxGroup(inline=True, css_classes=["chips"], **WIDE)
        on_change(self._boxes, self._remember)
        self._all = button("", lambda: self._remember(self._names[:most]))
        self.panel = row(self._boxes, self._all, classes="bar chrome")
        self.panel.visible = False

    def choose(self, names: Sequence[str], default: Callable[[], list[str]]) -> list[str]:
        """Those of the user's choice that are on offer or, without any, the `default`."""
        kept = self._session.menus.get(self._key, "").split(_SEPARATOR)
        self._names, self._resetting = list(names), True
        ticked = [name for name in names if name in kept] or default()
        self._boxes.param.update(options=self._names, value=ticked)
        self._all.label = "All" if len(names) <= self._most else f"First {self._most}"
        self._resetting, self.panel.visible = False, True
        return ticked

    def _remember(self, ticked: list[str]) -> None:
        if not self._resetting:
            self._session.menus = self._session.menus | {self._key: _SEPARATOR.join(ticked)}
            self._chosen()
