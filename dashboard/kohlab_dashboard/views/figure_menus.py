"""The menus of a figure of the catalogue, and the options that they stand for."""

from collections.abc import Callable, Hashable, Sequence
from typing import Final

import pandas as pd

from kohlab.figures import catalogue
from kohlab.figures.corner import MOST_IN_CORNER, corner_default
from kohlab.figures.view import FigureOptions, View
from kohlab.run import Run
from kohlab_dashboard.parts.form import as_text
from kohlab_dashboard.parts.picker import Picker
from kohlab_dashboard.parts.selector import Selector, by_spread
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.views.results import signed

__all__ = ["FigureMenus"]

_WORDED: Final = ("part", "misses", "colour_by", "by")
_MENUS = ("observable", "parameters", "second", "axis", "at", "target", *_WORDED)
_ALONG = ("predictions", "average")  # the figures that hold the other inputs
_PARAMETERS_SHOWN = 6
_MOST_SLICES = 200
_WORDS = {
    "process": "with discrepancy",
    "simulator": "simulator alone",
    "stacking": "by stacking",
    "evidence": "by evidence",
}


class FigureMenus:
    def __init__(
        self, session: Session, name: str, runs: Sequence[Run], changed: Callable[[], None]
    ) -> None:
        self._name, self._runs = name, runs
        self._menus = {key: Selector(session, key, changed) for key in _MENUS}
        self.picker = Picker(session, "corner", changed, MOST_IN_CORNER)
        self.panels = [menu.panel for menu in self._menus.values()]

    def chosen(self, fixed: FigureOptions) -> FigureOptions:
        menus, name, options = self._menus, self._name, fixed.copy()
        lists = catalogue.choices(name, self._runs)
        if "observable" in lists and "observable" not in options:
            data = self._runs[0].dataset.every
            options["observable"] = menus["observable"].observable(
                {name: data[name] for name in lists["observable"]}
            )
        lists = catalogue.choices(name, self._runs, options.get("observable"))
        names = lists.get("parameters", [])
        if name == "joint" and len(names) > 2:
            first = menus["parameters"].choose({own: own for own in names})
            second = menus["second"].choose({own: own for own in names if own != first})
            options["parameters"] = (first, second)
        elif name == "corner" and len(names) > 2:
            options["parameters"] = self.picker.choose(
                names, lambda: corner_default(View(self._runs))
            )
        elif len(names) > _PARAMETERS_SHOWN and name in ("densities", "traces", "ranks"):
            options["parameters"] = menus["parameters"].page(names, _PARAMETERS_SHOWN)
        if inputs := lists.get("axis"):
            table = self._runs[0].dataset.every[options["observable"] or ""].observations.inputs
            axes = {f"along {axis}": axis for axis in by_spread(table[inputs])}
            if name not in _ALONG and len(inputs) > 1:
                axes = {"by row": ""} | axes
            options["axis"] = menus["axis"].choose(axes) or None
            if name in _ALONG and len(inputs) > 1:
                options["at"] = menus["at"].choose(_slices(table.drop(columns=options["axis"])))
        if targets := lists.get("target"):
            predicted = self._runs[0].problem.observables
            options["target"] = menus["target"].choose(
                {"to narrow what gains most": None}
                | {
                    f"to narrow {'the predicted ' * (own in predicted)}{own}": own
                    for own in targets
                }
            )
        for key in _WORDED:
            if key in lists:
                options[key] = menus[key].choose({_WORDS.get(v, v): v for v in lists[key]})
        return options


def _slices(others: pd.DataFrame) -> dict[str, dict[Hashable, float | str]]:
    """Values at which the other inputs can be held, those with the most measurements first."""
    common = others.value_counts().head(_MOST_SLICES).index.to_frame().to_dict("records")
    return {
        "at "
        + ", ".join(f"{name} = {signed(as_text(value))}" for name, value in held.items()): held
        for held in common
    }
