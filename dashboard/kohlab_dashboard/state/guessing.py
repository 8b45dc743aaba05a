"""First guesses at which dropped table is what. The user sees them all, and can change any."""

import re
from typing import Any

from kohlab.errors import InputError
from kohlab.tables import Table, read_table
from kohlab.tables.guess import guess_observable
from kohlab_dashboard.state.draft import TABLE_KEYS, Draft, tables_in
from kohlab_dashboard.state.store import TableStore, name_of

__all__ = ["add_observable", "fill_in_guesses"]

# The first of these that a file's name holds, as a word, gives its role.
_ROLE_WORDS = {
    "covariance": "cov|covariance",
    "design": "design",
    "test": "test",
    "simulations": "sims?|simulations?|simulated|runs|predictions?|model|train|training",
    "observations": "obs|observations?|observed|data|measurements?|measured|exp|experiment",
}
_ROLES = {
    role: re.compile(rf"(?i)(?<![a-z])(?:{words})(?![a-z])") for role, words in _ROLE_WORDS.items()
}


def add_observable(draft: Draft, store: TableStore) -> str:
    """Add an observable made of the tables that no other uses, and return its name."""
    sections = draft.get(("observables",), {}).values()
    used = {t for section in sections for key in TABLE_KEYS for t in tables_in(section.get(key))}
    section = _assign([table for table in draft.tables if table not in used], store)
    stem = _guess(section, store).get("output") or "observable"
    names = (stem, *(f"{stem}_{number}" for number in range(2, len(sections) + 3)))
    name = next(name for name in names if name not in draft.names("observables"))
    if "observations" in section and "simulations" not in section:
        section["formula"] = ""
    draft.put(("observables", name), section | {"parameters": []})
    fill_in_guesses(draft, name, store)
    return name


def fill_in_guesses(draft: Draft, name: str, store: TableStore) -> None:
    """Map the columns, unless that has been done and the tables have such an output."""
    key = ("observables", name)
    section = draft.get(key)
    guess = _guess(section, store)
    parameters = guess.pop("parameters", None)
    measured = _first(section.get("observations"), store)
    if measured and not measured.candidates(section.get("output", "")):
        for field, value in guess.items():
            draft.put((*key, field), value or None)
    if parameters and not draft.parameters_of(name):
        draft.use_parameters(name, parameters)


def _first(tables: Any, store: TableStore) -> Table | None:
    try:
        return next((read_table(store.folder / table) for table in tables_in(tables)), None)
    except InputError:
        return None


def _guess(section: dict[str, Any], store: TableStore) -> dict[str, Any]:
    observations = _first(section.get("observations"), store)
    if observations is None:
        return {}
    if design := _first(section.get("design"), store):
        parameters = guess_observable(observations, design)["parameters"]
        guess = guess_observable(observations) | {"parameters": parameters}
    else:
        guess = guess_observable(observations, _first(section.get("simulations"), store))
    if isinstance(section["observations"], dict):
        guess["inputs"] = ["dataset", *guess["inputs"]]
    return guess


def _assign(tables: list[str], store: TableStore) -> dict[str, Any]:
    found: dict[str | None, list[str]] = {}
    for table in sorted(tables, key=lambda table: store.preview(table).rows):
        role = next((role for role, word in _ROLES.items() if word.search(_stem(table))), None)
        found.setdefault(role, []).append(table)
    # Without a telling name, the shortest table is measured and the longest simulated.
    unnamed = found.pop(None, [])
    if unnamed and "observations" not in found:
        found["observations"] = [unnamed.pop(0)]
    if unnamed and "simulations" not in found:
        found["simulations"] = unnamed[::-1]
    if "design" in found and "simulations" not in found:
        found["simulations"] = found.pop("design")
    if "observations" not in found:
        return {role: candidates[0] for role, candidates in found.items() if role}
    if stacked := _stacked(found):
        return stacked
    columns = set(store.preview(found["observations"][0]).columns)

    def likeness(table: str) -> int:
        return len(columns & set(store.preview(table).columns))

    section = {role: max(candidates, key=likeness) for role, candidates in found.items() if role}
    if "test" in section and likeness(section["test"]) < len(columns) - 1:
        del section["test"]  # another observable's
    return section


def _stacked(found: dict[str | None, list[str]]) -> dict[str, Any]:
    """A wide campaign's data sets, whose measurements and outputs share the rest of their names."""
    measured = sorted(found["observations"], key=name_of)
    if "design" not in found or len(measured) < 2:
        return {}
    names = [_ROLES["observations"].sub("", _stem(table)).strip("_-. ") for table in measured]
    section: dict[str, Any] = {"observations": dict(zip(names, measured, strict=True))}
    for role in ("simulations", "covariance"):
        matches = {name: [t for t in found.get(role, []) if name in _stem(t)] for name in names}
        if all(len(tables) == 1 for tables in matches.values()):
            section[role] = {name: tables[0] for name, tables in matches.items()}
    return section | {"design": found["design"][0]} if "simulations" in section else {}


def _stem(table: str) -> str:
    return name_of(table).rsplit(".", 1)[0]
