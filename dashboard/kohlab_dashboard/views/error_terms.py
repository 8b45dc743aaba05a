"""The controls of an observable's errors: plain, asymmetric and correlated."""

from collections.abc import Callable
from typing import Any

from kohlab.untyped import Untyped
from kohlab_dashboard.parts.form import NOTHING, Field, Form, as_number, as_text, split
from kohlab_dashboard.parts.pairs import Typed, pairs

__all__ = ["ErrorTerms"]

_FULL = "full"


class ErrorTerms:
    """`rebuild` is called when one control changes what another shows."""

    def __init__(self, form: Form, rebuild: Callable[[], None]) -> None:
        self._form, self._rebuild = form, rebuild

    def chips(self, columns: list[str]) -> Field:
        """All the terms, of which only plain ones can be added here."""
        special = {_name(term): term for term in self._terms if isinstance(term, dict)}
        taken = {column for term in special.values() for column in _columns(term)}

        def put(names: list[str]) -> None:
            before = [term for term in self._terms if isinstance(term, dict)]
            kept = [term for term in before if term not in special.values()]
            kept += [term for name, term in special.items() if name in names]
            self._put([*(name for name in names if name not in special), *kept])
            if kept != before:
                self._rebuild()

        return self._form.chips(
            "error",
            [name for name in columns if name not in taken],
            "Tick only those that the covariance matrix lacks."
            * bool(self._form.get("covariance")),
            aside="one sd each, added in quadrature",
            value=[*(term for term in self._terms if isinstance(term, str)), *special],
            put=put,
        )

    def asymmetric(self, columns: dict[str, str]) -> Field:
        def put(found: list[tuple[Any, ...]]) -> None:
            self._replace("low", [{"low": low, "high": high} for low, high in found])

        present = [(term["low"], term["high"]) for term in self._having("low")]
        return Field(
            (*self._form.key, "error", "asymmetric"),
            pairs(present, (columns, columns), put, "Add a low and a high column"),
            label="Asymmetric errors",
            explanation="A low and a high column together count as one error.",
        )

    def variances(self, columns: list[str]) -> Field:
        return self._form.chips(
            "variances",
            columns,
            value=[term["variance"] for term in self._having("variance")],
            put=lambda names: self._replace("variance", [{"variance": name} for name in names]),
        )

    def correlated(self, columns: dict[str, str]) -> Field:
        def term(column: Any, reach: str, group: str | None, source: str | None) -> Untyped:
            lengths = (part.partition("=") for part in split(reach))
            given: Untyped = {"correlation": _FULL}
            if reach.lower() != _FULL:
                given = {"length": {name.strip(): as_number(size) for name, _, size in lengths}}
            given |= {"column": column, "group": group, "source": source}
            return {key: value for key, value in given.items() if value}

        def line(own: Untyped) -> tuple[Any, ...]:
            lengths = (f"{name} = {as_text(size)}" for name, size in own.get("length", {}).items())
            return own["column"], ", ".join(lengths) or _FULL, own.get("group"), own.get("source")

        present = self._having("column")
        paired = [*self._having("low"), *(own["column"] for own in present)]
        sides = (
            columns | {_name(own): own for own in paired if isinstance(own, dict)},
            Typed("full, or pT = 5"),
            {f"{NOTHING} within a data set": None} | {f"within {c}": c for c in columns},
            Typed("source, if shared"),
        )
        return Field(
            (*self._form.key, "error", "correlated"),
            pairs(
                map(line, present),
                sides,
                lambda found: self._replace("column", [term(*own) for own in found]),
                "Add a correlated error",
                repeats=True,
            ),
            label="Correlated errors",
            explanation="Fully, or over a length. Observables that name one source share it.",
        )

    @property
    def _terms(self) -> list[Any]:
        error = self._form.get("error")
        return error if isinstance(error, list) else [error] if error else []

    def _having(self, key: str) -> list[Untyped]:
        return [term for term in self._terms if isinstance(term, dict) and key in term]

    def _replace(self, key: str, new: list[Untyped]) -> None:
        """A column that takes a new role loses its old one, or it would count twice."""
        taken, old = {column for term in new for column in _columns(term)}, self._having(key)
        others = [term for term in self._terms if term not in old]
        kept = [term for term in others if not taken.intersection(_columns(term))]
        self._put([*kept, *new])
        if kept != others:
            self._rebuild()

    def _put(self, terms: list[Any]) -> None:
        self._form.put("error", terms[0] if len(terms) == 1 else terms or None)


def _columns(term: Any) -> list[str]:
    if isinstance(term, str):
        return [term]
    return _columns(term["column"]) if "column" in term else list(term.values())


def _name(term: Untyped) -> str:
    return (
        " / ".join(_columns(term))
        + " (correlated)" * ("column" in term)
        + " (variance)" * ("variance" in term)
    )
