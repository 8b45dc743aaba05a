"""A tab's view of the saved runs: the list, the selection, the queue, and what can be undone."""

from collections.abc import Callable
from pathlib import Path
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
    selected: Any = param.List([], doc="The keys of the runs to compare")
    deleted: Any = param.List([], doc="For each deletion, the run's name and how to undo it")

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
        turn = self._turn

        def again() -> None:
            if turn == self._turn and self.on_show:
                self.look()

        def show(entries: list[Entry]) -> None:
            if turn != self._turn:
                return
            if entries != self.entries:
                self.entries = entries
            if self._background.served and any(entry.progress.active for entry in entries):
                # A long list is read less often, so that it takes little from the fits.
                wait = max(_SECONDS_BETWEEN_LOOKS, len(entries) / _RUNS_A_SECOND)
                self._background.later(wait, again)

        self._background.run(self._library.entries, show, self._refuse)

    def select(self, key: str, wanted: bool) -> None:
        self.selected = [other for other in self.selected if other != key] + [key] * wanted

    def rename(self, key: str, name: str) -> None:
        self._change(lambda: self._library.find(key).rename(name))

    def annotate(self, key: str, note: str) -> None:
        self._change(lambda: self._library.find(key).annotate(note))

    def delete(self, key: str) -> None:
        names = {entry.key: entry.info.get("name", key) for entry in self.entries or []}

        def delete() -> None:
            moved: tuple[Path, Path] = self._library.delete(key)
            self.deleted = [*self.deleted, (names.get(key, key), moved)]

        self._change(delete)

    def undo(self) -> None:
        def restore() -> None:
            self._library.restore(*self.deleted[-1][1])
            self.deleted = self.deleted[:-1]

        if self.deleted:
            self._change(restore)

    def erase(self, binned: list[Path]) -> None:
        def erase() -> None:
            self._library.erase(binned)
            self.deleted = []

        self._change(erase)

    def _change(self, action: Callable[[], None]) -> None:
        try:
            action()
        except (InputError, OSError) as error:
            self._refuse(error)
        self.look()
