"""What the questions asked of a finished run have in common."""

from pathlib import Path
from typing import Any, TypeAlias

from kohlab.errors import InputError
from kohlab.problem.schema import Problem
from kohlab.problem.wording import quoted, suggestion
from kohlab.runs.run import Run

__all__ = ["BAYESIAN", "Trusted", "free_parameter", "result_of"]

# The user's own problem, which alone may supply a Python simulator.
Trusted: TypeAlias = str | Path | Problem | None

BAYESIAN = ("hmc", "vi", "map")


def result_of(run: Run) -> dict[str, Any]:
    """The summary of a run that has a result."""
    summary = run.summary()
    if "diagnostics" not in summary:
        raise InputError(f"{run.folder} has no result: it is {summary['status']}.")
    return summary


def free_parameter(run: Run, name: str) -> int:
    """The place of `name` among the free parameters."""
    free = list(result_of(run)["parameters"])
    if name not in free:
        raise InputError(f"This run has no free parameter {quoted(name)}. {suggestion(name, free)}")
    return free.index(name)
