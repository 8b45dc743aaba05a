"""What a worker makes for a page: the costly part of a figure, and files to download."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kohlab.figures.catalogue import figure
from kohlab.publish.tables import flagged
from kohlab.runs.run import Run
from kohlab.tables import write_csv

__all__ = ["analyses", "image", "joint_draws_csv", "predictions", "warm_up"]


def warm_up() -> None:
    """Importing this module is enough."""


def analyses(name: str, folders: Sequence[Path], options: Mapping[str, Any]) -> dict[Any, Any]:
    """The figure's memory, with which the server can draw it at once."""
    drawn = figure(name, folders, **options)
    drawn.draw(drawn.view)
    return drawn.view.memory


def image(name: str, folders: Sequence[Path], options: Mapping[str, Any], kind: str) -> bytes:
    return figure(name, folders, **options).export(kind)


def predictions(run: Run, table: Path, observable: str) -> pd.DataFrame:
    return flagged(run.predict(table, observable), [run])


def joint_draws_csv(run: Run, table: Path, observable: str, draws: int) -> str:
    return write_csv(flagged(run.predict_draws(table, observable, draws=draws), [run]))
