"""Saved records, and the seconds that each contestant took to each goal."""

import json
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.peers.measures import Record

__all__ = ["NUTS_PEERS", "PEERS", "Results", "Time"]

NUTS_PEERS = "pymc", "numpyro"
PEERS = *NUTS_PEERS, "emcee", "nautilus", "pocomc"


class Time(NamedTuple):
    seconds: float
    reached: bool  # if not, it had been stopped by then


class Results:
    """A file with one record a line. A later record of the same cell replaces the earlier."""

    def __init__(self, path: Path) -> None:
        self._path = path
        lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
        self.records: dict[tuple[str, str, int], Record] = {}
        for line in lines:
            self._keep(json.loads(line))

    def add(self, record: Record) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
        self._keep(record)

    def of(self, row: str, contestant: str) -> list[Record]:
        found = (record for key, record in self.records.items() if key[:2] == (row, contestant))
        return [record for record in found if "error" not in record]

    def time(self, row: str, contestant: str, goal: int) -> Time | None:
        """The median over seeds. Nothing is extrapolated."""
        if not (records := self.of(row, contestant)):
            return None
        seconds = (
            record.get("prepared_seconds", 0) + record["reached"].get(str(goal), record["seconds"])
            for record in records
        )
        return Time(median(seconds), all(str(goal) in record["reached"] for record in records))

    def fastest(
        self, row: str, goal: int, peers: tuple[str, ...] = PEERS
    ) -> tuple[str, Time] | None:
        times = {peer: time for peer in peers if (time := self.time(row, peer, goal))}
        if len(times) < len(peers):  # the missing one might be the fastest
            return None
        return min(times.items(), key=lambda pair: pair[1].seconds)

    def _keep(self, record: Record) -> None:
        self.records[record["row"], record["contestant"], record["seed"]] = record
