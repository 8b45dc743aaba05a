"""Predictions at new inputs, for a file and for people."""

import pandas as pd

from kohlab.analysis.new_inputs import WARNING
from kohlab.publish.flags import flagged
from kohlab.rounding import ends_of
from kohlab.runs.folder import RunFolder
from kohlab.runs.text import Grid

__all__ = ["INTERVALS", "for_a_file", "rounded"]

INTERVALS = (
    "The 90% interval is where the quantity itself should lie. It includes the fitted scatter of "
    "single points about the model, but no error of measurement. The 90% interval of the trend "
    "leaves that scatter out: use it only if the scatter is noise of the experiment."
)


def for_a_file(predicted: pd.DataFrame, run: RunFolder, observable: str) -> pd.DataFrame:
    """With columns that say what was predicted, in which unit, and with which cautions."""
    about = {"observable": observable, "unit": run.problem.observables[observable].unit or ""}
    free = {f"predicted_{key}" if key in predicted else key: text for key, text in about.items()}
    return flagged(predicted.assign(**free), [run])


def rounded(predicted: pd.DataFrame, quantity: str, input_units: dict[str, str]) -> Grid:
    """Of the process. `quantity` names what was predicted, with its unit."""
    given = predicted.columns[: list(predicted).index("value_q05")]
    rows = []
    for row in predicted.to_dict("records"):
        cells = [f"{row[key]:.10g}" if isinstance(row[key], float) else row[key] for key in given]
        low, median, high = ends_of([row[f"value_{q}"] for q in ("q05", "q50", "q95")], None)
        trend = " to ".join(ends_of([row["q05"], row["q95"]], None))
        rows.append([*cells, median, f"{low} to {high}", trend, row.get(WARNING, "")])
    header = [f"{key} ({input_units[key]})" if key in input_units else key for key in given]
    return Grid([*header, quantity, "90% interval", "trend alone", WARNING], rows)
