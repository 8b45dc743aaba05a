"""The look of the page: one style sheet, given to every component, and a few scripts."""

from base64 import b64encode
from importlib.resources import files
from typing import Any, ClassVar

from panel.theme.base import Design, Inherit
from panel.viewable import Viewable

__all__ = ["SCRIPTS", "Kohlab"]

# Inline, since a linked sheet arrives after the plots have measured their boxes.
_CSS = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
# As addresses, since only so does Panel run a script before the page is first drawn.
SCRIPTS = {
    name: "data:text/javascript;base64,"
    + b64encode(files(__package__).joinpath(name).read_bytes()).decode()
    for name in (
        "clicks.js",
        "layout.js",
        "legend.js",
        "subscripts.js",
        "ticks.js",
        "stray_drops.js",
    )
}


class Kohlab(Design):
    modifiers: ClassVar[Any] = {Viewable: {"stylesheets": [Inherit, _CSS]}}
