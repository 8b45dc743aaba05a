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
from benchmarks.peers.measures import Clock, Job, Record
from benchmarks.peers.results import Results
from benchmarks.peers.rows import ROWS, Row

_ROOT = Path(__file__).resolve().parents[2]
_CONTESTANTS = ("kohlab", "numpyro", "pymc", "surmise")
_PREPARED = ("numpyro", "pymc")


def main() -> int:
    options = _options()
    options.results.mkdir(parents=True, exist_ok=True)
    results = Results(options.results)
    if options.report:
        if report.draw(results, options.chart):
            print(f"Drew {options.chart}", file=sys.stderr)
    else:
        rows = [row for row in ROWS.values() if row.name in (options.row or ROWS)]
        for row in rows:
            if row.skipped:
                print(f"Skipping {row.name}: {row.skipped}.", file=sys.stderr)
        for seed in range(options.seeds):
            for row in rows:
                if not row.skipped:
                    _run_row(row, seed, options, results)
    print(report.tables(results))
    return any("error" in record for record in results.records.values())


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    add = parser.add_argument
    add("--row", action="append", choices=ROWS, help="may be repeated; by default, all")
    add("--seeds", type=int, default=3)
    add("--cap", type=float, default=300, help="seconds after which a peer is extrapolated")
    add("--only", action="append", choices=_CONTESTANTS, help="run just this, even if finished")
    add("--report", action="store_true", help="run nothing; print the tables and draw the chart")
    add("--results", type=Path, default=_ROOT / "benchmarks" / "results", metavar="FOLDER")
    add("--chart", type=Path, default=_ROOT / "assets" / "speed.png", metavar="FILE")
    return parser.parse_args()


def _run_row(row: Row, seed: int, options: argparse.Namespace, results: Results) -> None:
    def run(contestant: str, seed: int, **more: Record) -> None:
        goal = results.goal(row, seed) or 0.0
        job = Job(row.name, contestant, seed, options.cap, goal, str(options.results.resolve()))
        record = {"row": row.name, "contestant": contestant, "seed": seed, "cap": job.cap}
        results.add(record | more | _in_new_process(job))

    prepared = False
    for name in ("kohlab", *row.peers):
        wanted = name in options.only if options.only else not results.get(row.name, name, seed)
        if not wanted or (seed and results.outpaced(row, name)):
            continue
        if name != "kohlab" and results.goal(row, seed) is None:
            print(f"{row.name}: {name} needs kohlab's result for seed {seed}.", file=sys.stderr)
        elif name in _PREPARED:
            # Later seeds reuse it. The first makes it afresh, as the model or cap may have changed.
            if not prepared and (seed == 0 or (row.name, "preparation", 0) not in results.records):
                run("preparation", 0)
            prepared = True
            if preparation := results.get(row.name, "preparation", 0):
                run(name, seed, preparation=preparation)
        else:
            run(name, seed)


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
