"""The runs in the server's folder. A key from a browser is looked up, never made a path."""

import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock

from kohlab.errors import InputError
from kohlab.problem.archive import stays_inside
from kohlab.run import Run
from kohlab.runs import files
from kohlab.runs.colours import own_colour, unused_colour
from kohlab.runs.files import Progress
from kohlab.runs.names import unused_name
from kohlab.runs.records import RunInfo
from kohlab.runs.summary import Summary, has_result
from kohlab.sweep.service import Workers
from kohlab_dashboard.state.naming import telling_name

__all__ = ["Entry", "Library"]

_ORIGIN = ".origin"  # in a deleted run's folder: the key that it had
_NEIGHBOURS = 8  # the latest runs of other problems, whose colours a new run also avoids
_naming = Lock()


@dataclass(frozen=True)
class Entry:
    """One line of the list. A run that cannot be read has only its key and the reason."""

    key: str
    info: RunInfo | None
    progress: Progress
    result: Summary | None
    title: str = ""
    resumable: bool = False

    @property
    def name(self) -> str:
        return self.info["name"] if self.info else self.key

    @property
    def has_result(self) -> bool:
        return self.result is not None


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
        return self._entries(self._folders())

    def christen(self, run: Run, variant: str | None = None) -> None:
        """Give a new run a telling name, and a colour that no run of its problem has."""
        with _naming:
            others = self._others(run)
            kin = [entry for entry in others if entry.title == run.problem.title]
            name = telling_name(run, self._oldest(kin), variant)
            run.rename(unused_name(name, {entry.name for entry in others}))
            run.recolour(unused_colour(run.problem.fit, _colours([*kin, *others[:_NEIGHBOURS]])))

    def adopt(self, archive: bytes) -> str:
        """Add a colleague's run, which keeps its name and its colour unless they are taken."""
        from kohlab.publish.archive import unpack_run  # slow, so not at the server's start

        run = unpack_run(archive, self._workers.new_folder())
        with _naming:
            others = self._others(run)
            run.rename(unused_name(run.name, {entry.name for entry in others}))
            taken = _colours([entry for entry in others if entry.title == run.problem.title])
            if own_colour(run.info) in {None, *taken}:
                run.recolour(unused_colour(run.problem.fit, taken))
        return self.key(run)

    def delete(self, key: str) -> str:
        """Move a run to the bin, and return its key there."""
        folder = self._folder(key)
        if self._entry(key, folder).progress.active:
            raise InputError("A run that is being fitted cannot be deleted. Stop it first.")
        binned = self._bin / f"{folder.name}-{secrets.token_hex(3)}"
        binned.parent.mkdir(exist_ok=True)
        folder.rename(binned)
        with suppress(OSError):  # a full disk is just when runs are deleted
            (binned / _ORIGIN).write_text(key, encoding="utf-8")
        return binned.name

    def binned(self) -> list[Entry]:
        return self._entries(self._binned_folders())

    def restore(self, key: str) -> None:
        """To where it was, unless that is not known, or a sweep has taken the place since."""
        if (binned := self._binned_folders().get(key)) is None:
            raise InputError("That run is no longer in the bin: it was restored or erased.")
        note = binned / _ORIGIN
        origin = note.read_text(encoding="utf-8") if note.is_file() else ""
        folder = self._home / (origin if origin and stays_inside(origin) else key)
        folder = folder.with_name(key) if folder.exists() else folder
        folder.parent.mkdir(exist_ok=True)
        (binned.rename(folder) / _ORIGIN).unlink(missing_ok=True)

    def erase(self, keys: list[str]) -> None:
        """The one way in which the page removes anything from the disk."""
        for key, folder in self._binned_folders().items():
            if key in keys:
                shutil.rmtree(folder)

    def _others(self, run: Run) -> list[Entry]:
        """Newest first, and without their results. Deleted ones too, since they may come back."""
        found = []
        for key, folder in (self._folders() | self._binned_folders()).items():
            with suppress(InputError):
                found.append(Entry(key, Run(folder).info, Progress(), None, _title(folder)))
        return [entry for entry in _newest_first(found) if entry.key != self.key(run)]

    def _oldest(self, entries: list[Entry]) -> Run | None:
        for entry in reversed(entries):
            with suppress(InputError):
                if (run := self.find(entry.key)).problem:
                    return run
        return None

    def _entries(self, folders: dict[str, Path]) -> list[Entry]:
        return _newest_first([self._entry(key, folder) for key, folder in folders.items()])

    def _binned_folders(self) -> dict[str, Path]:
        return {path.name: path for path in self._bin.glob("*/") if not path.is_symlink()}

    def _folder(self, key: str) -> Path:
        if folder := self._folders().get(key):
            return folder
        raise InputError(
            "That run is no longer on the server. If it was deleted, see the bin on Runs."
        )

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
            result = summary if has_result(summary) else None
            title = result["title"] if result else _title(folder)
            resumable = not progress.active and summary["status"] != "converged" and run.resumable
            return Entry(key, run.info, progress, result, title, resumable)
        except (InputError, OSError) as error:
            return Entry(key, None, Progress(state="failed", message=str(error)), None)


def _newest_first(entries: list[Entry]) -> list[Entry]:
    return sorted(
        entries, key=lambda entry: entry.info["created"] if entry.info else "", reverse=True
    )


def _colours(entries: list[Entry]) -> set[str | None]:
    return {own_colour(entry.info) for entry in entries}


@lru_cache(maxsize=4096)
def _title(folder: Path) -> str:
    """Without reading the run's summary, which it may not have yet."""
    return Run(folder).problem.title
