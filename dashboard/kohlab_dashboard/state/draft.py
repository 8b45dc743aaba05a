"""A tab's set-up. It has the shape of a problem file, but may be unfinished or wrong."""

import hashlib
import json
import re
import secrets
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any, Literal, Self

from kohlab.data.sizes import SIMULATOR
from kohlab.formula import names_in
from kohlab.problem.kinds import DISCREPANCIES, NOISES, numbers_of
from kohlab.runs.files import write_json
from kohlab.untyped import Untyped
from kohlab_dashboard.state.store import name_of

__all__ = [
    "DISCREPANCY_KEYS",
    "MODEL_KEYS",
    "TABLE_ROLES",
    "Draft",
    "Key",
    "map_tables",
    "recent_drafts",
    "table_roles",
    "tables_in",
]

Key = tuple[str, ...]
# The keys of an observable that hold tables, and what the page calls each.
TABLE_ROLES = {
    "observations": "Measurements",
    "test": "Test points",
    "simulations": "Simulations",
    "simulation_error": "Simulations' errors",
    "design": "Design table",
    "grid": "Points of the matrix",
    "covariance": "Covariance matrix",
}
# Those that owe nothing to the tables: on the discrepancy's page, and on the Model page.
DISCREPANCY_KEYS = ("discrepancy", "discrepancy_size", "separate_kinds", "priors")
MODEL_KEYS = (
    *DISCREPANCY_KEYS,
    *("emulator", "emulator_transform", "kernel", "nu", "kernel_form", "mean", "hyperpriors"),
    *("discrepancy_kernel", "discrepancy_nu", "discrepancy_form", "discrepancy_mean"),
    *("noise", "extra_noise", *numbers_of(DISCREPANCIES, NOISES)),
)
_FORMULAS = ("discrepancy_size", "response")  # which may have parameters of their own
_saving = Lock()  # the threads of one process would share a scratch file


def _new_id() -> str:
    return secrets.token_hex(8)


def _digest(settings: Untyped) -> str:
    return hashlib.sha256(
        json.dumps(_without_blanks(settings), sort_keys=True).encode()
    ).hexdigest()


def _without_blanks(value: Any) -> Any:
    """A setting that was changed and changed back may leave an empty section behind."""
    if not isinstance(value, dict):
        return value
    return {key: own for key, each in value.items() if (own := _without_blanks(each)) != {}}


def _folder(home: Path) -> Path:
    return home / ".setups"


@dataclass
class Draft:
    settings: Untyped
    tables: list[str] = field(default_factory=list)
    # A guess becomes the user's own once they have set anything but the method's options.
    origin: Literal["guess", "own"] = "own"
    example: str | None = None  # for as long as its tables are the example's
    waiting: list[str] = field(default_factory=list)  # dropped tables whose use is not yet settled
    # Settings that a switch has turned off, kept for when it is turned on again.
    shelf: Untyped = field(default_factory=dict)
    run: str | None = None
    fitted: dict[str, str] = field(default_factory=dict)  # a digest of the settings of each run
    id: str = field(default_factory=_new_id)

    @classmethod
    def copy_of(cls, home: Path, saved_id: str) -> Self | None:
        """A saved set-up under a new id, so that two tabs on one link share nothing."""
        if not re.fullmatch(r"[0-9a-f]{16}", saved_id):
            return None
        try:
            saved = json.loads((_folder(home) / f"{saved_id}.json").read_text(encoding="utf-8"))
            return cls(**saved | {"id": _new_id()})
        except OSError, ValueError, TypeError:
            return None

    @property
    def title(self) -> str:
        return self.get(("title",), "Calibration")

    @property
    def has_moved_on(self) -> bool:
        """Whether the settings or the tables are no longer those of the open run."""
        return self.fitted.get(self.run or "") not in (None, _digest(self.settings))

    @property
    def differs_in_parameters_alone(self) -> bool:
        return self.fitted.get(f"{self.run}/rest") == _digest(self.settings | {"parameters": {}})

    def attach(self, run: str, settings: Untyped) -> None:
        """Make this the open run, which was fitted with `settings`."""
        self.run, self.fitted = run, self.fitted | {run: _digest(settings)}
        self.fitted[f"{run}/rest"] = _digest(settings | {"parameters": {}})

    def copy(self) -> Self:
        return replace(deepcopy(self), id=_new_id())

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
        if key[0] != "fit":
            self.origin = "own"

    def shelve(self, key: Key) -> None:
        if (value := self.get(key)) is not None:
            self.shelf[json.dumps(key)] = value
            self.put(key, None)

    def unshelve(self, key: Key, default: Any = None) -> None:
        self.put(key, self.shelf.pop(json.dumps(key), self.get(key, default)))

    def names(self, section: str) -> list[str]:
        return list(self.settings.get(section, {}))

    def table_places(self) -> Iterator[tuple[Key, str]]:
        """Each table in use, after its observable, its role and any data set that it is for."""
        for name, section in self.settings.get("observables", {}).items():
            for role in table_roles(section):
                if isinstance(value := section.get(role), dict):
                    yield from (((name, role, dataset), t) for dataset, t in value.items())
                elif value is not None:
                    yield (name, role), value

    def used_tables(self) -> list[str]:
        draws = tables_in(self.get(("joint_prior", "draws")))
        return list(dict.fromkeys([*(table for _, table in self.table_places()), *draws]))

    def add_tables(self, tables: list[str]) -> None:
        """To the menus, where each takes the place of any unused one of its name."""
        names, used = {*map(name_of, tables)}, self.used_tables()
        kept = [table for table in self.tables if table in used or name_of(table) not in names]
        self.tables = list(dict.fromkeys([*kept, *tables]))

    def replace_tables(self, swaps: Mapping[str, str]) -> None:
        map_tables(self.settings, lambda table: swaps.get(table, table))
        self.tables = list(dict.fromkeys(swaps.get(table, table) for table in self.tables))

    def parameters_of(self, observable: str) -> list[str]:
        """Those of its simulator."""
        key, shaping = ("observables", observable), self._shaping()
        used = names_in(self.get((*key, "formula")) or "")
        every = [name for name in self.names("parameters") if name in used or name not in shaping]
        return self.get((*key, "parameters"), every)

    def give_formula(self, observable: str, key: str, formula: str | None, prior: Untyped) -> None:
        """Set its discrepancy's size or its response. A new name is a parameter with `prior`."""
        taken = {name: self.parameters_of(name) for name in self.names("observables")}
        self.put(("observables", observable, key), formula)
        for name in self._shaping():
            self.unshelve(("parameters", name), dict(prior))
        self._keep_parameters(taken)

    def _shaping(self) -> list[str]:
        return [
            name
            for section in self.settings.get("observables", {}).values()
            for name in names_in(" ".join(section.get(key) or "" for key in _FORMULAS))
            if name not in (*section.get("inputs", ()), SIMULATOR)
        ]

    def is_emulated(self, observable: str) -> bool:
        """Whether its simulator is a table of simulations, given yet or not."""
        section = self.get(("observables", observable), {})
        return "formula" not in section and "simulator" not in section

    def use_parameters(self, observable: str, names: list[str]) -> None:
        """Give an observable its parameters. The problem has those that any observable takes."""
        taken = {other: self.parameters_of(other) for other in self.names("observables")}
        self._keep_parameters(taken | {observable: names})

    def _keep_parameters(self, taken: Mapping[str, list[str]]) -> None:
        for other, its in taken.items():
            self.put(("observables", other, "parameters"), its)
        wanted = dict.fromkeys(name for its in taken.values() for name in its)
        for name in self.names("parameters"):
            if name not in wanted and name not in self._shaping():
                self.shelve(("parameters", name))
        for name in wanted:
            self.unshelve(("parameters", name), {})

    def follow_columns(self, observable: str) -> None:
        """Shelve what is said of a column that has lost its role, and bring back what applies."""
        key = ("observables", observable)
        inputs = self.get((*key, "inputs"), [])
        simulated = [*inputs, *self.names("parameters"), self.get((*key, "output"))]
        for setting, known in (
            ("input_units", inputs),
            ("categorical", inputs),
            ("simulation_columns", [] if self.get((*key, "formula")) is not None else simulated),
        ):
            place, now = json.dumps((*key, setting, "idle")), self.get((*key, setting), {})
            said = self.shelf.get(place, {}) | (
                now if isinstance(now, dict) else dict.fromkeys(now)
            )
            self.shelf[place] = {name: said.pop(name) for name in list(said) if name not in known}
            self.put((*key, setting), (list(said) if setting == "categorical" else said) or None)

    def remove_observable(self, name: str) -> None:
        for key in _FORMULAS:
            self.give_formula(name, key, None, {})
        self.use_parameters(name, [])
        self.put(("observables", name), None)

    def rename_observable(self, old: str, new: str) -> None:
        sections = self.settings["observables"].items()
        self.put(("observables",), {new if name == old else name: s for name, s in sections})
        was, now = (json.dumps(("observables", name))[:-1] + "," for name in (old, new))
        self.shelf = {place.replace(was, now, 1): value for place, value in self.shelf.items()}


def table_roles(section: Untyped) -> list[str]:
    """Without a design table, the simulations' errors are a column."""
    return [role for role in TABLE_ROLES if role != "simulation_error" or section.get("design")]


def tables_in(value: Any) -> list[str]:
    """The tables of a setting that holds none, one, or several by name."""
    return [] if value is None else list(value.values()) if isinstance(value, dict) else [value]


def map_tables(settings: Untyped, change: Callable[[Any], Any]) -> None:
    if "draws" in (joint := settings.get("joint_prior") or {}):
        joint["draws"] = change(joint["draws"])
    for section in settings.get("observables", {}).values():
        for key in table_roles(section):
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
