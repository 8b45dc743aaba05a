"""A tab's set-up. It has the shape of a problem file, but may be unfinished or wrong."""

import json
import re
import secrets
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any, Literal, Self

from kohlab.runs.files import write_json

__all__ = ["TABLE_KEYS", "Draft", "Key", "map_tables", "recent_drafts", "tables_in"]

Key = tuple[str, ...]
TABLE_KEYS = ("observations", "test", "simulations", "design", "covariance")
_saving = Lock()  # the threads of one process would share a scratch file


def _new_id() -> str:
    return secrets.token_hex(8)


def _folder(home: Path) -> Path:
    return home / ".setups"


@dataclass
class Draft:
    settings: dict[str, Any]
    tables: list[str] = field(default_factory=list)
    # Until the user has mapped a column themselves, dropping tables may replace the observables.
    origin: Literal["example", "guess", "own"] = "own"
    example: str | None = None
    # Settings that a switch has turned off, kept for when it is turned on again.
    shelf: dict[str, Any] = field(default_factory=dict)
    run: str | None = None
    id: str = field(default_factory=_new_id)

    @classmethod
    def copy_of(cls, home: Path, saved_id: str) -> Self | None:
        """A saved set-up under a new id, so that two tabs on one link share nothing."""
        if not re.fullmatch(r"[0-9a-f]{16}", saved_id):
            return None
        try:
            saved = json.loads((_folder(home) / f"{saved_id}.json").read_text(encoding="utf-8"))
            return cls(**saved | {"id": _new_id()})
        except (OSError, ValueError, TypeError):
            return None

    def save(self, home: Path) -> None:
        with _saving:
            write_json(_folder(home) / f"{self.id}.json", asdict(self))

    def get(self, key: Key, default: Any = None) -> Any:
        value: Any = self.settings
        for part in key:
            if not isinstance(value, dict) or part not in value:
                return default
            value = value[part]
        return deepcopy(value)

    def put(self, key: Key, value: Any) -> None:
        """Set a value, or with None return it to its default."""
        section = self.settings
        for part in key[:-1]:
            section = section.setdefault(part, {})
        if value is None:
            section.pop(key[-1], None)
        else:
            section[key[-1]] = value
        if key[0] == "observables":
            self.origin = "own"

    def shelve(self, key: Key) -> None:
        if (value := self.get(key)) is not None:
            self.shelf[json.dumps(key)] = value
            self.put(key, None)

    def unshelve(self, key: Key, default: Any = None) -> None:
        self.put(key, self.shelf.pop(json.dumps(key), self.get(key, default)))

    def names(self, section: str) -> list[str]:
        return list(self.settings.get(section, {}))

    def parameters_of(self, observable: str) -> list[str]:
        return self.get(("observables", observable, "parameters"), self.names("parameters"))

    def use_parameters(self, observable: str, names: list[str]) -> None:
        """Give an observable its parameters. The problem has those that any observable takes."""
        taken = {other: self.parameters_of(other) for other in self.names("observables")}
        taken[observable] = names
        for other, its in taken.items():
            self.put(("observables", other, "parameters"), its)
        wanted = dict.fromkeys(name for its in taken.values() for name in its)
        for name in self.names("parameters"):
            if name not in wanted:
                self.shelve(("parameters", name))
        for name in wanted:
            self.unshelve(("parameters", name), {})

    def remove_observable(self, name: str) -> None:
        self.use_parameters(name, [])
        self.put(("observables", name), None)

    def rename_observable(self, old: str, new: str) -> None:
        sections = self.settings["observables"].items()
        self.put(("observables",), {new if name == old else name: s for name, s in sections})


def tables_in(value: Any) -> list[str]:
    """The tables of a setting that holds none, one, or several by name."""
    return [] if value is None else list(value.values()) if isinstance(value, dict) else [value]


def map_tables(settings: dict[str, Any], change: Callable[[Any], Any]) -> None:
    for section in settings.get("observables", {}).values():
        for key in TABLE_KEYS:
            if isinstance(value := section.get(key), dict):
                section[key] = {name: change(table) for name, table in value.items()}
            elif value is not None:
                section[key] = change(value)


def recent_drafts(home: Path) -> Iterator[tuple[float, Draft]]:
    """Saved set-ups with their times, newest first and without repeats."""
    seen = []
    times = {path.stem: path.stat().st_mtime for path in _folder(home).glob("[!.]*.json")}
    for saved_id in sorted(times, key=times.__getitem__, reverse=True):
        draft = Draft.copy_of(home, saved_id)
        if draft and (draft.settings, draft.run) not in seen:
            seen.append((draft.settings, draft.run))
            yield times[saved_id], draft
