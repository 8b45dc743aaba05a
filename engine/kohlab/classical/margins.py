"""Constraints as smooth functions that are positive where they hold, for an optimiser to follow."""

import ast
from collections.abc import Sequence
from itertools import pairwise

from kohlab.formula import Formula

__all__ = ["margins"]


def margins(constraints: Sequence[str], names: list[str]) -> list[Formula]:
    """One for each inequality that must hold: `0 < a < b` gives a − 0 and b − a."""
    return [
        _Margin(text, names, part)
        for text in constraints
        for part in range(_Margin(text, names, 0).parts)
    ]


class _Margin(Formula):
    def __init__(self, text: str, names: list[str], part: int) -> None:
        self._part, self.parts = part, 0
        super().__init__(text, names)

    def _parse(self) -> ast.expr:
        parts = self._all_of(super()._parse())
        self.parts = len(parts)
        return parts[self._part]

    def _all_of(self, node: ast.expr) -> list[ast.expr]:
        if isinstance(node, ast.Compare):
            sides = pairwise([node.left, *node.comparators])
            return [self._gap(test, *pair) for test, pair in zip(node.ops, sides, strict=True)]
        assert isinstance(node, ast.BoolOp)
        groups = [self._all_of(value) for value in node.values]
        if isinstance(node.op, ast.And):
            return [part for group in groups for part in group]
        either = [self._call("min", *group) if group[1:] else group[0] for group in groups]
        return [self._call("max", *either)]

    def _gap(self, test: ast.cmpop, left: ast.expr, right: ast.expr) -> ast.expr:
        if isinstance(test, ast.Lt | ast.LtE):
            left, right = right, left
        gap = ast.BinOp(left, ast.Sub(), right)
        if isinstance(test, ast.Eq):
            return ast.UnaryOp(ast.USub(), self._call("abs", gap))
        return self._call("abs", gap) if isinstance(test, ast.NotEq) else gap

    def _call(self, function: str, *arguments: ast.expr) -> ast.expr:
        self._words.append(function)
        return ast.Call(ast.Name(f"_{len(self._words) - 1}"), list(arguments), [])
