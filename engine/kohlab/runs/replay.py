"""What a watcher saw during a fit, frame by frame."""

import pandas as pd

from kohlab.runs.folder import RunFolder

__all__ = ["REPLAY_TABLES", "replay_frames"]

REPLAY_TABLES = ("replay_draws", "replay_predictions")


def replay_frames(run: RunFolder) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
    """The draws and the predictions of each frame saved so far, both with its `seconds`."""
    draws, predictions = map(run.table, REPLAY_TABLES)
    if draws is None or predictions is None:
        return []
    # Paired by the nearest time: release 0.1 stamped the two apart, and a fit may die between.
    predicted = {float(own["seconds"].iloc[0]): own for _, own in predictions.groupby("seconds")}
    frames = []
    for _, drawn in draws.groupby("seconds"):
        seconds = float(drawn["seconds"].iloc[0])
        gaps = {abs(other - seconds): own for other, own in predicted.items()}
        frames.append((drawn, gaps[min(gaps)].assign(seconds=seconds)))
    return frames
