"""The draws that a fit ends with."""

from dataclasses import dataclass, field

import numpy as np

from kohlab.arrays import Array
from kohlab.runs.summary import Diagnostics

__all__ = ["Outcome"]


@dataclass
class Outcome:
    """What any method ends with."""

    draws: dict[str, Array]  # each unknown, [chains, draws], in the user's units
    converged: bool
    ending: str | None = None  # "stopped" or "budget"
    diverging: np.ndarray | None = None  # only Markov chains have this
    effective_draws: float | None = None
    estimate: dict[str, Array] | None = None  # the mode or the variational mean
    figures: Diagnostics = field(default_factory=Diagnostics)
    notes: list[str] = field(default_factory=list)
    energies: Array | None = None
    # Of an estimate without a spread: how each standardised prediction moves without its point.
    left_out: dict[str, Array] = field(default_factory=dict)
    steps: int = 0  # for the last row of the history
