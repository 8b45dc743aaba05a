"""The draws and predictions that watchers see while a fit goes on."""

import time
from collections import deque
from dataclasses import replace

import numpy as np
import pandas as pd

from kohlab.analysis.predictions import at_measurements, compare, draws_within, scores
from kohlab.fitting.monitor import Monitor, draws_table, without
from kohlab.inference.state import Report
from kohlab.model.posterior import Posterior
from kohlab.model.prediction import Predictive

__all__ = ["Live", "history_rmses"]

_EVERY = 0.8  # seconds
_SHARE = 0.08  # of the time, at most
_POOLED = 4  # updates, so that the points do not jitter with a few draws


class Live:
    def __init__(self, posterior: Posterior, monitor: Monitor) -> None:
        self._posterior, self._monitor, self._next = posterior, monitor, 0.0
        self._recent: dict[str, deque[Predictive]] = {
            name: deque(maxlen=_POOLED) for name in posterior.likelihoods
        }
        self._count = draws_within(posterior, 0.03)
        self._next_predictions, self._predictions = 0.0, pd.DataFrame()

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def publish(self, report: Report, step: int) -> None:
        started = time.monotonic()
        if report.approximate:
            report = self._posterior.confined(replace(report, draws=report.draws[:, :1000]))
        chains, count, _ = report.draws.shape
        stride = -(-chains * count // 2000)
        draws = self._posterior.named(report.draws[:, ::stride])
        if started >= self._next_predictions:
            tables = []
            for name, recent in self._recent.items():
                recent.append(at_measurements(self._posterior, name, draws, self._count))
                tables.append(compare(self._posterior, name, Predictive.join(recent, axis=0)))
            self._predictions = pd.concat(tables, ignore_index=True)
            self._monitor.record(step, history_rmses(self._predictions))
            self._next_predictions = started + (time.monotonic() - started) / _SHARE
        diverging = report.diverging
        if diverging is not None:
            diverging = np.logical_or.reduceat(diverging, np.arange(0, count, stride), axis=1)
        table = draws_table(without(self._posterior.latent, draws), diverging)
        self._monitor.publish(table.assign(draw=table["draw"] * stride), self._predictions)
        self._next = started + _EVERY


def history_rmses(predictions: pd.DataFrame) -> dict[str, float]:
    """The columns of the `history` table that come from predictions."""
    rmses = {name: scores(rows)["test_rmse"] for name, rows in predictions.groupby("observable")}
    return {f"test_rmse.{name}": rmse for name, rmse in rmses.items() if rmse is not None}
