"""What the questions asked of a finished run have in common."""

from contextlib import suppress
from numbers import Integral

import pandas as pd

from kohlab.analysis.reopen import saved_draws
from kohlab.arrays import Array
from kohlab.errors import InputError
from kohlab.phrases import quoted, suggestion
from kohlab.problem.file import ProblemSource
from kohlab.runs import files
from kohlab.runs.folder import RunFolder
from kohlab.runs.summary import Summary, has_result, quantities_of

__all__ = [
    "Trusted",
    "check_count",
    "free_parameter",
    "keep_table",
    "parameter_draws",
    "result_of",
]

# The user's own problem, which alone may supply a Python simulator.
type Trusted = ProblemSource | None


def result_of(run: RunFolder) -> Summary:
    """The summary of a run that has a result."""
    summary = run.summary()
    if not has_result(summary):
        raise InputError(f"{run.folder} has no result: it is {summary['status']}.")
    return summary


def free_parameter(run: RunFolder, name: str) -> int:
    """The place of `name` among the free parameters."""
    free = list(result_of(run)["parameters"])
    if name not in free:
        raise InputError(f"This run has no free parameter {quoted(name)}. {suggestion(name, free)}")
    return free.index(name)


def parameter_draws(run: RunFolder, *, derived: bool = False) -> dict[str, Array]:
    """[chains, draws] of each free parameter, in the problem's order."""
    summary, draws = result_of(run), saved_draws(run)[0]
    names = quantities_of(summary) if derived else summary["parameters"]
    return {name: draws[name] for name in names}


def keep_table(run: RunFolder, name: str, table: pd.DataFrame) -> None:
    """Save what a study of the run found, unless the run is read-only."""
    with suppress(OSError), files.replacing(files.table_path(run.folder, name)) as scratch:
        scratch.write_bytes(table.to_parquet(index=False))


def check_count(what: str, count: int, most: int, least: int = 1) -> None:
    if isinstance(count, bool) or not isinstance(count, Integral):
        raise InputError(f"The number of {what} must be a whole number, not {count!r}.")
    if not least <= count <= most:
        raise InputError(f"The number of {what} must be from {least} to {most:,}, not {count:,}.")
