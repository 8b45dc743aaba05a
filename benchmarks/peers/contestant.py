"""One contestant in its own process: takes a job as JSON, and writes its record to a file."""

import json
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.peers.measures import Job

if __name__ == "__main__":
    job = Job(**json.loads(sys.argv[1]))
    library = job.contestant.partition("-")[0]
    module = library if library == "preparation" else f"with_{library}"
    record = import_module(f"benchmarks.peers.{module}").run(job)
    Path(sys.argv[2]).write_text(json.dumps(record), encoding="utf-8")
