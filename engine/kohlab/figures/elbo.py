"""The ELBO's ascent against time, under the evidence.

It starts thousands below its end and finishes within a few tenths, so the axis is linear near the
top and logarithmic further down.
"""

from typing import Any, NamedTuple

import holoviews as hv
import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.figures.style import BLUE, INK, compose, dots, line
from kohlab.untyped import Untyped

__all__ = ["ElboAxis", "ascent", "elbo_curve"]

_WINDOW = 7  # estimates in the running mean


class ElboAxis(NamedTuple):
    top: int
    decades: int  # that it spans

    @classmethod
    def of(cls, *elbos: Any) -> ElboAxis:
        known = pd.Series(np.hstack([np.empty(0), *elbos]).astype(float)).dropna()
        top = int(np.ceil(known.max())) if len(known) else 0
        return cls(top, int(np.ceil(np.log10(max(top - known.min(), 1)))) if len(known) else 0)

    def height(self, elbos: Any) -> Array:
        return np.arcsinh(np.asarray(elbos, float) - self.top)

    def options(self, most_ticks: int) -> Untyped:
        stride = -(-(self.decades + 1) // (most_ticks - 1))
        powers = range(self.decades, -1, -stride)
        # Far down, a tick is at a round number and not at a round distance.
        ticks = [self.top, *(round(self.top - 10**power, -power) for power in powers)]
        labels = [f"{t:,}" if abs(t) < 1e6 else f"{t:.0e}".replace("+0", "") for t in ticks]
        marks = zip(self.height(ticks).tolist(), labels, strict=True)
        return {
            "yticks": [(at, label.replace("-", "−")) for at, label in dict(marks).items()],
            "ylim": (float(self.height(self.top - 10.0**self.decades)) - 0.3, 0.6),
        }


def ascent(history: pd.DataFrame, axis: ElboAxis, colour: str, label: str = "") -> list[Any]:
    """The raw estimates, and a line through their running mean. Step 0 is the search's."""
    known = history.dropna(subset="elbo")
    seconds, heights = known["seconds"].to_numpy(float), axis.height(known["elbo"])
    smooth, steps = heights.copy(), known["step"].to_numpy() > 0
    smooth[steps] = pd.Series(heights[steps]).rolling(_WINDOW, 1, center=True).mean()
    return [
        dots(seconds, heights, colour, size=4, alpha=0.35),
        line(seconds, smooth, colour, label=label),
    ]


def elbo_curve(history: pd.DataFrame, evidence: float | None = None) -> hv.Overlay:
    axis, ends = ElboAxis.of(history["elbo"], evidence), [0, history["seconds"].max()]
    level = ([], []) if evidence is None else (ends, axis.height([evidence] * 2))
    ceiling = line(*level, INK, label="ln evidence" * (evidence is not None), width=1, dashed=True)
    layers = [*ascent(history, axis, BLUE), ceiling]
    return compose(layers, "seconds", "ELBO", legend=False, **axis.options(most_ticks=3))
