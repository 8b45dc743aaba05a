"""The cores and the memory that this process may use, under a scheduler or in a container too."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

__all__ = ["cores", "free_memory"]

_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cores() -> int:
    """KOHLAB_THREADS, or else what the affinity and any quota allow."""
    if chosen := os.environ.get("KOHLAB_THREADS"):
        return max(1, int(chosen))
    return math.ceil(min(os.process_cpu_count() or 1, _quota()))


def free_memory() -> int:
    """In bytes. A group's page cache counts as free, since it gives way."""
    import psutil

    free = [psutil.virtual_memory().available]
    for folder in _groups("memory"):
        for limit, used in (("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss")):
            with suppress(OSError, ValueError):  # no such file, or "max"
                figures = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                free.append(int((folder / limit).read_text()) - int(figures.get(used, 0)))
    return max(0, min(free))


@cache
def _quota() -> float:
    quotas = [math.inf]
    for folder in _groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                time, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                quotas += [time / period] * (time > 0)
    return min(quotas)


def _groups(controller: str) -> Iterator[Path]:
    """The process's own control groups and all above them, of both versions."""
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                yield from (_GROUPS / controllers / part for part in (own, *own.parents))
