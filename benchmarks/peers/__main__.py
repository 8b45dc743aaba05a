"""Time kohlab and its peers in turn, each in a fresh process, on the same model, data and cores.

Results are saved as they come and finished cells are skipped, so a run can be stopped at any time.
Every row gets its first seed before any gets its second.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks.peers import report
from benchmarks.peers.measures import GOALS, Clock, Job, Record
from benchmarks.peers.results import NUTS_PEERS, PEERS, Results
from benchmarks.peers.rows import ROWS, Row
from benchmarks.study import RESULTS

_ROOT = Path(__file__).resolve().parents[2]
_CONTESTANTS = (*(f"kohlab-{goal}" for goal in GOALS), *PEERS, "kohlab-hmc")
_MARGIN = 1.1


def main() -> int:
    options = _options()
    RESULTS.mkdir(exist_ok=True)
    results = Results(options.results)
    rows = [row for row in ROWS.values() if row.name in (options.row or ROWS)]
    for row in rows:
        if row.skipped:
            print(f"Skipping {row.name}: {row.skipped}.", file=sys.stderr)
    for seed in range(0 if options.report else options.seeds):
        for row in rows:
            if not row.skipped:
                _run_row(row, seed, options, results)
    if options.report:
        report.draw(results, options.chart)
    print(report.tables(results))
    return any("error" in record for record in results.records.values())


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    add = parser.add_argument
    add("--row", action="append", choices=ROWS, help="may be repeated; by default, all")
    add("--seeds", type=int, default=1)
    add("--cap", type=float, default=300, help="seconds after which a peer is stopped")
    add("--only", action="append", choices=_CONTESTANTS, help="run just this, even if finished")
    add("--report", action="store_true", help="run nothing; print the tables and draw the chart")
    add("--results", type=Path, default=Path(__file__).with_name("raw.jsonl"), metavar="FILE")
    add("--chart", type=Path, default=_ROOT / "assets" / "speed.png", metavar="FILE")
    return parser.parse_args()


def _run_row(row: Row, seed: int, options: argparse.Namespace, results: Results) -> None:
    def run(contestant: str, cap: float) -> Record:
        return _in_new_process(Job(row.name, contestant, seed, cap, str(RESULTS)))

    preparation = None
    for name in options.only or _CONTESTANTS:
        if not options.only and (row.name, name, seed) in results.records:
            continue
        cell, cap = {"row": row.name, "contestant": name, "seed": seed}, options.cap
        if name in PEERS:  # it is stopped once another peer has beaten it to every goal
            times = (results.time(row.name, peer, GOALS[-1]) for peer in set(PEERS) - {name})
            cap = min([cap, *(_MARGIN * time.seconds for time in times if time)])
        if name in NUTS_PEERS:
            preparation = preparation or run("preparation", cap)
            if "error" in preparation:
                results.add(cell | preparation)
                continue
            cell["prepared_seconds"] = preparation["seconds"]
            cap -= preparation["seconds"]
        results.add(cell | run(name, cap))


def _in_new_process(job: Job) -> Record:
    environment = {name: value for name, value in os.environ.items() if "_THREADS" not in name}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or late imports would compile on the clock
    print(f"{job.row}, {job.contestant}, seed {job.seed}: ", end="", file=sys.stderr, flush=True)
    clock = Clock()
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "record.json"
        arguments = ["-m", "benchmarks.peers.contestant", json.dumps(asdict(job)), str(output)]
        ended = subprocess.run(
            [sys.executable, *arguments], cwd=_ROOT, env=environment, capture_output=True, text=True
        )
        if not output.exists():
            print(f"failed\n{ended.stderr[-3000:]}", file=sys.stderr)
            return {"error": ended.stderr[-3000:]}
        record = json.loads(output.read_text(encoding="utf-8"))
    ess = f", ESS {record['ess']:.0f}" if "ess" in record else ""
    print(f"{record['seconds']:.1f} s{ess} (process {clock():.0f} s)", file=sys.stderr)
    return record


if __name__ == "__main__":
    sys.exit(main())
