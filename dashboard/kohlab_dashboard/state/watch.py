"""Following one run through its folder."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import param

from kohlab.data.types import Dataset
from kohlab.errors import InputError
from kohlab.run import Run
from kohlab.runs.colours import run_colours
from kohlab.runs.files import Progress
from kohlab.runs.replay import replay_frames
from kohlab.runs.summary import RunSummary, Summary, has_result
from kohlab.sweep.service import Workers
from kohlab_dashboard.state.background import Background
from kohlab_dashboard.state.ownership import is_anothers

__all__ = ["RunWatch", "Snapshot"]

# Looking is cheap. Showing takes time from the fit, whose cores the browser usually shares.
_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_BETWEEN_SHOWINGS = 1.4
_SECONDS_A_FRAME = 0.7  # a run keeps up to 60 frames
# Threads of their own, since they mostly sleep, and must hold up no other work.
_watchers = ThreadPoolExecutor(64, "kohlab-watch")


@dataclass(frozen=True)
class Snapshot:
    """A run's results at one moment."""

    run: Run
    dataset: Dataset
    summary: RunSummary
    draws: pd.DataFrame | None
    history: pd.DataFrame | None
    predictions: pd.DataFrame | None
    colour: str
    name: str
    resumable: bool
    replayed: bool = False  # a moment of a finished fit, from before its result

    @classmethod
    def of(cls, run: Run) -> Snapshot:
        draws, history, predictions = map(run.table, ("draws", "history", "predictions"))
        (colour,) = run_colours([run])
        summary = run.summary()
        return cls(
            run, run.dataset, summary, draws, history, predictions, colour, run.name, run.resumable
        )

    @property
    def result(self) -> Summary | None:
        return self.summary if has_result(self.summary) and not self.replayed else None

    @property
    def has_result(self) -> bool:
        return self.result is not None

    @property
    def subject(self) -> tuple[Any, ...]:
        """Changes whenever an answer about the run could: a resumed run has a new result."""
        return self.run.folder, self.summary.get("seconds"), self.dataset.problem.derived

    def frames(self) -> list[tuple[float, Snapshot]]:
        """What a watcher saw during the fit, and when."""
        if len(saved := replay_frames(self.run)) < 2:
            raise InputError("This fit ended in one step, so there is nothing to replay.")
        history, frames = self.history, []
        for drawn, predicted in saved:
            seconds = float(drawn["seconds"].iloc[0])
            so_far = None if history is None else history[history["seconds"] <= seconds]
            frame = replace(self, replayed=True, draws=drawn, history=so_far, predictions=predicted)
            frames.append((seconds, frame))
        return frames


class RunWatch(param.Parameterized):
    progress: Any = param.Parameter(None, doc="A Progress, or None without a run")
    stopping: Any = param.Boolean(False, doc="Stop was pressed, and the fit is winding up")
    snapshot: Any = param.Parameter(None, doc="The latest Snapshot")

    def __init__(self, workers: Workers, background: Background) -> None:
        super().__init__()
        self.run: Run | None = None
        self._workers, self._background = workers, background
        self._turn = 0
        self.replaying = False

    @property
    def active(self) -> bool:
        return self.progress is not None and self.progress.active

    @property
    def is_anothers(self) -> bool:
        """Whether the fit under way was started by another tab that is still open."""
        return bool(self.active and self.run and is_anothers(self.run.folder, self._background))

    def follow(self, run: Run | None) -> None:
        self._turn += 1
        self.replaying = self.stopping = False
        if run is not self.run:
            self.run = run
            self.param.update(progress=Progress() if run else None, snapshot=None)
        if run:
            self._look(run, self._turn, None, 0.0)

    def replay(self, refuse: Callable[[InputError], None]) -> None:
        """Show the fit again, in under a minute. `follow` ends that early."""
        self._turn += 1
        turn, run, ended = self._turn, self.run, self.progress

        def play(frames: list[tuple[float, Snapshot]]) -> None:
            if turn != self._turn:
                return
            if not frames:
                self.follow(run)
                return
            seconds, snapshot = frames[0]
            fraction = min(1.0, seconds / ended.seconds)
            self.replaying = True
            progress = replace(ended, stage="Replay", seconds=seconds, fraction=fraction)
            self.param.update(progress=progress, snapshot=snapshot)
            self._background.later(_SECONDS_A_FRAME, lambda: play(frames[1:]))

        self._background.run(self.snapshot.frames, play, refuse)

    def _look(self, run: Run, turn: int, seen: Progress | None, due: float) -> None:
        """`seen` is the progress last shown. Until the time `due`, only a new state is news."""
        if turn != self._turn:
            return
        if seen and self._background.unseen:
            self._background.later(0.5, lambda: self._look(run, turn, seen, due))
            return
        first = self.snapshot is None or self.snapshot.draws is None

        def read() -> tuple[Progress, Snapshot | None]:
            while True:
                progress = self._workers.progress(run)
                if seen is None or seen.state != progress.state:
                    return progress, Snapshot.of(run)
                fresh = seen.revision != progress.revision
                if (first and fresh) or time.monotonic() >= due:
                    return progress, Snapshot.of(run) if fresh else None
                time.sleep(_SECONDS_BETWEEN_LOOKS)

        def show(found: tuple[Progress, Snapshot | None]) -> None:
            if turn != self._turn:
                return
            progress, snapshot = found
            if progress.active:
                again = time.monotonic() + _SECONDS_BETWEEN_SHOWINGS
                self._background.later(0, lambda: self._look(run, turn, progress, again))
            if snapshot:
                self.param.update(progress=progress, snapshot=snapshot)
            elif progress != self.progress:
                self.progress = progress

        def damaged(error: InputError) -> None:
            if turn == self._turn:
                self.progress = replace(self.progress, state="failed", message=str(error))

        self._background.wait(_watchers.submit(read), show, damaged)
