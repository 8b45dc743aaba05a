"""The one rule for dropped tables.

A drop never discards a setting, never changes a column's role, and is never ignored in silence.
So it acts by itself only where it corrects tables, supplies those that are lacking, or takes over
from an example or from a guess that nobody has edited. Anything else is a question.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

from kohlab.phrases import listed
from kohlab_dashboard.state import guessing, loading
from kohlab_dashboard.state.draft import MODEL_KEYS, TABLE_ROLES, Draft, Key
from kohlab_dashboard.state.likeness import columns_of, lookalikes, namesakes, resembles
from kohlab_dashboard.state.store import TableStore, is_missing, name_of

__all__ = ["Placing", "Way"]

_MOST_REPLACEMENTS = 3  # offered for one table
_COLUMN_ROLES = ("observations", "inputs", "output", "error", "label")


@dataclass(frozen=True)
class Way:
    """One thing that could be done with the tables. `place` may change the draft given to it."""

    label: str
    place: Callable[[Draft], Draft]


class Placing:
    """`clear` is the way to take without asking, if there is one. `ways` are the others."""

    def __init__(self, draft: Draft, tables: list[str], observable: str, store: TableStore) -> None:
        self._draft, self._tables, self._store = draft, tables, store
        self._used, self._observable = draft.used_tables(), observable
        self._corrections = self._find_corrections()
        self._rest = [table for table in tables if table not in self._corrections.values()]
        self._supplies = self._find_supplies()
        self._new = Way("Start a new problem", self._start_anew)
        self._again = Way("Guess all the columns anew", self._guess_again)
        self._as_named = Way(
            _label(self._corrections, self._supplies),
            partial(self._put_in, self._corrections, self._supplies),
        )
        self.clear = self._clear_way()
        if self.clear is None:
            self.ways = self._all_ways()
        elif self.clear is self._new:
            self.ways = [self._another()]
        else:
            self.ways = [self._new] if self.clear is self._as_named and not self._awaited else []

    def correct(self, draft: Draft) -> Draft:
        """Replace the tables that are corrected, and add the others to the menus."""
        return self._put_in(self._corrections, {}, draft)

    @property
    def _awaited(self) -> bool:
        return any(map(is_missing, self._corrections))

    def _clear_way(self) -> Way | None:
        draft = self._draft
        if not draft.names("observables"):
            return self._again
        spare = [table for table in draft.tables if table not in self._used]
        unplaced = [table for table in self._rest if table not in self._supplies.values()]
        if self._corrections:  # as when a whole folder is dropped again
            unplaced = [table for table in unplaced if not namesakes(table, spare, self._tables)]
        if draft.example and 1 < len(self._tables) == len(self._corrections) < len(self._used):
            return None  # they may be a problem of their own, which the example's rest would spoil
        if self._awaited or not (unplaced or (self._supplies and draft.origin == "guess")):
            return self._as_named
        if draft.origin == "guess" and not self._corrections and self._only_adds():
            return self._again
        if draft.example:
            return None if self._may_belong_to_the_example() else self._new
        roles = guessing.assign(self._tables, self._store)
        whole = "observations" in roles and "simulations" in roles
        return self._new if draft.origin == "guess" and whole else None

    def _may_belong_to_the_example(self) -> bool:
        new, *others = self._tables
        named = namesakes(new, self._used, self._tables)
        same = (self._columns(old) == self._columns(new) for old in self._used)
        less = (self._columns(old) > self._columns(new) for old in named)
        return not others and (any(same) or any(less))

    def _all_ways(self) -> list[Way]:
        ways = [self._as_named] if self._corrections or self._supplies else []
        for swaps in self._replacements():
            ways.append(Way(_label(swaps, {}), partial(self._put_in, swaps, {})))
        section = self._draft.get(("observables", self._observable), {})
        measured = section.get("observations")
        if isinstance(measured, str) and "test" not in section and len(self._tables) == 1:
            roles = {"test": self._tables[0]}
            if not is_missing(measured) and resembles(measured, self._tables[0], self._store):
                ways.append(Way(_label({}, roles), partial(self._put_in, {}, roles)))
        if self._draft.origin == "guess" and self._supplies:
            ways.append(self._again)
        kept = Way("Only add to the menus", partial(self._put_in, {}, {}))
        ways += [self._another(), self._new, kept]
        return list({way.label: way for way in ways}.values())

    def _another(self) -> Way:
        def add(draft: Draft) -> Draft:
            draft.add_tables(self._tables)
            guessing.add_observable(draft, self._store, self._tables)
            return draft

        return Way("Add as another observable", add)

    def _columns(self, table: str) -> set[str]:
        return columns_of(table, self._store)

    def _find_corrections(self) -> dict[str, str]:
        """Each table in use that exactly one of the new ones corrects, by name and by columns."""
        found: dict[str, list[str]] = {}
        for new in self._tables:
            named = namesakes(new, self._used, self._tables)
            olds = [old for old in named if resembles(old, new, self._store)]
            if self._draft.example:  # whose tables have the commonest names
                olds = [old for old in olds if self._columns(new) == self._columns(old)]
            if len(olds) == 1:
                found.setdefault(olds[0], []).append(new)
        return {old: news[0] for old, news in found.items() if len(news) == 1}

    def _find_supplies(self) -> dict[str, str]:
        """The roles that are vacant in the observable on show, and the tables that are for them."""
        section = self._draft.get(("observables", self._observable), {})
        filled = {*filter(section.get, section)}
        filled |= {"simulations", "design"} if "formula" in filled else set()
        filled |= {"design"} if "simulations" in filled else set()
        filled |= {"test"} if "holdout" in filled else set()
        lacking = [role for role in ("observations", "simulations") if role not in filled]
        measured = section.get("observations")
        found: dict[str, str] = {}
        for table in sorted(self._rest, key=lambda table: self._store.preview(table).rows):
            unnamed = next((role for role in lacking if role not in found), None)
            role = guessing.role_by_name(table) or unnamed
            if role is None or role in filled or role in found:
                continue
            if role == "test" and not (
                isinstance(measured, str) and resembles(measured, table, self._store)
            ):
                continue
            found[role] = table
        return found

    def _replacements(self) -> list[dict[str, str]]:
        """What the tables might replace, where their names do not settle it."""
        free = [old for old in self._used if old not in self._corrections]
        if len(self._rest) == 1:
            (new,) = self._rest
            olds = lookalikes(new, free, self._store) or free * (len(free) <= _MOST_REPLACEMENTS)
            return [self._corrections | {old: new} for old in olds[:_MOST_REPLACEMENTS]]
        swaps = dict(self._corrections)
        for new in self._rest:
            olds = [old for old in lookalikes(new, free, self._store) if old not in swaps]
            swaps |= dict.fromkeys(olds[:1], new)
        return [swaps] if swaps else []

    def _only_adds(self) -> bool:
        """Whether a guess from all the tables uses the new ones, and leaves each role as it is."""
        (before,) = self._draft.get(("observables",)).values()
        guessed = self._guess_again(deepcopy(self._draft))
        (after,) = guessed.get(("observables",)).values()
        same = all(before.get(role) == after.get(role) for role in _COLUMN_ROLES)
        kept = {*self._used, *self._tables} <= {*guessed.used_tables()}
        return kept and (same or "observations" not in before)

    def _put_in(self, swaps: dict[str, str], roles: dict[str, str], draft: Draft) -> Draft:
        origin, key = draft.origin, ("observables", self._observable)
        draft.replace_tables(swaps)
        draft.add_tables(self._tables)
        for role, table in roles.items():
            draft.put((*key, role), table)
        if "simulations" in roles:
            draft.put((*key, "formula"), None)
        if roles:
            guessing.fill_in_guesses(draft, self._observable, self._store)
        if any(old != new for old, new in swaps.items()):
            draft.example = None  # it is the user's problem from now on
        draft.origin = origin
        return draft

    def _guess_again(self, draft: Draft) -> Draft:
        pristine = draft.origin == "guess"
        for name in draft.names("observables"):
            draft.remove_observable(name)
        draft.add_tables(self._tables)
        name = guessing.add_observable(draft, self._store)
        if pristine or draft.get(("title",)) == loading.UNTITLED:
            draft.put(("title",), guessing.title(draft, name) or loading.UNTITLED)
        draft.origin = "guess" if pristine else "own"
        return draft

    def _start_anew(self, before: Draft) -> Draft:
        """What the user chose that has no part in the old tables comes along."""
        draft = self._guess_again(loading.blank())
        given = loading.example(before.example, self._store) if before.example else None
        (name,) = draft.names("observables")
        moves: list[tuple[Key, Key]] = [(("fit", key), ("fit", key)) for key in before.names("fit")]
        if given:
            moves += [(("parameters", each),) * 2 for each in draft.names("parameters")]
            moves += [
                (("observables", old, key), ("observables", name, key))
                for old in before.names("observables")
                for key in MODEL_KEYS
            ]
        for source, target in moves:
            if before.get(source) not in (None, given and given.get(source)):
                draft.put(target, before.get(source))
        return draft


def _label(swaps: dict[str, str], roles: dict[str, str]) -> str:
    replaced = f"replace {listed(map(name_of, swaps), 3)}" if swaps else ""
    used = f"use as the {listed(TABLE_ROLES[role].lower() for role in roles)}" if roles else ""
    text = ", and ".join(filter(None, [replaced, used]))
    return text[:1].upper() + text[1:]
