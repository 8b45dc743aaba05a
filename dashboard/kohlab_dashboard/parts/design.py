"""The look of the page: one style sheet, given to every component."""

from importlib.resources import files
from typing import Any, ClassVar

from panel.theme.base import Design, Inherit
from panel.viewable import Viewable

__all__ = ["Kohlab"]

# Inline, since a linked sheet arrives after the plots have measured their boxes.
_CSS = files(__package__).joinpath("page.css").read_text(encoding="utf-8")


class Kohlab(Design):
    modifiers: ClassVar[Any] = {Viewable: {"stylesheets": [Inherit, _CSS]}}
