"""A figure of the catalogue, ready for a page, a notebook or a file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import holoviews as hv

from kohlab.figures.view import Drawing, FigureOptions, View
from kohlab.phrases import as_sentences
from kohlab.runs.files import replacing

__all__ = ["Figure"]


@dataclass(frozen=True, repr=False)
class Figure:
    name: str
    title: str
    explanation: str
    draw: Callable[[View], Drawing]
    view: View

    def __repr__(self) -> str:
        return f"<Figure {self.name} of {', '.join(self.view.named)}>"

    @cached_property
    def drawing(self) -> Drawing:
        """The panels one by one, for a page that lays them out itself."""
        return self.draw(self.view)

    @property
    def warnings(self) -> list[str]:
        """The cautions of its runs, which must be shown with the figure."""
        return self.view.warnings

    @property
    def notes(self) -> list[str]:
        return list(self.drawing.notes)

    @property
    def caption(self) -> str:
        """For beneath the figure, in a paper. An exported file has it as its description."""
        return " ".join([f"{self.title}.", *self.notes, *as_sentences(self.warnings)])

    @property
    def plot(self) -> Any:
        """One HoloViews object for Bokeh. It fills the width that it is given."""
        drawing = self.drawing
        if len(drawing.panels) == 1:
            height = max(260, min(700, round(650 / drawing.aspect)), round(16 * drawing.lines) + 80)
            return drawing.panels[0].opts(backend="bokeh", min_height=height, clone=True)
        height = max(190, min(380, round(1000 / drawing.columns / drawing.aspect)))
        panels = [
            hv.Empty()
            if panel is None
            else panel.opts(
                backend="bokeh",
                clone=True,
                height=round(
                    height * drawing.heights[place // drawing.columns % len(drawing.heights)]
                ),
                shared_axes=False,
                show_legend=place == 0 or not _labels(panel) <= _labels(drawing.panels[0]),
            )
            for place, panel in enumerate(drawing.panels)
        ]
        layout = hv.Layout(panels).cols(drawing.columns)
        return layout.opts(
            backend="bokeh", shared_axes=False, merge_tools=False, sizing_mode="stretch_width"
        )

    def changed(self, **options: Unpack[FigureOptions]) -> Figure:
        """With other options. What was costly to compute is kept, so a slider can call this."""
        return replace(self, view=replace(self.view, **options))

    def export(self, kind: str, *, width: float | None = None, caption: bool = False) -> bytes:
        """As `png`, `svg` or `pdf`. `width` is in inches. With `caption`, that is printed below."""
        from kohlab.figures.images import image

        return image(self, kind, width=width, caption=caption)

    def save(self, path: str | Path, *, width: float | None = None, caption: bool = False) -> None:
        """In the format of the file's ending."""
        content = self.export(Path(path).suffix[1:].lower(), width=width, caption=caption)
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(content)

    def _repr_png_(self) -> bytes:
        from kohlab.figures.images import image

        return image(self, "png", dpi=130, caption=True)


def _labels(panel: hv.Overlay) -> set[str]:
    return {layer.label for layer in panel if layer.label}
