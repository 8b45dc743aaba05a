"""Which of a set-up's tables a dropped one may be a new version of, by name and by columns."""

import re
from collections.abc import Sequence

from kohlab.problem.file import saved_name
from kohlab_dashboard.state.guessing import plain_column, role_by_name
from kohlab_dashboard.state.store import TableStore, is_missing, stem_of

__all__ = ["columns_of", "lookalikes", "namesakes", "resembles"]

# What browsers and file managers add to the name of a second copy, once saved.
_COPY = re.compile(r"(?:_?\(\d+\)|[_-]+copy(?:_\d+)?)+$")
_RENUMBERED = re.compile(r"_\d+$")  # what saving adds to the second of two namesakes


def columns_of(table: str, store: TableStore) -> set[str]:
    return set(map(plain_column, store.preview(table).columns))


def resembles(old: str, new: str, store: TableStore) -> bool:
    """Whether `new` has most of the columns of `old`. Anything may be a table still awaited."""
    before = columns_of(old, store)
    return is_missing(old) or 2 * len(before & columns_of(new, store)) > len(before)


def namesakes(table: str, known: Sequence[str], dropped: Sequence[str]) -> list[str]:
    """Those of `known` that have the table's name, or had it before they were saved or copied."""
    exact = [old for old in known if _saved(old) == _saved(table)]
    free = [old for old in known if _saved(old) not in map(_saved, dropped)]
    copies = [old for old in free if _original(old) == _original(table)]
    renumbered = [old for old in free if _RENUMBERED.sub("", _stem(old)) == _original(table)]
    return list(dict.fromkeys([*(exact or copies), *renumbered]))


def lookalikes(table: str, known: Sequence[str], store: TableStore) -> list[str]:
    """Those of `known` that the table could stand in for, the likeliest first."""
    columns, named = columns_of(table, store), namesakes(table, known, [table])

    def merit(old: str) -> tuple[bool, float, bool, int]:
        other = columns_of(old, store)
        rows = abs(store.preview(old).rows - store.preview(table).rows)
        shared = len(columns & other) / len(columns | other)
        return old in named, shared, role_by_name(old) == role_by_name(table), -rows

    found = [old for old in known if old in named or resembles(old, table, store)]
    return sorted(found, key=merit, reverse=True)


def _saved(table: str) -> str:
    return saved_name(table.rpartition("/")[2]).casefold()


def _stem(table: str) -> str:
    return stem_of(_saved(table))


def _original(table: str) -> str:
    return _COPY.sub("", _stem(table))
