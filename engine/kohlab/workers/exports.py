"""What a worker makes for a page: the costly part of a figure, and files to download."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kohlab.analysis.averaging import Weighting, average
from kohlab.analysis.joint_draws import predict_draws
from kohlab.analysis.surface import chi2_surface
from kohlab.figures.catalogue import figure
from kohlab.figures.information import ranked_candidates
from kohlab.figures.view import FigureOptions
from kohlab.publish.flags import flagged
from kohlab.publish.predicted import for_a_file
from kohlab.run import Run
from kohlab.tables import write_csv

__all__ = [
    "analyses",
    "averaged",
    "candidates_csv",
    "caption",
    "image",
    "joint_draws_csv",
    "predictions",
    "valleys",
    "warm_up",
]


def warm_up() -> None:
    """Importing this module is enough."""


def analyses(name: str, folders: Sequence[Path], options: FigureOptions) -> dict[Any, Any]:
    """The figure's memory, with which the server can draw it at once."""
    drawn = figure(name, folders, **options)
    drawn.draw(drawn.view)
    return drawn.view.memory


def image(name: str, folders: Sequence[Path], options: FigureOptions, kind: str) -> bytes:
    return figure(name, folders, **options).export(kind)


def caption(name: str, folders: Sequence[Path], options: FigureOptions) -> str:
    return figure(name, folders, **options).caption + "\n"


def valleys(run: Run, first: str, second: str) -> pd.DataFrame:
    return chi2_surface(run, first, second, valleys=True)


def predictions(run: Run, table: Path, observable: str) -> pd.DataFrame:
    return for_a_file(run.predict(table, observable), run, observable)


def averaged(
    run: Run, table: Path, observable: str, others: Sequence[Path], by: Weighting
) -> pd.DataFrame:
    runs = [run, *map(Run, others)]
    return flagged(average(runs, table, observable, by=by).predictions, runs)


def candidates_csv(name: str, folders: Sequence[Path], options: FigureOptions) -> str:
    view = figure(name, folders, **options).view
    return write_csv(flagged(ranked_candidates(view), view.runs))


def joint_draws_csv(run: Run, table: Path, observable: str, draws: int, scatter: bool) -> str:
    drawn = predict_draws(run, table, observable, draws=draws, scatter=scatter)
    return write_csv(for_a_file(drawn, run, observable))
