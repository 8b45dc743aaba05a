"""The usual sizes of a discrepancy, in a physicist's words, and their formulas."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from kohlab.untyped import Untyped

__all__ = ["SIZES", "Size", "fresh_name", "parsed"]

_NAME = r"[^\W\d][\w′']*"
_NUMBER = r"-?[\d.]+(?:e[-+]?\d+)?"
_PATTERNS = {
    "input": rf"{_NAME}|`[^`]+`",
    "new": _NAME,
    "at": _NUMBER,
    "order": r"\d+",
    "typical": _NUMBER,
}


@dataclass(frozen=True)
class Size:
    label: str
    explanation: str
    template: str | None
    new: str = ""  # the name of a parameter that it brings along

    @property
    def slots(self) -> list[str]:
        return list(dict.fromkeys(re.findall(r"{(\w+)}", self.template or "")))

    def formula(self, slots: Untyped) -> str | None:
        if self.template is None:
            return None
        name = slots.get("input", "")
        return self.template.format(
            **slots | {"input": name if re.fullmatch(_NAME, name) else f"`{name}`"}
        )


SIZES = {
    "same": Size("The same everywhere", "Nothing is known of where the simulator fails.", None),
    "share": Size(
        "A share of the prediction", "The simulator is good to some per cent.", "simulator"
    ),
    "growing": Size(
        "Right at one input, worse away from it",
        "δ grows as a power of the distance, and that power is fitted.",
        "abs({input} - {at})^{new}",
        "r",
    ),
    "truncated": Size(
        "An effective theory's truncation error",
        "The terms that are left out of a series in input / scale, with coefficients of order 1. "
        "The breakdown scale is fitted.",
        "{typical} * ({input} / {new})^{order} / sqrt(1 - ({input} / {new})^2)",
        "Lambda",
    ),
    "own": Size("A formula", "Of the inputs, any parameters, and simulator.", "1"),
}


def parsed(formula: str | None) -> tuple[str, Untyped]:
    """Which of the sizes a formula is, and what stands in its slots."""
    if formula is None:
        return "same", {}
    for key, size in SIZES.items():
        pattern = re.escape(size.template or "")
        for slot in size.slots:
            mark = re.escape(f"{{{slot}}}")
            pattern = pattern.replace(mark, f"(?P<{slot}>{_PATTERNS[slot]})", 1)
            pattern = pattern.replace(mark, f"(?P={slot})")
        if size.template and (match := re.fullmatch(pattern, formula)):
            return key, {slot: text.strip("`") for slot, text in match.groupdict().items()}
    return "own", {}


def fresh_name(wanted: str, taken: Iterable[str]) -> str:
    taken = set(taken)
    return next(name for n in range(len(taken) + 1) if (name := f"{wanted}{n or ''}") not in taken)
