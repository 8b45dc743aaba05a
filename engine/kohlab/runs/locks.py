"""Keeping two processes apart, also on file systems that refuse `flock`.

A holder takes the system's lock where it can, which ends with its process. It always renews a lease
too, since of two nodes that share a folder, only one may have that lock.
"""

import errno
import socket
import time
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Self

from filelock import FileLock, SoftFileLease, Timeout

__all__ = ["Lock", "is_held"]

LEASE_SECONDS = 20.0  # far above a network file system's delays, and short enough to wait for
_NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, 524}  # the last is Linux's own ENOTSUPP


class Lock:
    """`lost` is set if another process has taken over, because this one was silent for too long."""

    def __init__(self, path: Path) -> None:
        self.lost = lost = Event()
        self._native = FileLock(path, thread_local=False, fallback_to_soft=False)
        self._marker = path.with_suffix(".lease.lock")
        self._lease = SoftFileLease(
            self._marker,
            lease_duration=LEASE_SECONDS,
            on_compromise=lambda _: lost.set(),
            thread_local=False,
        )

    def acquire(self, timeout: float = -1) -> None:
        """Raises `filelock.Timeout`. A lease that has gone silent is waited out."""
        try:
            if self._take_native(timeout) and self._is_leased_here:
                self._marker.unlink(missing_ok=True)  # its holder would have had the system's lock
            silent = self._marker.exists() and not self._is_renewed
            self._lease.acquire(
                timeout + 1.5 * LEASE_SECONDS if silent and timeout >= 0 else timeout
            )
        except BaseException:
            self._native.release()
            raise

    def release(self) -> None:
        try:
            self._lease.release()
        finally:
            self._native.release()

    def __enter__(self) -> Self:
        self.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def _take_native(self, timeout: float) -> bool:
        """False if the file system has no such lock."""
        try:
            self._native.acquire(timeout)
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
        return self._native.is_locked

    @property
    def _is_leased_here(self) -> bool:
        owner = self._lease.owner
        return owner is not None and owner.hostname == socket.gethostname()

    @property
    def _is_renewed(self) -> bool:
        with suppress(FileNotFoundError):
            return time.time() - self._marker.stat().st_mtime < LEASE_SECONDS
        return False


def is_held(path: Path) -> bool:
    """Also true where the folder is read-only, and there is no telling."""
    lock = Lock(path)
    try:
        if path.exists() and lock._take_native(0) and lock._is_leased_here:
            return False
        return lock._is_renewed
    except Timeout, OSError:
        return True
    finally:
        lock._native.release()
