"""A run as users hold it: its folder, and the questions that can be put to it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from kohlab.runs.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

    from kohlab.figures.figure import Figure
    from kohlab.figures.view import FigureOptions
    from kohlab.problem.file import ProblemSource

__all__ = ["Run"]


class Run(RunFolder):
    """One saved fit. Heavy libraries load only when a method needs them."""

    def predict(
        self,
        inputs: str | Path | pd.DataFrame,
        observable: str | None = None,
        *,
        part: Literal["process", "simulator", "discrepancy"] = "process",
        problem: ProblemSource | None = None,
    ) -> pd.DataFrame:
        """The inputs, with the mean, sd and quantiles of ζ = f + δ (or of f, or δ) at each.

        `value_q05` to `value_q95` add the fitted scatter: there the quantity itself should lie.
        A run never executes code, so one with a Python simulator needs `problem` to supply it.
        """
        from kohlab.analysis.new_inputs import predict

        return predict(self, inputs, observable, part, problem)

    def predict_draws(
        self,
        inputs: str | Path | pd.DataFrame,
        observable: str | None = None,
        *,
        draws: int = 200,
        scatter: bool = False,
        part: Literal["process", "simulator", "discrepancy"] = "process",
        problem: ProblemSource | None = None,
    ) -> pd.DataFrame:
        """The inputs, then `draw_1`, `draw_2`…: each one whole curve, with its correlations.

        With `scatter`, each point also has the fitted scatter, as `value_q05` of `predict` does.
        """
        from kohlab.analysis.joint_draws import only_numbers, predict_draws

        drawn = predict_draws(
            self, inputs, observable, problem=problem, draws=draws, scatter=scatter, part=part
        )
        return only_numbers(drawn)

    def derive(
        self,
        name: str,
        formula: str | None,
        *,
        over: Mapping[str, Sequence[float]] | None = None,
        symbol: str | None = None,
        unit: str | None = None,
    ) -> None:
        """Add a derived quantity, or with None remove it. `over={"T": (1, 2)}` makes a function."""
        from kohlab.analysis.derived import set_derived

        ranges = {variable: list(ends) for variable, ends in (over or {}).items()}
        new = {"formula": formula, "over": ranges, "symbol": symbol, "unit": unit}
        every = {key: own.model_dump() for key, own in self.derived.items()} | {name: new}
        set_derived(self, {key: own for key, own in every.items() if own["formula"] is not None})

    def figure(
        self, name: str, *, problem: ProblemSource | None = None, **options: Unpack[FigureOptions]
    ) -> Figure:
        """A figure of `kohlab.figures.catalogue`, such as "corner". A notebook shows it."""
        from kohlab.figures.catalogue import figure

        return figure(name, self, problem=problem, **options)
