"""A tab's view of the saved runs: the list, the selection, the bin, and what can be undone."""

from collections.abc import Callable
from typing import Any

import param

from kohlab.errors import InputError
from kohlab_dashboard.state.background import Background
from kohlab_dashboard.state.library import Entry, Library

__all__ = ["RunList"]

_SECONDS_BETWEEN_LOOKS = 1.0
_RUNS_A_SECOND = 100


class RunList(param.Parameterized):
    entries: Any = param.Parameter(None, doc="Every Entry, once the folder has been read")
    binned: Any = param.List([], doc="An Entry for each run in the bin")
    selected: Any = param.List([], doc="The keys of the runs to compare")
    deleted: Any = param.List([], doc="For each deletion here, the run's name and key in the bin")

    def __init__(
        self, library: Library, background: Background, refuse: Callable[[Exception], None]
    ) -> None:
        super().__init__()
        self._library, self._background, self._refuse = library, background, refuse
        self._turn = 0
        self.on_show = False

    @property
    def chosen(self) -> list[Entry]:
        """In the order in which they were selected."""
        by_key = {entry.key: entry for entry in self.entries or []}
        return [by_key[key] for key in self.selected if key in by_key]

    def look(self) -> None:
        """Read the folder, and go on doing so while the list is on show and a fit is under way."""
        self._turn += 1
        turn, library = self._turn, self._library

        def again() -> None:
            if turn == self._turn and self.on_show:
                self.look()

        def show(found: tuple[list[Entry], list[Entry]]) -> None:
            if turn != self._turn:
                return
            entries, binned = found
            if (entries, binned) != (self.entries, self.binned):
                self.param.update(entries=entries, binned=binned)
            if self._background.served and any(entry.progress.active for entry in entries):
                # A long list is read less often, so that it takes little from the fits.
                wait = max(_SECONDS_BETWEEN_LOOKS, (len(entries) + len(binned)) / _RUNS_A_SECOND)
                self._background.later(wait, again)

        self._background.run(lambda: (library.entries(), library.binned()), show, self._refuse)

    def select(self, key: str, wanted: bool) -> None:
        self.selected = [other for other in self.selected if other != key] + [key] * wanted

    def rename(self, key: str, name: str) -> None:
        def rename() -> None:
            if any(e.name == name.strip() and e.key != key for e in self.entries or []):
                raise InputError(f"Another run is called {name.strip()}. Choose another name.")
            self._library.find(key).rename(name)

        self._change(rename)

    def annotate(self, key: str, note: str) -> None:
        self._change(lambda: self._library.find(key).annotate(note))

    def delete(self, key: str) -> None:
        names = {entry.key: entry.name for entry in self.entries or []}

        def delete() -> None:
            self.deleted = [*self.deleted, (names.get(key, key), self._library.delete(key))]

        self._change(delete)

    def undo(self) -> None:
        if self.deleted:
            self.restore(self.deleted[-1][1])

    def restore(self, key: str) -> None:
        self._forget([key])
        self._change(lambda: self._library.restore(key))

    def erase(self, keys: list[str]) -> None:
        self._forget(keys)
        self._change(lambda: self._library.erase(keys))

    def _forget(self, keys: list[str]) -> None:
        self.deleted = [(name, key) for name, key in self.deleted if key not in keys]

    def _change(self, action: Callable[[], None]) -> None:
        try:
            action()
        except (InputError, OSError) as error:
            self._refuse(error)
        self.look()
