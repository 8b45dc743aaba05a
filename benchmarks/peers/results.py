"""Saved records, and the seconds that each implies for the same result as kohlab's."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.peers.measures import ELBO_TOLERANCE, Record
from benchmarks.peers.rows import ROWS, Row

__all__ = ["LEAST_ESS", "OUTPACED", "Results", "Score"]

LEAST_ESS = 40  # below this, a run says too little of its own rate or of the posterior
OUTPACED = 1.3  # a peer this many times slower than another on the first seed gets no more seeds


@dataclass(frozen=True)
class Score:
    seconds: float
    ess: float = 1.0  # VI's finishing line counts as one
    # "measured"; "extended" at its own rate; "credited" with more effective draws than it had;
    # "borrowed" from a smaller row; or "unfinished".
    how: str = "measured"
    lender: str | None = None

    @property
    def speed(self) -> float:
        return self.ess / self.seconds


class Results:
    """A file with one record a line. A later record of the same cell replaces the earlier."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "peers.jsonl"
        self.records: dict[tuple[str, str, int], Record] = {}
        if self._path.exists():
            for line in self._path.read_text(encoding="utf-8").splitlines():
                self._keep(json.loads(line))

    def add(self, record: Record) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")
        self._keep(record)

    def get(self, row: str, contestant: str, seed: int) -> Record | None:
        record = self.records.get((row, contestant, seed))
        return None if record is None or "error" in record else record

    def seeds(self, row: str, contestant: str) -> list[int]:
        return sorted(
            key[2] for key in self.records if key[:2] == (row, contestant) and self.get(*key)
        )

    def finished(self, row: str, contestant: str) -> list[Record]:
        return [self.records[row, contestant, seed] for seed in self.seeds(row, contestant)]

    def goal(self, row: Row, seed: int) -> float | None:
        if not (ours := self.get(row.name, "kohlab", seed)):
            return None
        return ours["elbos"][-1][1] if row.method == "vi" else ours["ess"]

    def outpaced(self, row: Row, peer: str) -> bool:
        speeds = {name: score.speed for name in row.peers if (score := self.score(row, name, 0))}
        return peer in speeds and OUTPACED * speeds[peer] < max(speeds.values())

    def score(self, row: Row, contestant: str, seed: int) -> Score | None:
        record, goal = self.get(row.name, contestant, seed), self.goal(row, seed)
        if record is None or goal is None:
            return None
        before = record.get("preparation", {})
        if row.method == "vi":
            return _first_crossing(record, before.get("seconds", 0.0), goal - ELBO_TOLERANCE)
        spent = before.get("seconds", 0.0) + record["seconds"]
        if record["ess"] >= goal:
            how = "extended" if before.get("extrapolated_seconds") else "measured"
            return Score(spent, record["ess"], how)

        # A short run says little of its own rate, so it is credited with LEAST_ESS.
        each = (record["seconds"] - record["setup_seconds"]) / record["gradients"]
        own = Score(spent + each * _gradients_left(record, record, goal), goal, "extended")
        if record["ess"] >= LEAST_ESS:
            return own
        bounds = [replace(own, how="credited")]
        if lent := self._lender(row, contestant, seed):
            each = min(each, before["seconds_per_gradient"])  # the bare gradient at its quickest
            left = _gradients_left(record, lent[1], goal)
            bounds.append(Score(spent + each * left, goal, "borrowed", lent[0]))
        return max(bounds, key=lambda score: score.seconds)

    def _lender(self, row: Row, peer: str, seed: int) -> tuple[str, Record] | None:
        """The peer's run of the nearest smaller row in which it really sampled."""
        while row.smaller:
            row = ROWS[row.smaller]
            for other in (seed, *self.seeds(row.name, peer)):
                if (record := self.get(row.name, peer, other)) and record["ess"] >= LEAST_ESS:
                    return row.name, record
        return None

    def _keep(self, record: Record) -> None:
        self.records[record["row"], record["contestant"], record["seed"]] = record


def _gradients_left(record: Record, counts: Record, goal: float) -> float:
    """What `record` still needs for an ESS of `goal`, at the rate of `counts`."""
    per_draw = (counts["gradients"] - counts["warmup_gradients"]) / max(counts["ess"], LEAST_ESS)
    warmup = counts["warmup_gradients"] * record["chains"] / counts["chains"]
    return max(warmup + goal * per_draw - record["gradients"], 0)


def _first_crossing(record: Record, before: float, line: float) -> Score:
    """ELBOs are checked now and then. A peer is credited with the time of the check before."""
    times, elbos = zip(*record["elbos"], strict=True)
    for index, height in enumerate(elbos):
        if height >= line:
            return Score(before + times[max(0, index - (record["contestant"] != "kohlab"))])
    return Score(before + times[-1], how="unfinished")
