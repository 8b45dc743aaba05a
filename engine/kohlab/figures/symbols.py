"""Subscripts in symbols, such as g_A or T_{1/2}, for any kind of output."""

import re
from collections.abc import Callable, Collection

from kohlab.problem.schema import Problem

__all__ = ["symbols_of", "with_subscripts"]

_LETTER = r"(?:[^\W_]|[\u0300-\u036f\u20d7☉⊙⊕⊥∥∞])"  # with its accents, or a sign such as the Sun's
_SUBSCRIPT = re.compile(rf"(?<={_LETTER}|[′)])_(?:\{{((?:{_LETTER}|[ ,./+−-])+)\}}|({_LETTER}+))")


def symbols_of(problem: Problem) -> set[str]:
    sections = (problem.parameters, problem.derived, problem.observables)
    return {each.symbol for section in sections for each in section.values() if each.symbol}


def with_subscripts(
    text: str, symbols: Collection[str], plain: Callable[[str], str], below: Callable[[str], str]
) -> str:
    """`text` through `plain`, but for the subscripts of `symbols`, which go through `below`.

    Only what the user gave as a symbol is typeset, so a name such as half_life stays as it is.
    """
    known = "|".join(map(re.escape, sorted(symbols, key=len, reverse=True)))
    pieces, done = [], 0
    for symbol in re.finditer(rf"(?<!\w)(?:{known})(?!\w)", text) if known else ():
        for match in _SUBSCRIPT.finditer(text, *symbol.span()):
            pieces += [plain(text[done : match.start()]), below(match[1] or match[2])]
            done = match.end()
    return "".join([*pieces, plain(text[done:])])
