"""Folded sections of a form, and putting each complaint beside its field, folded or not."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import panel as pn

from kohlab.errors import Complaint
from kohlab_dashboard.parts.form import Block, Field
from kohlab_dashboard.parts.layout import WIDE, button
from kohlab_dashboard.state.draft import Key
from kohlab_dashboard.state.session import Session

__all__ = ["Fold", "place_complaints"]


class Fold(pn.Column):
    """Settings that most people never need. They are built only when unfolded.

    The title says so if any of the keys `in_use` is set, so that no setting acts unseen. A new
    complaint of one of those, or of one that it `also_holds`, unfolds it.
    """

    def __init__(
        self,
        session: Session,
        title: str,
        build: Callable[[Block], list[Any]],
        in_use: Iterable[Key] = (),
        also_holds: Iterable[Key] = (),
    ) -> None:
        self._session, self._title, self._in_use = session, title, list(in_use)
        self._keys = [*self._in_use, *also_holds]
        self._answered: set[Complaint] = set()
        self._opener = button("", self._toggle, css_classes=["link"], sizing_mode="stretch_width")
        self._content = Block(session, lambda block: build(block) if self._is_open else [])
        looks = {"css_classes": ["tight", "divided"], "styles": {"min-width": "0"}}
        super().__init__(self._opener, self._content.panel, **looks, **WIDE)
        self._show()

    def rebuild(self, *_: Any) -> None:
        if self._is_open:
            self._content.rebuild()

    def unfold_for(self, complaints: Iterable[Complaint]) -> None:
        held = {complaint for complaint in complaints if _home(complaint, self._keys)}
        sought = {complaint for complaint in held if complaint.key == self._session.sought}
        news, self._answered = sought | (held - self._answered), held
        if news and not self._is_open:
            self._toggle()

    @property
    def _is_open(self) -> bool:
        return self._title in self._session.opened

    def _toggle(self) -> None:
        self._session.opened ^= {self._title}
        self._show()
        self._content.rebuild()

    def _show(self) -> None:
        used = any(self._session.draft.get(key) not in (None, {}, []) for key in self._in_use)
        folded = f"▸ {self._title}{' (in use)' * used}"
        self._opener.label = f"▾ {self._title}" if self._is_open else folded
        self._content.panel.visible = self._is_open


def place_complaints(
    page: Any, complaints: list[Complaint], words: Callable[[Complaint], str]
) -> list[Complaint]:
    """Put each beside its field, and return those whose field is not on show."""
    for fold in page.select(Fold):
        fold.unfold_for(complaints)
    fields: dict[Key, Field] = {field.key: field for field in page.select(Field)}
    homes = {complaint: _home(complaint, fields) for complaint in complaints}
    for key, field in fields.items():
        field.complain([words(complaint) for complaint, home in homes.items() if home == key])
    return [complaint for complaint, home in homes.items() if home is None]


def _home(complaint: Complaint, keys: Collection[Key]) -> Key | None:
    """The longest of `keys` with which the complaint's own begins."""
    starts = (complaint.key[:length] for length in range(len(complaint.key), 0, -1))
    return next((start for start in starts if start in keys), None)
