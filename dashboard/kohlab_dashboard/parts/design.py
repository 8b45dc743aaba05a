"""The look of the page: one style sheet, given to every component."""

from typing import Any, ClassVar

from panel.theme.base import Design, Inherit
from panel.viewable import Viewable

__all__ = ["Kohlab"]


class Kohlab(Design):
    modifiers: ClassVar[Any] = {Viewable: {"stylesheets": [Inherit, "page.css"]}}
