"""The draws and predictions that watchers see while a fit goes on."""

import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from kohlab.analysis.predictions import at_measurements, compare, draws_within, scores
from kohlab.arrays import Array
from kohlab.fitting.monitor import Monitor, draws_table, without
from kohlab.inference.state import Report
from kohlab.model.posterior import Posterior
from kohlab.model.prediction import Predictive

__all__ = ["Live", "history_rmses"]

_EVERY = 0.8  # seconds
_LONGEST_SILENCE = 2.5  # after which the last draws give more predictions, for want of new ones
_SHARE = 0.08  # of the time, at most
_POOLED, _MOST_POOLED = 4, 40  # updates, so that the points do not jitter with a few draws
_SHOWN, _SHOWN_OF_NORMALS = 2000, 1000  # draws
_PREDICTING = 0.03  # nominal seconds of an update


class Live:
    def __init__(self, posterior: Posterior, monitor: Monitor) -> None:
        self._posterior, self._monitor, self._next = posterior, monitor, 0.0
        self._recent: dict[str, list[Predictive]] = {name: [] for name in posterior.likelihoods}
        self._count = draws_within(posterior, _PREDICTING)
        self._next_predictions, self._predictions = 0.0, pd.DataFrame()
        self._last: tuple[dict[str, Array], pd.DataFrame, int] | None = None
        self._busy, self._turns = threading.Lock(), 0
        monitor.meanwhile = self._refine

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def publish(self, report: Report, step: int) -> None:
        if report.approximate:
            report = replace(report, draws=report.draws[:, :_SHOWN_OF_NORMALS])
            report = self._posterior.confined(report)
        chains, count, _ = report.draws.shape
        stride = -(-chains * count // _SHOWN)
        draws, diverging = self._posterior.named(report.draws[:, ::stride]), report.diverging
        if diverging is not None:
            diverging = np.logical_or.reduceat(diverging, np.arange(0, count, stride), axis=1)
        table = draws_table(without(self._posterior.latent, draws), diverging)
        with self._busy:
            self._last = draws, table.assign(draw=table["draw"] * stride), step
            self._show(_POOLED)

    def _refine(self) -> None:
        """In a long stage that gives no draws, such as the evidence's. Any thread may call it."""
        silent = time.monotonic() > max(self._next + _LONGEST_SILENCE, self._next_predictions)
        if self._last and silent and self._busy.acquire(blocking=False):
            try:
                self._show(_MOST_POOLED)
            finally:
                self._busy.release()

    def _show(self, pooled: int) -> None:
        assert self._last
        (draws, table, step), started = self._last, time.monotonic()
        if started >= self._next_predictions:
            others = {name: np.roll(own, self._turns) for name, own in draws.items()}
            tables, self._turns = [], self._turns + 1
            for name, recent in self._recent.items():
                recent.append(at_measurements(self._posterior, name, others, self._count))
                del recent[:-pooled]
                tables.append(compare(self._posterior, name, Predictive.join(recent, axis=0)))
            self._predictions = pd.concat(tables, ignore_index=True)
            self._monitor.record(step, history_rmses(self._predictions))
            self._next_predictions = started + (time.monotonic() - started) / _SHARE
        self._monitor.publish(table, self._predictions)
        self._next = started + _EVERY


def history_rmses(predictions: pd.DataFrame) -> dict[str, float]:
    """The columns of the `history` table that come from predictions."""
    rmses = {name: scores(rows)["test_rmse"] for name, rows in predictions.groupby("observable")}
    return {f"test_rmse.{name}": rmse for name, rmse in rmses.items() if rmse is not None}
