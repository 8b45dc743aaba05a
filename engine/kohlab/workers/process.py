"""One worker process, seen from the server."""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Any

import psutil

from kohlab.errors import FitError

__all__ = ["WorkerDiedError", "WorkerProcess"]

_KILLED = -9


class WorkerDiedError(FitError):
    """The process ended before it replied."""


class WorkerProcess:
    """A fresh interpreter. Unlike `multiprocessing`, it never imports the server's script."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "kohlab.workers.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"TF_CPP_MIN_LOG_LEVEL": "3", **os.environ},
            start_new_session=True,  # Ctrl-C is for the server, whose end ends the worker
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        # A killed process cannot be reaped until the last of its threads has gone.
        with suppress(psutil.NoSuchProcess):
            if self._process.poll() is None:
                return psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE
        return False

    def call(self, function: str, *arguments: Any) -> Any:
        """Run `module:function` in the process, and return or raise as it does."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        request = pickle.dumps((function, arguments))
        try:
            requests.write(request)
            requests.flush()
            result, error = pickle.load(replies)
        except OSError, EOFError, pickle.UnpicklingError:
            self.kill()
            raise WorkerDiedError(_cause_of_death(self._process.returncode)) from None
        if error is not None:
            raise error
        return result

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:  # closes the pipes, which may be broken by now
            pass


def _cause_of_death(status: int) -> str:
    if status == _KILLED:
        return "The worker process was killed, most likely because the machine ran out of memory."
    return f"The worker process ended unexpectedly, with status {status}."
