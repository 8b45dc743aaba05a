"""An editor for a list of pairs, such as a column and the value that it must have."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import panel as pn

from kohlab_dashboard.parts.form import as_text, fault, on_change, select
from kohlab_dashboard.parts.layout import WIDE, bar, button, column, html, write

__all__ = ["Typed", "pairs"]


@dataclass(frozen=True)
class Typed:
    """A side of a pair that is typed rather than chosen."""

    placeholder: str
    parse: Callable[[str], Any] = str.strip


Side = Typed | Mapping[str, object]


def pairs(
    present: Iterable[tuple[Any, ...]],
    sides: Sequence[Side],
    put: Callable[[list[Any]], None],
    add_label: str,
    *,
    repeats: bool = False,
) -> pn.Column:
    """`put` gets the pairs that have both sides. An unedited side keeps its exact value.

    Any further sides may be left blank. With `repeats`, lines may begin alike.
    """
    rows: list[list[Any]] = []
    lines, note = column(classes="field"), html()

    def report() -> None:
        whole = [tuple(own) for own in rows if all(side not in (None, "") for side in own[:2])]
        begun = [pair for pair in rows if any(side not in (None, "") for side in pair)]
        faults = ["A line counts only once its first two boxes are filled."] * (
            len(begun) > len(whole)
        )
        if not repeats and len({own[0] for own in whole}) < len(whole):
            faults.append("Two lines begin alike, and only the last of them counts.")
        write(note, fault(faults) if faults else "")
        put(whole)

    def control(values: list[Any], index: int) -> Any:
        side = sides[index]

        def edit(value: Any) -> None:
            values[index] = side.parse(value) if isinstance(side, Typed) else value
            report()

        if isinstance(side, Typed):
            text = as_text(values[index])
            box = pn.widgets.TextInput(value=text, placeholder=side.placeholder, **WIDE)
            return on_change(box, edit)
        return select(side, values[index], edit)

    def add(values: list[Any]) -> None:
        def remove() -> None:
            del rows[lines.objects.index(line)]
            lines.remove(line)
            report()

        boxes = [control(values, index) for index in range(len(sides))]
        for box in boxes if len(sides) > 2 else ():  # they wrap, in a narrow card
            box.styles = {"min-width": "135px"}
        line = bar(*boxes, button("✕", remove, css_classes=["link"]))
        rows.append(values)
        lines.append(line)

    for pair in present:
        add(list(pair))
    adder = button(f"+ {add_label}", lambda: add([None] * len(sides)), css_classes=["link"])
    return column(lines, note, adder, classes="field")
