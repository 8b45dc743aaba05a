"""One selection of measurements, shared by several plots and a table."""

from collections.abc import Callable, Iterable
from typing import Any

import panel as pn
from bokeh.models import BoxSelectTool, TapTool
from bokeh.models.renderers.glyph_renderer import GlyphRenderer

__all__ = ["Linking"]

_PICKED = "#E6007E"


class Linking:
    """A point is known by the column `key` of its figure's data."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.keys: frozenset[str] = frozenset()
        self._changed = changed
        self._sources: dict[Any, list[Any]] = {}
        self._spreading = False

    def join(self, place: Any, figure: Any) -> None:
        """Let a drag or a click select in a Bokeh figure, which takes over from the last there."""
        glyphs: list[Any] = [mark for mark in figure.renderers if isinstance(mark, GlyphRenderer)]
        marks = [mark for mark in glyphs if "key" in mark.data_source.data]
        self._sources[place] = sources = [mark.data_source for mark in marks]
        box = BoxSelectTool(renderers=marks)
        figure.add_tools(box, TapTool(renderers=marks))
        figure.toolbar.active_drag = box
        for mark in marks:
            mark.selection_glyph = mark.glyph.clone(line_color=_PICKED, line_width=3, line_alpha=1)
        self._mark(sources)
        for source in sources:
            source.selected.on_change("indices", lambda attr, old, new: self._picked(place))

    def select(self, keys: Iterable[str], *, origin: Any = None) -> None:
        self.keys = frozenset(keys)
        with pn.io.unlocked():
            for place, sources in self._sources.items():
                if place != origin:
                    self._mark(sources)
        self._changed()

    def _picked(self, place: Any) -> None:
        if not self._spreading:
            sources = self._sources[place]
            keys = [own.data["key"][index] for own in sources for index in own.selected.indices]
            self.select(keys, origin=place)

    def _mark(self, sources: list[Any]) -> None:
        self._spreading = True
        try:
            for source in sources:
                keys = source.data["key"]
                source.selected.indices = [i for i, key in enumerate(keys) if key in self.keys]
        finally:
            self._spreading = False
