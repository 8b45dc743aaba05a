"""Where fits are sent: processes on this machine, or a Dask cluster. Runs travel as folders."""

from concurrent.futures import Future
from pathlib import Path

from kohlab.errors import FitError, InputError
from kohlab.machine import cores, free_memory
from kohlab.problem.schema import Problem
from kohlab.run import Run
from kohlab.sweep import job
from kohlab.workers.pool import Pool

__all__ = ["Cluster", "LocalProcesses"]

_WORKER_BYTES = 1e9  # with TensorFlow, before any data
_CONNECT_SECONDS = 10


class LocalProcesses:
    """Fresh interpreters behind pipes. No port is opened, and none outlives this process."""

    def __init__(self, fits: int, bytes_each: float, workers: int | None = None) -> None:
        room = int(free_memory() // (_WORKER_BYTES + bytes_each))
        size = max(1, min(fits, workers or min(cores(), room)))
        self._threads = max(1, cores() // size)
        self._pool = Pool(size, warm_up=f"{job.__name__}:warm_up")

    def submit(
        self, run: Run, trusted: Problem | None = None, emulators: Path | None = None
    ) -> Future[None]:
        arguments = run.folder, trusted, emulators, self._threads
        return self._pool.submit("sweep", f"{job.__name__}:fit_run", *arguments)

    def close(self) -> None:
        self._pool.close()


class Cluster:
    """A connection to a Dask scheduler whose workers see the run folders at the same paths."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "A scheduler needs Dask. In kohlab's source folder, run: pip install '.[cluster]'"
            ) from None
        if not address.strip():
            raise InputError("The scheduler's address is blank. Give one such as tcp://HOST:8786.")
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise InputError(f"{address} is not a scheduler's address: {error}") from None
        except (OSError, RuntimeError) as error:
            raise FitError(f"No Dask scheduler answers at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)

    def submit(
        self, run: Run, trusted: Problem | None = None, emulators: Path | None = None
    ) -> Future[None]:
        """Fit a queued run, or go on with one that was cut short. Watch it through its folder.

        `trusted` supplies Python simulators. Fits given the same `emulators` folder share theirs.
        """
        return self._executor.submit(job.fit_run, run.folder, trusted, emulators)

    def close(self) -> None:
        self._client.close()
