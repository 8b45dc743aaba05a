"""The files of a run folder, and how to replace one without ever leaving half of it."""

import hashlib
import json
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

FORMAT_VERSION = 2

INFO = "run.json"
PROBLEM = "problem.toml"
PROGRESS = "progress.json"
SUMMARY = "summary.json"
POSTERIOR = "posterior.nc"
LOCK = "fit.lock"
INFO_LOCK = "run.lock"
STOP = "stop"

_TRIES, _PAUSE = 100 * (sys.platform == "win32"), 0.02

State = Literal["queued", "running", "finished", "stopped", "failed", "interrupted"]


@dataclass(frozen=True)
class Progress:
    state: State = "queued"
    stage: str = "Waiting to start"
    fraction: float = 0.0
    seconds: float = 0.0
    seconds_left: float | None = None
    message: str | None = None  # why it failed
    revision: int = 0  # rises whenever the result tables change

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")


def table_path(folder: Path, name: str) -> Path:
    return folder / "results" / f"{name}.parquet"


def emulator_name(observable: int) -> str:
    """By number, since a name could hold anything."""
    return f"emulator-{observable + 1}"


def arrays_path(folder: Path, name: str) -> Path:
    return folder / "state" / f"{name}.npz"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def leftovers(folder: Path) -> list[Path]:
    """The scratch files of a fit that was killed while it wrote."""
    scratch = folder.rglob(f".{'[0-9a-f]' * 8}.*")
    # Other processes may be writing these two at any time.
    return [path for path in scratch if not path.name.endswith((INFO, STOP))]


def patiently[T](action: Callable[[], T]) -> T:
    """Windows refuses to replace a file while it is read, and to read one while it is replaced."""
    for _ in range(_TRIES):
        with suppress(PermissionError):
            return action()
        time.sleep(_PAUSE)
    return action()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is whole."""
    path.parent.mkdir(exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield scratch
        patiently(lambda: scratch.replace(path))
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as scratch:
        text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
        scratch.write_text(text, encoding="utf-8")
