"""What a legend says of some panels. The page and the export each lay it out to fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import holoviews as hv

__all__ = ["Key", "keys_of"]


@dataclass(frozen=True)
class Key:
    kind: Literal["area", "line", "dashed", "circle", "square"]
    colour: str
    alpha: float = 1.0
    width: float = 2.0  # of a line


def keys_of(panels: Iterable[Any]) -> dict[str, Key]:
    """For each label, how its first layer looks. An open marker has an `alpha` of 0."""
    keys: dict[str, Key] = {}
    for layer in (layer for panel in panels for layer in panel if layer.label):
        style = hv.Store.lookup_options("bokeh", layer, "style").kwargs
        if isinstance(layer, hv.Area | hv.Polygons):
            key = Key("area", style["color"], style.get("alpha", 1))
        elif isinstance(layer, hv.Scatter):
            key = Key(style["marker"], style["color"], float(style.get("fill_alpha", 1) > 0))
        else:
            dashed = style.get("line_dash") == "dashed"
            key = Key("dashed" if dashed else "line", style["color"], width=style["line_width"])
        keys.setdefault(layer.label, key)
    return keys
