"""What goes with a run's numbers into a file: its status, its caveat and its cautions."""

from collections.abc import Sequence

import pandas as pd

from kohlab.analysis.comparison import labelled
from kohlab.analysis.study import result_of
from kohlab.runs.folder import RunFolder
from kohlab.runs.quote import cautions_of
from kohlab.runs.summary import Summary

__all__ = ["flagged", "flags_of"]


def flags_of(summary: Summary) -> dict[str, str]:
    caveat = summary["caveat"] or ""
    others = " ".join(caution for caution in cautions_of(summary) if caution != caveat)
    return {"status": summary["status"], "caveat": caveat, "cautions": others}


def flagged(frame: pd.DataFrame, runs: Sequence[RunFolder]) -> pd.DataFrame:
    """With each row's flags, since a column outlives sorting, unlike a comment."""
    flags = pd.DataFrame({label: flags_of(result_of(run)) for label, run in labelled(runs).items()})
    labels = frame["run"] if len(runs) > 1 else pd.Series(flags.columns[0], frame.index)
    for key, of_each in flags.iterrows():
        name, column = str(key), labels.map(of_each)
        if any(column) and not (name in frame and list(frame[name]) == list(column)):
            while name in frame:  # a parameter or an input may have the name
                name = f"run_{name}"
            frame = frame.assign(**{name: column})
    return frame
