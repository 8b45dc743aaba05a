"""Fitting from Python, in one call."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Unpack

from kohlab.data.load import load_data
from kohlab.fitting import execute
from kohlab.model.size import check_size
from kohlab.problem.file import ProblemSource, as_problem
from kohlab.problem.overrides import FitOverrides
from kohlab.run import Run
from kohlab.runs.files import Progress
from kohlab.runs.folder import RunFolder
from kohlab.runs.writer import new_run

__all__ = ["fit", "resume"]


def fit(
    problem: ProblemSource,
    out: str | Path | None = None,
    *,
    on_progress: Callable[[Progress], None] | None = None,
    **settings: Unpack[FitOverrides],
) -> Run:
    """Calibrate, and return the run.

    `problem` is a problem file, an example's name, a `Problem`, or a dict laid out like the file,
    whose tables may be DataFrames. `settings` replace those under `[fit]`. The run is saved in
    `out`, or else in a new temporary folder.

    >>> kohlab.fit("ball-drop", method="vi").summary()["parameters"]
    """
    checked = as_problem(problem, **settings)
    dataset = load_data(checked)
    check_size(dataset)
    if not out:
        variant = checked.variant.replace("−δ", "-delta")
        out = Path(tempfile.mkdtemp(prefix="kohlab-"), f"{variant}-{checked.fit.method}")
    with new_run(checked, out) as run:
        execute(run, trusted=checked, dataset=dataset, on_progress=on_progress)
    return Run(run.folder)


def resume(
    run: str | Path | RunFolder,
    *,
    problem: ProblemSource | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Run:
    """Go on with a run that was interrupted, stopped or out of budget.

    A run never executes code, so one with a Python simulator needs `problem` to supply it.
    """
    run = Run(run.folder if isinstance(run, RunFolder) else run)
    execute(run, trusted=None if problem is None else as_problem(problem), on_progress=on_progress)
    return run
