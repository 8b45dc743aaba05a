"""Formulas and constraints, parsed into NumPy operations and never run as Python.

Complex values are taken as a complex step, x + ih with tiny h: the real part of the result is the
formula's value, and the imaginary part is h times its derivative.
"""

import ast
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from kohlab.errors import InputError
from kohlab.limits import MAX_FORMULA_DEPTH, MAX_FORMULA_LENGTH
from kohlab.phrases import quoted, suggestion

__all__ = ["FUNCTIONS", "Constraint", "Formula", "names_in"]

Operation = Callable[..., Any]
Values = Mapping[str, ArrayLike]


def _on_real_domain(function: Operation) -> Operation:
    """Keep a complex step from continuing `function` to where it has no real value."""

    def apply(x: Any) -> Any:
        value = function(np.real(x))
        if not np.iscomplexobj(x):
            return value
        return value + 1j * np.where(np.imag(x) == 0, 0.0, function(x).imag)

    return apply


def _power(base: Any, exponent: Any) -> Any:
    a, b = np.real(base), np.real(exponent)
    value = np.power(a, b)
    # The polar form of a complex power loses the step when the base is negative.
    if np.iscomplexobj(base):
        step = np.imag(base)
        through_base = np.where((step == 0) | (b == 0), 0.0, step * b * np.power(a, b - 1))
        value = value + 1j * through_base
    if np.iscomplexobj(exponent):
        step = np.imag(exponent)
        value = value + 1j * np.where(step == 0, 0.0, step * special.xlogy(np.real(value), a))
    return value


def _arctan2(y: Any, x: Any) -> Any:
    angle = np.arctan2(np.real(y), np.real(x))
    if not (np.iscomplexobj(y) or np.iscomplexobj(x)):
        return angle
    turn = np.real(x) * np.imag(y) - np.real(y) * np.imag(x)
    return angle + 1j * np.where(turn == 0, 0.0, turn / (np.real(x) ** 2 + np.real(y) ** 2))


def _where(condition: Any, yes: Any, no: Any) -> Any:
    return np.where(np.isnan(condition), np.nan, np.where(np.real(condition) != 0, yes, no))


def _test(compare: Operation) -> Operation:
    """A comparison as 1 or 0, or NaN if either side is."""
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, compare(np.real(a), np.real(b)))


def _extreme(compare: Operation) -> Operation:
    wins = _test(compare)
    return lambda *values: reduce(lambda a, b: _where(wins(a, b), a, b), values)


def _mod(a: Any, b: Any) -> Any:
    return a - b * np.floor(np.real(a) / np.real(b))


_sqrt, _log, _log10 = map(_on_real_domain, (np.sqrt, np.log, np.log10))
_INVERSES = {
    name: _on_real_domain(getattr(np, f"arc{name}"))
    for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}

# Each function with its number of arguments; None is two or more.
FUNCTIONS: dict[str, tuple[Operation, int | None]] = {
    **{name: (getattr(np, name), 1) for name in ("exp", "expm1", *_INVERSES)},
    **{prefix + name: (f, 1) for name, f in _INVERSES.items() for prefix in ("arc", "a")},
    "sqrt": (_sqrt, 1),
    "cbrt": (lambda x: np.sign(np.real(x)) * _power(x * np.sign(np.real(x)), 1 / 3), 1),
    "log": (_log, 1),
    "ln": (_log, 1),
    "log10": (_log10, 1),
    "lg": (_log10, 1),
    "log2": (_on_real_domain(np.log2), 1),
    "log1p": (_on_real_domain(np.log1p), 1),
    "erf": (special.erf, 1),
    "erfc": (special.erfc, 1),
    "abs": (lambda x: x * np.sign(np.real(x)), 1),
    "sign": (lambda x: np.sign(np.real(x)), 1),
    "floor": (lambda x: np.floor(np.real(x)), 1),
    "ceil": (lambda x: np.ceil(np.real(x)), 1),
    "pow": (_power, 2),
    "mod": (_mod, 2),
    "hypot": (lambda a, b: _sqrt(a * a + b * b), 2),
    "arctan2": (_arctan2, 2),
    "atan2": (_arctan2, 2),
    "min": (_extreme(np.less), None),
    "max": (_extreme(np.greater), None),
    "where": (_where, 3),
}
_CONSTANTS = {"pi": np.pi, "π": np.pi}
_OPERATORS: dict[type, Operation] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: _mod,
    ast.Pow: _power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: _test(np.less),
    ast.LtE: _test(np.less_equal),
    ast.Gt: _test(np.greater),
    ast.GtE: _test(np.greater_equal),
    ast.Eq: _test(np.equal),
    ast.NotEq: _test(np.not_equal),
    ast.And: _test(np.logical_and),
    ast.Or: _test(np.logical_or),
}
_SPELLINGS = {"^": "**", "−": "-", "–": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!="}
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?)"
    r"|(?P<symbol>\*\*|[<>=!]=|[-+*/%^(),<>−–×·≤≥≠]|(?:and|or)\b)"
    r"|(?P<name>[^\W\d][\w′']*|`[^`]+`)"
    r"|(?P<other>\S)"
)


class Formula:
    """Arithmetic over `names`, such as `a + b * x^2`. `variables` are the names that it uses."""

    def __init__(self, text: str, names: Iterable[str]) -> None:
        self.text = text
        self.names = list(names)
        self._spelled = {unicodedata.normalize("NFKC", name): name for name in self.names}
        self._words: list[str | float] = []
        # Postfix: a variable's name, a number, or an operation with its number of arguments.
        self._program: list[str | float | tuple[Operation, int]] = []
        tree = self._parse()
        self._is_comparison = _is_comparison(tree)
        self._compile(tree, depth=1)
        used = {step for step in self._program if isinstance(step, str)}
        self.variables = [name for name in self.names if name in used]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text, self.names)

    def __call__(self, values: Values) -> NDArray[Any]:
        """The result, broadcast over every one of `names` in `values`; NaN where undefined."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self._program:
                if isinstance(step, tuple):
                    operation, count = step
                    stack[-count:] = [operation(*stack[-count:])]
                else:
                    value = np.asarray(values[step] if isinstance(step, str) else step)
                    stack.append(value.astype(np.result_type(value, np.float64), copy=False))
        result = np.where(np.isfinite(stack[0]), stack[0], np.nan)
        shapes = (np.shape(values[name]) for name in self.names if name in values)
        shape = np.broadcast_shapes(result.shape, *shapes)
        return result if shape == result.shape else np.broadcast_to(result, shape).copy()

    def _refuse(self, reason: str) -> InputError:
        return InputError(f"The {type(self).__name__.lower()} {quoted(self.text)} {reason}")

    def _too_deep(self) -> InputError:
        return self._refuse(f"is more than {MAX_FORMULA_DEPTH} operations deep. Simplify it.")

    def _parse(self) -> ast.expr:
        if len(self.text) > MAX_FORMULA_LENGTH:
            raise self._refuse(f"is longer than the limit of {MAX_FORMULA_LENGTH:,} characters.")
        # Python's parser sees only operators and placeholders, so `lambda` and g₀′ can be names.
        pieces = []
        for token in _TOKEN.finditer(self.text):
            word = token[0]
            if token.lastgroup == "other":
                advice = " Give only the right-hand side, or == to compare." if word == "=" else ""
                raise self._refuse(f"cannot hold {quoted(word)}.{advice}")
            if token.lastgroup == "symbol":
                pieces.append(_SPELLINGS.get(word, word))
                continue
            pieces.append(f"_{len(self._words)}")
            is_number = token.lastgroup == "number"
            self._words.append(float(re.sub("[dD]", "e", word)) if is_number else word.strip("`"))
        try:
            return ast.parse(" ".join(pieces), mode="eval").body
        except RecursionError, MemoryError:
            raise self._too_deep() from None
        except SyntaxError as error:
            if "too many nested" in error.msg:
                raise self._too_deep() from None
            raise self._unreadable() from None

    def _unreadable(self) -> InputError:
        return self._refuse("cannot be read. Check its brackets, and write products as 2 * x.")

    def _compile(self, node: ast.expr, depth: int) -> None:
        if depth > MAX_FORMULA_DEPTH:
            raise self._too_deep()
        operation: Operation
        match node:
            case ast.Name(id=placeholder):
                self._program.append(self._operand(self._words[int(placeholder[1:])]))
                return
            case ast.UnaryOp(op=op, operand=operand):
                operation, arguments = _OPERATORS[type(op)], [operand]
            case ast.BinOp(left=left, op=op, right=right):
                operation, arguments = _OPERATORS[type(op)], [left, right]
            case ast.BoolOp(op=op, values=arguments):
                operation = _folded(_OPERATORS[type(op)])
            case ast.Compare(left=left, ops=ops, comparators=others):
                operation, arguments = _chain([_OPERATORS[type(o)] for o in ops]), [left, *others]
            case ast.Call(func=ast.Name(id=placeholder), args=arguments, keywords=[]):
                operation = self._function(self._words[int(placeholder[1:])], len(arguments))
            case _:
                raise self._unreadable()
        for argument in arguments:
            self._compile(argument, depth + 1)
        self._program.append((operation, len(arguments)))

    def _operand(self, word: str | float) -> str | float:
        if isinstance(word, float) or word in self.names:
            return word
        if name := self._spelled.get(unicodedata.normalize("NFKC", word)):
            return name
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        raise self._refuse(f"uses the unknown name {quoted(word)}. {suggestion(word, self.names)}")

    def _function(self, word: str | float, given: int) -> Operation:
        if isinstance(word, float) or (word in self.names and word not in FUNCTIONS):
            raise self._unreadable()
        if word not in FUNCTIONS:
            advice = suggestion(word, list(FUNCTIONS))
            raise self._refuse(f"uses the unknown function {quoted(word)}. {advice}")
        operation, needed = FUNCTIONS[word]
        if given != (needed or max(given, 2)):
            raise self._refuse(f"must give {word} {needed or '2 or more'} values, not {given}.")
        return operation


class Constraint(Formula):
    """A condition on parameters, such as `0 < a + b < 1`. It is false where it is undefined."""

    def __init__(self, text: str, names: Iterable[str]) -> None:
        super().__init__(text, names)
        if not self._is_comparison:
            raise self._refuse("must be an inequality, such as a < b.")

    def __call__(self, values: Values) -> NDArray[np.bool_]:
        return np.asarray(super().__call__(values) == 1)


def names_in(text: str) -> list[str]:
    """The variables of a formula that may yet be unfinished."""
    words = (token[0].strip("`") for token in _TOKEN.finditer(text) if token.lastgroup == "name")
    return list(dict.fromkeys(word for word in words if word not in FUNCTIONS | _CONSTANTS))


def _is_comparison(node: ast.expr) -> bool:
    if isinstance(node, ast.BoolOp):
        return all(map(_is_comparison, node.values))
    # An equality holds with probability zero, so no fit could meet it.
    return isinstance(node, ast.Compare) and not any(isinstance(op, ast.Eq) for op in node.ops)


def _folded(operation: Operation) -> Operation:
    return lambda *values: reduce(operation, values)


def _chain(tests: list[Operation]) -> Operation:
    return lambda *sides: reduce(
        np.multiply, (test(a, b) for test, a, b in zip(tests, sides, sides[1:], strict=False))
    )
