"""What the open run becomes under the priors now on the page."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from kohlab.data.types import Dataset
from kohlab.methods import METHODS
from kohlab.problem.schema import Parameter

if TYPE_CHECKING:
    from kohlab_dashboard.state.session import Session

__all__ = ["Preview", "Previews"]

_NAMING = {"symbol", "unit"}


@dataclass(frozen=True, eq=False)
class Preview:
    draws: dict[str, pd.DataFrame]  # by their labels in a plot
    note: str


class Previews:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._subject: Any = None
        self._last: Preview | None = None

    def current(self) -> Preview | None:
        """None unless the set-up differs from a converged run's in independent priors alone."""
        session, snapshot, dataset = (
            self._session,
            self._session.watch.snapshot,
            self._session.dataset,
        )
        if not (snapshot and dataset and session.draft.differs_in_parameters_alone):
            return None
        result, draws = snapshot.result, snapshot.draws
        if not result or result["status"] != "converged" or not METHODS[result["method"]].checked:
            return None
        changed = {} if session.complaints else _changed(snapshot.dataset, dataset)
        if not changed or draws is None:
            return None
        if (subject := (snapshot.subject, changed)) != self._subject:
            self._subject, self._last = subject, _preview(draws, snapshot.dataset, changed)
        return self._last


def _preview(draws: pd.DataFrame, fitted: Dataset, changed: dict[str, Parameter]) -> Preview:
    from kohlab.analysis.preview import reweighted  # a page's start cannot spare SciPy's import

    if (weighted := reweighted(draws, fitted.parameters, changed)) is None:
        return Preview({}, "too far from the last fit for a preview")
    return Preview(
        {"last fit": draws, "preview": weighted},
        "a reweighted preview: fit again to quote it",
    )


def _changed(before: Dataset, after: Dataset) -> dict[str, Parameter]:
    old, new = before.parameters, after.parameters
    if old.keys() != new.keys():
        return {}
    changed = {
        name: own
        for name, own in new.items()
        if own.model_dump(exclude=_NAMING) != old[name].model_dump(exclude=_NAMING)
    }
    # A tied parameter's keys do not give its density, and may hide a change in it.
    tied = any(type(own) is not Parameter for own in (*old.values(), *new.values()))
    return {} if tied else changed
