"""Users' names: of runs, of columns in the result tables, and of variables in posterior.nc."""

import itertools
import re
from collections.abc import Collection
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from kohlab.errors import Complaint, InputError
from kohlab.phrases import quoted

if TYPE_CHECKING:
    from kohlab.problem.schema import Problem

__all__ = ["check_names", "from_netcdf", "to_netcdf", "unused_name"]

_COLUMNS = ("chain", "draw", "diverging", "seconds")


def check_names(problem: Problem) -> None:
    """Refuse names that results could not tell from their own."""
    complaints = []
    for section in ("parameters", "derived", "observables"):
        for name in getattr(problem, section):
            if not name.strip() or not name.isprintable():
                reason = "is blank or holds a control character"
            elif section != "observables" and name in _COLUMNS:
                reason = "is one that the results need for themselves"
            elif section != "observables" and name.startswith(
                tuple(f"{observable}." for observable in (*problem.observables, "systematic"))
            ):
                reason = "could be taken for a hyperparameter of an observable"
            else:
                continue
            message = f"{section}: the name {quoted(name)} {reason}. Choose another."
            complaints.append(Complaint(message, (section, name)))
    if complaints:
        raise InputError(*complaints)


def unused_name(name: str, taken: Collection[str]) -> str:
    """The name, or else "name (2)" and so on."""
    numbered = (f"{name} ({number})" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def to_netcdf(name: str) -> str:
    """NetCDF takes no slash, control character or leading dot. They are escaped as in a URL."""
    escaped = re.sub(r"[/\x00-\x1f]|%(?=[0-9A-Fa-f]{2})", lambda m: quote(m[0], safe=""), name)
    return re.sub(r"^\.", "%2E", escaped)


def from_netcdf(name: str) -> str:
    return unquote(name)
