"""A legend as text above its plots. Bokeh's own cannot wrap, and is cut where a plot is narrow."""

import secrets
from collections.abc import Collection, Iterable
from typing import Any

from markupsafe import Markup

from kohlab.figures.legend import keys_of
from kohlab_dashboard.parts.layout import html, typeset, write

__all__ = ["Legend"]

_ENTRY = Markup(
    '<span class="key" data-layer="{}"><i class="{}" style="color: {}; --alpha: {}"></i>{}</span>'
)


class Legend:
    def __init__(self) -> None:
        self.panel = html(classes="legend")
        self._id = secrets.token_hex(4)

    def name_of(self, label: str) -> str:
        """For the renderers of the layers with this label, by which `legend.js` finds them."""
        return f"{self._id} {label}"

    def renew(self) -> None:
        """Before new plots, in which nothing is faded."""
        self._id = secrets.token_hex(4)

    def show(self, panels: Iterable[Any], symbols: Collection[str] = ()) -> None:
        entries = Markup().join(
            _ENTRY.format(
                self.name_of(label), key.kind, key.colour, key.alpha, typeset(label, symbols)
            )
            for label, key in keys_of(panels).items()
        )
        write(self.panel, Markup('<div class="keys">{}</div>').format(entries) if entries else "")
