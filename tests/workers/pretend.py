"""Stand-ins for a fit, which a worker process imports by name."""

import os
import time

from kohlab.errors import InputError
from kohlab.runs.writer import RunWriter


def warm_up():
    print("noise on standard output")


def die():
    os._exit(7)


def refuse():
    raise InputError("no such column")


def wait_for(path):
    while not path.exists():
        time.sleep(0.01)


def execute(run):
    """Runs until asked to stop, or until a file called `go` lies beside the run."""
    with RunWriter(run) as writer:
        while not writer.stop_requested() and not (run.folder.parent / "go").exists():
            time.sleep(0.01)
        writer.finish({"status": "converged"}, stopped=writer.stop_requested())
