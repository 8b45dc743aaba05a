"""First guesses at which dropped table is what. The user sees them all, and can change any."""

import re
from contextlib import suppress
from typing import Any

from kohlab.errors import InputError
from kohlab.phrases import listed
from kohlab.tables import Table, read_matrix, read_table
from kohlab.tables.guess import guess_observable, noisy_outputs
from kohlab.tables.table import split_unit
from kohlab.untyped import Untyped
from kohlab_dashboard.state.draft import Draft, tables_in
from kohlab_dashboard.state.store import TableStore, name_of, stem_of

__all__ = [
    "add_observable",
    "assign",
    "choose_output",
    "fill_in_guesses",
    "plain_column",
    "role_by_name",
    "title",
    "unused_columns",
]

# The first of these that a file's name holds, as a word, gives its role.
_ROLE_WORDS = {
    "covariance": "cov|covariance",
    "design": "design",
    "test": "test",
    "simulations": "sims?|simulations?|simulated|runs|predictions?|model|train|training",
    "observations": "obs|observations?|observed|data|measurements?|measured|exp|experiment",
}
_COLUMN_KEYS = (
    *("inputs", "output", "label", "error", "simulation_error", "simulation_columns"),
    *("normalisation_error", "normalisation_group"),
)
_SHORTEST_TITLE = 4  # letters. Less is left of "my data" or "obs_v2", which tell nothing.
_ROLES = {
    role: re.compile(rf"(?i)(?<![a-z])(?:{words})(?![a-z])") for role, words in _ROLE_WORDS.items()
}


def role_by_name(table: str) -> str | None:
    return next((role for role, word in _ROLES.items() if word.search(stem_of(table))), None)


def title(draft: Draft, name: str) -> str | None:
    """From what the measurements' file names share, if that tells anything, or from the columns."""
    section = draft.get(("observables", name))
    stems = [
        _ROLES["observations"].sub("", stem_of(t)) for t in tables_in(section.get("observations"))
    ]
    first, *others = [re.split(r"[_ ]+", stem.strip("_-. ")) for stem in stems] or [[]]
    shared = " ".join(word for word in first if all(word in words for words in others))
    if len(re.findall(r"[^\W\d_]", shared)) >= _SHORTEST_TITLE:
        return shared
    output, inputs = section.get("output"), section.get("inputs", [])
    bare = output and inputs and len(output) < _SHORTEST_TITLE
    return f"{output} against {listed(inputs, 2)}" if bare else output


def add_observable(draft: Draft, store: TableStore, tables: list[str] | None = None) -> str:
    """Add an observable made of `tables`, or of those that no other uses, and return its name."""
    used = draft.used_tables()
    section = assign(tables or [table for table in draft.tables if table not in used], store)
    section = section or _further_output(draft, store)
    stem = section.get("output") or _guess(section, store).get("output") or "observable"
    names = (stem, *(f"{stem}_{n}" for n in range(2, len(draft.names("observables")) + 3)))
    name = next(name for name in names if name not in draft.names("observables"))
    if "observations" in section and "simulations" not in section:
        section["formula"] = ""
    draft.put(("observables", name), section | {"parameters": []})
    # The same simulations have the same parameters.
    for other in draft.names("observables")[:-1]:
        if section.get("simulations") == draft.get(("observables", other, "simulations"), ()):
            draft.use_parameters(name, draft.parameters_of(other))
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


def choose_output(draft: Draft, name: str, output: str | None, store: TableStore) -> None:
    """Errors that were guessed for the output before give way to those of this one."""
    key = ("observables", name)
    section = draft.get(key)
    before = _guess(section, store, section["output"]) if section.get("output") else {}
    after = _guess(section, store, output) if output else {}
    for field in ("error", "simulation_error") if output else ():
        if section.get(field) == before.get(field):
            draft.put((*key, field), after.get(field))
    draft.put((*key, "output"), output)
    draft.put((*key, "inputs"), [each for each in section.get("inputs", []) if each != output])
    draft.follow_columns(name)


def unused_columns(draft: Draft, name: str, store: TableStore) -> list[str]:
    """Those of the measurements and the simulations that no setting names."""
    section, named = draft.get(("observables", name)), set(draft.parameters_of(name))
    pending = [value for key, value in section.items() if key in _COLUMN_KEYS]
    named |= set(section.get("where", {}))
    while pending:
        if isinstance(value := pending.pop(), dict | list):
            pending += value.values() if isinstance(value, dict) else value
        else:
            named.add(str(value))
    named = {*map(plain_column, named)}
    tables = [section.get("observations"), section.get("design") or section.get("simulations")]
    columns = (c for own in tables for t in tables_in(own) for c in store.preview(t).columns)
    return [column for column in dict.fromkeys(columns) if plain_column(column) not in named]


def plain_column(name: str) -> str:
    """Without what the reader forgives: a unit, spaces and letter case."""
    return split_unit(name)[0].casefold().replace(" ", "_")


def _further_output(draft: Draft, store: TableStore) -> Untyped:
    """An observable from the last one's tables, if they have a column with errors to spare."""
    sections = list(draft.get(("observables",), {}).values())
    if not sections or not isinstance(measured := sections[-1].get("observations"), str):
        return {}
    shared = ("observations", "simulations", "inputs", "categorical", "label", "where")
    section = {key: value for key, value in sections[-1].items() if key in shared}
    taken = [*section.get("inputs", []), *(each.get("output") for each in sections)]
    errors = [each.get("error") for each in sections]
    for column in store.preview(measured).columns:
        guess = {} if column in taken else _guess(section, store, column)
        if guess.get("error") and guess["error"] not in errors:
            return section | {"output": column} | _errors_in(guess)
    # Or one that was simulated, with its noise, and never measured.
    del section["observations"]
    simulations = _first(section.get("simulations"), store)
    for column, noise in noisy_outputs(simulations).items() if simulations else ():
        if column not in (*taken, *store.preview(measured).columns):
            return section | {"output": column, "simulation_error": noise}
    return {}


def _errors_in(guess: Untyped) -> Untyped:
    return {key: guess[key] for key in ("error", "simulation_error") if guess.get(key)}


def _first(tables: Any, store: TableStore) -> Table | None:
    try:
        return next((read_table(store.folder / table) for table in tables_in(tables)), None)
    except InputError:
        return None


def _guess(section: Untyped, store: TableStore, output: str | None = None) -> Untyped:
    observations = _first(section.get("observations"), store)
    if observations is None or output not in (None, *observations.columns):
        return {}
    covariance = None
    with suppress(InputError, IndexError):
        covariance = read_matrix(store.folder / tables_in(section.get("covariance"))[0])
    design = _first(section.get("design"), store)
    simulations = None if design else _first(section.get("simulations"), store)
    guess = guess_observable(observations, simulations, covariance=covariance, output=output)
    if design:
        del guess["simulation_error"]  # which is then a table
        guess["parameters"] = guess_observable(observations, design)["parameters"]
    if isinstance(section["observations"], dict):
        guess["inputs"] = ["dataset", *guess["inputs"]]
    return guess


def assign(tables: list[str], store: TableStore) -> Untyped:
    """The tables of one observable, by their roles."""
    found: dict[str | None, list[str]] = {}
    for table in sorted(tables, key=lambda table: store.preview(table).rows):
        found.setdefault(role_by_name(table), []).append(table)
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


def _stacked(found: dict[str | None, list[str]]) -> Untyped:
    """A wide campaign's data sets, whose measurements and outputs share the rest of their names."""
    measured = sorted(found["observations"], key=name_of)
    if "design" not in found or len(measured) < 2:
        return {}
    names = [_ROLES["observations"].sub("", stem_of(table)).strip("_-. ") for table in measured]
    section: Untyped = {"observations": dict(zip(names, measured, strict=True))}
    for role in ("simulations", "covariance"):
        matches = {name: [t for t in found.get(role, []) if name in stem_of(t)] for name in names}
        if all(len(tables) == 1 for tables in matches.values()):
            section[role] = {name: tables[0] for name, tables in matches.items()}
    return section | {"design": found["design"][0]} if "simulations" in section else {}
