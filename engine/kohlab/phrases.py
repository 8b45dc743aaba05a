"""Phrases that messages share."""

import difflib
from collections.abc import Iterable, Sequence

__all__ = ["as_sentences", "counted", "listed", "quoted", "suggestion"]


def quoted(text: object) -> str:
    shown = str(text)
    return f'"{shown if len(shown) <= 60 else shown[:59] + "…"}"'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], most: int = 6, total: int | None = None) -> str:
    """Such as "a, b and 3 more". `total` counts the items where only the first are passed."""
    words = [str(item) for item in items]
    rest = (len(words) if total is None else total) - min(most, len(words))
    words = words[:most] + ([f"{rest:,} more"] if rest else [])
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def suggestion(wrong: str, choices: Sequence[str]) -> str:
    """A sentence that offers the nearest of `choices`, or else lists them."""
    folded = {choice.casefold()[:80]: choice for choice in choices}
    if near := difflib.get_close_matches(wrong.casefold()[:80], folded, n=1):
        return f"Did you mean {quoted(folded[near[0]])}?"
    return f"Choose from {listed(map(quoted, choices), 12)}." if choices else "Remove it."


def as_sentences(texts: Iterable[str]) -> list[str]:
    return [text.rstrip(".") + "." for text in texts]
