"""What a figure is drawn from, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypedDict

import pandas as pd

from kohlab.analysis.comparison import labelled
from kohlab.analysis.reopen import chosen_observable
from kohlab.analysis.scales import is_logarithmic
from kohlab.analysis.study import Trusted, free_parameter, result_of
from kohlab.errors import InputError
from kohlab.figures.style import axis_label
from kohlab.figures.symbols import symbols_of
from kohlab.problem.schema import Observable, Parameter
from kohlab.runs.colours import run_colours
from kohlab.runs.folder import RunFolder
from kohlab.runs.quote import cautions_among, stamps_of
from kohlab.runs.summary import Summary
from kohlab.untyped import Untyped

__all__ = ["Drawing", "FigureOptions", "View", "keyed", "points_of", "result_table"]


@dataclass(frozen=True)
class Drawing:
    panels: Sequence[Any]  # HoloViews overlays, row by row; None leaves a place empty
    columns: int = 1
    aspect: float = 1.5  # of one panel, width over height
    notes: Sequence[str] = ()  # what was left out or held fixed
    titled: bool = False  # each panel has one label, which names it
    inches: float | None = None  # the width in print, where one or two columns will not do
    lines: float = 0  # of text, which a panel must be high enough for
    heights: Sequence[float] = (1,)  # of the rows, in a pattern that repeats

    @property
    def drawn(self) -> list[Any]:
        return [panel for panel in self.panels if panel is not None]


class FigureOptions(TypedDict, total=False):
    """The user's choices in a `View`. Each entry of the catalogue says which of them it takes."""

    observable: str | None
    parameters: Sequence[str] | None
    axis: str | None
    at: Mapping[str, float | str] | None
    span: tuple[float, float] | None
    part: str
    misses: str | None
    colour_by: str
    values: Mapping[str, float] | None
    points: int
    by: str
    target: str | None
    candidates: str | Path | pd.DataFrame | None
    error: float | str | None
    palette: Sequence[str] | None


@dataclass(frozen=True)
class View:
    """Runs with results, and the user's choices. A figure of one run draws the first."""

    runs: Sequence[RunFolder]
    observable: str | None = None
    parameters: Sequence[str] | None = None
    axis: str | None = None
    at: Mapping[str, float | str] | None = None
    span: tuple[float, float] | None = None
    part: str = "process"
    misses: str | None = None
    colour_by: str = "residual"
    values: Mapping[str, float] | None = None
    points: int = 10
    by: str = "stacking"
    target: str | None = None
    candidates: str | Path | pd.DataFrame | None = None
    error: float | str | None = None
    problem: Trusted = None
    palette: Sequence[str] | None = None  # of the runs, where they are part of a wider selection
    memory: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def run(self) -> RunFolder:
        return self.runs[0]

    @cached_property
    def named(self) -> dict[str, RunFolder]:
        return labelled(self.runs)

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        return {label: result_of(run) for label, run in self.named.items()}

    @property
    def summary(self) -> Summary:
        return next(iter(self.summaries.values()))

    @cached_property
    def colours(self) -> dict[str, str]:
        return dict(zip(self.named, self.palette or run_colours(self.runs), strict=True))

    @property
    def colour(self) -> str:
        return next(iter(self.colours.values()))

    @property
    def name(self) -> str:
        """Of the chosen observable."""
        return chosen_observable(self.run, self.observable)

    @property
    def settings(self) -> Observable:
        return self.run.problem.observables[self.name]

    @property
    def free(self) -> list[str]:
        """The parameters that any of the runs fitted."""
        return list({name: 0 for own in self.summaries.values() for name in own["parameters"]})

    @property
    def derived(self) -> list[str]:
        """The derived numbers that have a value in any of the runs."""
        every = (pair for own in self.summaries.values() for pair in own["derived"].items())
        return list({name: 0 for name, own in every if own["sd"] and name not in self.free})

    @property
    def quantities(self) -> list[str]:
        return self.free + self.derived

    @property
    def fixed(self) -> list[str]:
        """Those that every run held fixed."""
        held = {name: 0 for own in self.summaries.values() for name in own["fixed"]}
        return [name for name in held if name not in self.free]

    @property
    def warnings(self) -> list[str]:
        return cautions_among(self.summaries)

    @property
    def stamps(self) -> list[str]:
        """The warnings that are printed on a figure itself, and not left to its caption."""
        return cautions_among(self.summaries, stamps_of)

    @property
    def symbols(self) -> set[str]:
        return {symbol for run in self.runs for symbol in symbols_of(run.problem)}

    def chosen(self, *, derived: bool = True) -> list[str]:
        """The parameters, and derived numbers, that were asked for, or else all."""
        known = self.quantities if derived else self.free
        for name in self.parameters or ():
            if name not in known:
                free_parameter(self.run, name)
        return list(dict.fromkeys(self.parameters or known))

    def parameter(self, name: str) -> Parameter:
        """As the first run that fitted it has it or, failing that, the first that fixed it."""
        if name not in self.free + self.fixed:
            given = next(run.derived[name] for run in self.runs if name in run.derived)
            return Parameter(symbol=given.symbol, unit=given.unit)
        section: Literal["parameters", "fixed"] = "parameters" if name in self.free else "fixed"
        having = (label for label, own in self.summaries.items() if name in own[section])
        return self.named[next(having)].dataset.parameters[name]

    def symbol(self, name: str) -> str:
        return (
            self.parameter(name).symbol if name in self.quantities + self.fixed else None
        ) or name

    def label(self, name: str) -> str:
        return axis_label(self.symbol(name), unit=self.parameter(name).unit)

    def log_axes(self, across: str | None = None, up: str | None = None) -> Untyped:
        """Options for a plot that has these parameters on its axes."""
        named = {"logx": across, "logy": up}
        return {key: is_logarithmic(self.parameter(name)) for key, name in named.items() if name}

    def draws(self) -> dict[str, pd.DataFrame]:
        return {label: result_table(run, "draws") for label, run in self.named.items()}

    def once[T](self, key: Any, compute: Callable[[], T]) -> T:
        """A costly analysis is kept for the export, and for the next move of a slider."""
        if key not in self.memory:
            self.memory[key] = compute()
        return self.memory[key]


def result_table(run: RunFolder, name: str) -> pd.DataFrame:
    if (table := run.table(name)) is None:
        raise InputError(f"The run {run.folder} has no table of {name}.")
    return table


def keyed(table: pd.DataFrame) -> pd.DataFrame:
    """With `key`, which names a measurement alike in every figure and run: `y:fitted:0`."""
    group = table["observable"].astype(str) + ":" + table.get("set", "fitted")
    return table.assign(key=group + ":" + group.groupby(group).cumcount().astype(str))


def points_of(run: RunFolder, observable: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One observable's rows of `predictions`, with keys, and their inputs in the same order."""
    table, data = keyed(result_table(run, "predictions")), run.dataset.observables[observable]
    rows = table[table["observable"] == observable].sort_values("set", kind="stable")
    inputs = [part.inputs for part in (data.observations, data.test) if part]
    return rows.reset_index(drop=True), pd.concat(inputs, ignore_index=True)
