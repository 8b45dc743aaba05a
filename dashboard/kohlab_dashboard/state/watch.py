"""Following one run through its folder."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import param

from kohlab.data.types import Dataset
from kohlab.errors import InputError
from kohlab.runs.files import Progress
from kohlab.runs.run import Run
from kohlab.workers.service import Workers
from kohlab_dashboard.state.background import Background

__all__ = ["RunWatch", "Snapshot"]

_SECONDS_BETWEEN_LOOKS = 0.3


@dataclass(frozen=True)
class Snapshot:
    """A run's results at one moment."""

    run: Run
    dataset: Dataset
    summary: dict[str, Any]
    draws: pd.DataFrame | None
    history: pd.DataFrame | None
    predictions: pd.DataFrame | None

    @classmethod
    def of(cls, run: Run) -> "Snapshot":
        tables = (run.table(name) for name in ("draws", "history", "predictions"))
        return cls(run, run.dataset, run.summary(), *tables)

    @property
    def has_result(self) -> bool:
        return bool(self.summary["parameters"])


class RunWatch(param.Parameterized):
    progress: Any = param.Parameter(None, doc="A Progress, or None without a run")
    stopping: Any = param.Boolean(False, doc="Stop was pressed, and the fit is winding up")
    snapshot: Any = param.Parameter(None, doc="The latest Snapshot")

    def __init__(self, workers: Workers, background: Background) -> None:
        super().__init__()
        self.run: Run | None = None
        self._workers, self._background = workers, background
        self._turn = 0

    @property
    def active(self) -> bool:
        return self.progress is not None and self.progress.active

    def follow(self, run: Run | None) -> None:
        self._turn += 1
        self.stopping = False
        if run is not self.run:
            self.run = run
            self.param.update(progress=Progress() if run else None, snapshot=None)
        if run:
            self._look(run, self._turn, None)

    def _look(self, run: Run, turn: int, seen: Progress | None) -> None:
        def read() -> tuple[Progress, Snapshot | None]:
            progress = self._workers.progress(run)
            same = seen and (seen.revision, seen.active) == (progress.revision, progress.active)
            return progress, None if same else Snapshot.of(run)

        def show(found: tuple[Progress, Snapshot | None]) -> None:
            if turn != self._turn:
                return
            progress, snapshot = found
            if progress.active:
                wait = _SECONDS_BETWEEN_LOOKS
                self._background.later(wait, lambda: self._look(run, turn, progress))
            if snapshot:
                self.param.update(progress=progress, snapshot=snapshot)
            elif progress != self.progress:
                self.progress = progress

        def damaged(error: InputError) -> None:
            if turn == self._turn:
                self.progress = replace(self.progress, state="failed", message=str(error))

        self._background.run(read, show, damaged)
