"""The runs in the server's folder. A key from a browser is looked up, never made a path."""

import secrets
import shutil
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from kohlab.errors import InputError
from kohlab.runs import files
from kohlab.runs.files import Progress
from kohlab.runs.run import Run
from kohlab.workers.service import Workers

__all__ = ["Entry", "Library"]


@dataclass(frozen=True)
class Entry:
    """One line of the list. A run that cannot be read has only its key and the reason."""

    key: str
    info: dict[str, Any]
    progress: Progress
    summary: dict[str, Any]
    title: str = ""

    @property
    def has_result(self) -> bool:
        return "verdict" in self.summary


class Library:
    def __init__(self, workers: Workers) -> None:
        self._workers, self._home = workers, workers.home
        self._bin = workers.home / ".deleted"

    def key(self, run: Run) -> str:
        return run.folder.relative_to(self._home.resolve()).as_posix()

    def find(self, key: str) -> Run:
        return Run(self._folder(key))

    def entries(self) -> list[Entry]:
        """Newest first."""
        found = [self._entry(key, folder) for key, folder in self._folders().items()]
        return sorted(found, key=lambda entry: entry.info.get("created", ""), reverse=True)

    def delete(self, key: str) -> tuple[Path, Path]:
        """Move a run to the bin. Returns what `restore` needs."""
        folder = self._folder(key)
        if self._entry(key, folder).progress.active:
            raise InputError("A run that is being fitted cannot be deleted. Stop it first.")
        binned = self._bin / f"{folder.name}-{secrets.token_hex(3)}"
        binned.parent.mkdir(exist_ok=True)
        folder.rename(binned)
        return binned, folder

    def restore(self, binned: Path, folder: Path) -> None:
        """Under its old name, unless a sweep has taken that in the meantime."""
        binned.rename(folder.with_name(binned.name) if folder.exists() else folder)

    def binned(self) -> list[Path]:
        return list(self._bin.glob("*/"))

    def erase(self, binned: list[Path]) -> None:
        """The one way in which the page removes anything from the disk."""
        for folder in binned:
            shutil.rmtree(folder)

    def _folder(self, key: str) -> Path:
        if folder := self._folders().get(key):
            return folder
        raise InputError("That run is no longer on the server.")

    def _folders(self) -> dict[str, Path]:
        """A sweep keeps its runs one folder down."""
        paths = (
            path.parent
            for depth in ("[!.]*", "[!.]*/[!.]*")
            for path in self._home.glob(f"{depth}/{files.INFO}")
        )
        return {
            path.relative_to(self._home).as_posix(): path
            for path in paths
            if path.resolve() == self._home.resolve() / path.relative_to(self._home)
        }

    def _entry(self, key: str, folder: Path) -> Entry:
        try:
            run = Run(folder)
            progress, summary = self._workers.progress(run), run.summary()
            return Entry(key, run.info, progress, summary, summary.get("title") or _title(folder))
        except (InputError, OSError) as error:
            return Entry(key, {}, Progress(state="failed", message=str(error)), {})


@lru_cache(maxsize=4096)
def _title(folder: Path) -> str:
    """Of a run that has no summary yet."""
    return Run(folder).problem.title
