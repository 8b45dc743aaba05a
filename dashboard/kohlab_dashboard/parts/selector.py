"""A small menu of what to look at, whose options follow the data."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from kohlab.data.types import ObservableData
from kohlab_dashboard.parts.form import on_change
from kohlab_dashboard.parts.layout import menu
from kohlab_dashboard.state.session import Session

__all__ = ["Selector", "by_spread"]

_LONGEST_LIST = 24  # characters


class Selector:
    """The session keeps the choice under the page's name and `name`, and so does the link."""

    def __init__(self, session: Session, name: str, chosen: Callable[[], None]) -> None:
        self._session, self._key, self._chosen = session, f"{session.view}.{name}", chosen
        self._resetting = False
        self.panel = menu(visible=False)
        on_change(self.panel, self._remember)

    def choose(self, options: Mapping[str, object], *, always: bool = False) -> Any:
        """The user's choice if it is on offer, or else the first option. One option is no menu."""
        kept = self._session.menus.get(self._key)
        label = kept if kept in options else next(iter(options), None)
        self._resetting = True
        self.panel.param.update(
            options=list(options), value=label, visible=len(options) > (0 if always else 1)
        )
        self._resetting = False
        return None if label is None else options[label]

    def observable(self, data: Mapping[str, ObservableData]) -> str:
        """The chosen observable, which at first is the one with the most measurements."""
        by_size = sorted(data, key=lambda name: -len(data[name].observations.output))
        return self.choose({name: name for name in by_size})

    def page(self, names: list[str], size: int) -> tuple[str, ...]:
        """The chosen few of many names."""
        pages = [tuple(names[start : start + size]) for start in range(0, len(names), size)]
        return self.choose({_title(page): page for page in pages}) or ()

    def _remember(self, label: str) -> None:
        if not self._resetting:
            self._session.menus = self._session.menus | {self._key: label}
            self._chosen()


def by_spread(inputs: pd.DataFrame) -> list[str]:
    """The input with the most distinct values first, since it spreads the points out best."""
    return sorted(inputs.columns, key=lambda column: -inputs[column].nunique())


def _title(names: tuple[str, ...]) -> str:
    whole = ", ".join(names)
    return whole if len(whole) <= _LONGEST_LIST or len(names) < 3 else f"{names[0]} … {names[-1]}"
