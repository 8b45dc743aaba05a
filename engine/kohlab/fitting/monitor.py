"""Keeping the run folder up to date during a fit, and noticing when the fit must end."""

import threading
import time
from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.runs.files import Progress
from kohlab.runs.replay import REPLAY_TABLES, replay_frames
from kohlab.runs.writer import RunWriter

__all__ = ["Ended", "Monitor", "draws_table", "without"]

_TICK_SECONDS = 0.2
_MOST_ROWS = 4000
_REPLAY_FRAMES, _REPLAY_ROWS = 60, 400
# Frames are saved during the fit, so that they outlast a worker that dies, at this small cost.
_REPLAY_SHARE_OF_TIME = 0.005


class Ended(Exception):
    """The user asked to stop ("stopped"), or the time ran out ("budget")."""


class Monitor:
    def __init__(self, writer: RunWriter, on_progress: Callable[[Progress], None] | None) -> None:
        self.writer, self._on_progress = writer, on_progress
        self.deadline = np.inf  # in the run's own seconds
        self.meanwhile: Callable[[], None] = lambda: None  # called at ticks
        self._last_tick, self._lock = 0.0, threading.Lock()
        self._stage, self._fraction = writer.current.stage, writer.current.fraction
        self._anchor: tuple[float, float] | None = None
        earlier = writer.run.table("history")
        self._history = [] if earlier is None else earlier.to_dict("records")
        self._frames = replay_frames(writer.run)
        self._replay_due = 0.0

    def tick(self) -> None:
        """Cheap enough to call from any loop and any thread."""
        if time.monotonic() - self._last_tick < _TICK_SECONDS:
            return
        if self.writer.stop_requested():
            raise Ended("stopped")
        if self.writer.seconds > self.deadline:
            raise Ended("budget")
        self.beat()

    def beat(self) -> None:
        """As `tick`, for short work that must not be ended."""
        if time.monotonic() - self._last_tick >= _TICK_SECONDS:
            self._write()
            self.meanwhile()

    def stage(self, stage: str, fraction: float) -> None:
        changed = stage != self._stage
        self._stage, self._fraction = stage, max(self._fraction, fraction)
        if changed:
            self._anchor = self.writer.seconds, self._fraction
            self._write()

    def record(self, step: int, figures: Mapping[str, float]) -> None:
        self._history.append(
            {"seconds": self.writer.seconds, "step": step, "elbo": np.nan, **figures}
        )

    def publish(
        self, draws: pd.DataFrame, predictions: pd.DataFrame, *, final: bool = False
    ) -> None:
        shown = draws.iloc[
            np.linspace(0, len(draws) - 1, min(len(draws), _REPLAY_ROWS)).astype(int)
        ]
        seconds = self.writer.seconds
        self._frames.append((shown.assign(seconds=seconds), predictions.assign(seconds=seconds)))
        if len(self._frames) > _REPLAY_FRAMES:
            self._frames = self._frames[::-2][::-1]
        tables = {
            "draws": draws,
            "predictions": predictions,
            "history": pd.DataFrame(self._history),
        }
        with self._lock:
            self.writer.tables(**tables)
            if final or time.monotonic() >= self._replay_due:
                self._save_replay()

    def _save_replay(self) -> None:
        began, joined = time.monotonic(), map(pd.concat, zip(*self._frames, strict=True))
        self.writer.tables(**dict(zip(REPLAY_TABLES, joined, strict=True)))
        self._replay_due = began + (time.monotonic() - began) / _REPLAY_SHARE_OF_TIME

    def _write(self) -> None:
        with self._lock:
            self._last_tick = time.monotonic()
            self.writer.progress(
                stage=self._stage, fraction=self._fraction, seconds_left=self._left()
            )
            if self._on_progress:
                self._on_progress(self.writer.current)

    def _left(self) -> float | None:
        """From the pace of the present stage once it shows, and before that of the whole fit."""
        seconds, fraction = self.writer.seconds, self._fraction
        if self._anchor and fraction > self._anchor[1]:
            pace = (seconds - self._anchor[0]) / (fraction - self._anchor[1])
        elif fraction > 0.1:
            pace = seconds / fraction
        else:
            return None
        return float(max(0.0, min(pace * (1 - fraction), self.deadline - seconds)))


def draws_table(draws: Mapping[str, Array], diverging: np.ndarray | None) -> pd.DataFrame:
    """The `draws` table: thinned, with every divergence still marked."""
    chains, count = next(iter(draws.values())).shape
    kept = np.arange(0, count, -(-chains * count // _MOST_ROWS))
    flags = np.zeros((chains, count), bool) if diverging is None else diverging
    columns = {
        "chain": np.repeat(np.arange(chains), len(kept)),
        "draw": np.tile(kept, chains),
        "diverging": np.logical_or.reduceat(flags, kept, axis=1).ravel(),
    }
    return pd.DataFrame(columns | {name: draw[:, kept].ravel() for name, draw in draws.items()})


def without(latent: Collection[str], draws: Mapping[str, Array]) -> dict[str, Array]:
    return {name: draw for name, draw in draws.items() if name not in latent}
