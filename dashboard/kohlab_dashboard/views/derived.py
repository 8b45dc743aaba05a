"""Derived quantities: their editor, for a set-up and for a finished run."""

import re
from collections.abc import Callable
from typing import Any

from markupsafe import Markup

from kohlab.errors import InputError
from kohlab.run import Run
from kohlab.untyped import Untyped
from kohlab_dashboard.parts.form import Field, as_number, as_text, fault
from kohlab_dashboard.parts.layout import bar, button, card, heading, hint, html, write
from kohlab_dashboard.parts.pairs import Typed, pairs
from kohlab_dashboard.state.session import Session

__all__ = ["DerivedCard", "derived_field"]

_RANGE = re.compile(r"\s*(\w+)\s*(?:=|from)\s*(\S+?)\s*(?:to|,|\.\.)\s*(\S+)\s*")
_EXPLANATION = "A formula of the parameters. With a range, it is a function and gets a band."


def derived_field(session: Session) -> Field:
    editor = _editor(
        session.draft.get(("derived",), {}), lambda new: session.put(("derived",), new or None)
    )
    return Field(("derived",), editor, explanation=_EXPLANATION)


class DerivedCard:
    def __init__(self, session: Session, run: Run) -> None:
        self._session, self._run, self._note = session, run, html()
        self._derived = {
            name: own.model_dump(exclude_defaults=True) for name, own in run.derived.items()
        }
        self.panel = card(
            heading("Derived quantities", "no refit is needed"),
            html(hint(f"{_EXPLANATION} The parameters are {', '.join(run.dataset.parameters)}.")),
            _editor(self._derived, self._edited),
            bar(button("Save with the run", self._save, color="primary")),
            self._note,
        )

    def refresh(self) -> None:
        write(self._note, Markup())

    def _edited(self, derived: Untyped) -> None:
        self._derived = derived

    def _save(self) -> None:
        from kohlab.analysis.derived import set_derived  # slow, so not at the server's start

        session, run, derived = self._session, self._run, self._derived

        def saved(_: None) -> None:
            draft, unchanged = session.draft, not session.draft.has_moved_on
            if unchanged and draft.run:  # so that the next fit has them too
                draft.put(("derived",), derived or None)
                draft.attach(draft.run, draft.settings)
                session.changed(reshape=True)
            session.topic = (
                "functions" if any("over" in d for d in derived.values()) else "densities"
            )
            session.watch.follow(Run(run.folder))

        def refused(error: InputError) -> None:
            write(self._note, fault([str(error)]))

        session.background.run(lambda: set_derived(run, derived), saved, refused)


def _editor(derived: Untyped, put: Callable[[Untyped], None]) -> Any:
    def line(name: str, own: Untyped) -> tuple[Any, ...]:
        over = own.get("over") or ""
        if isinstance(over, dict):
            over = "".join(
                f"{x} = {as_text(low)} to {as_text(high)}" for x, (low, high) in over.items()
            )
        return name, own["formula"], over, own.get("symbol"), own.get("unit")

    def section(formula: str, over: str | None, symbol: str | None, unit: str | None) -> Untyped:
        # What is no range is kept as typed, so that the schema complains of it.
        found = _RANGE.fullmatch(over or "")
        ranges = {found[1]: [as_number(found[2]), as_number(found[3])]} if found else over
        given = {"formula": formula, "over": ranges, "symbol": symbol, "unit": unit}
        return {key: value for key, value in given.items() if value}

    return pairs(
        [line(name, own) for name, own in derived.items()],
        [Typed(text) for text in ("name", "formula", "range: T = 0.1 to 0.4", "symbol", "unit")],
        lambda lines: put({name: section(*rest) for name, *rest in lines}),
        "Add a quantity",
    )
