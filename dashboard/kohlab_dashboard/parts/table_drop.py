"""A drop zone for one table that a question is asked about. The session and its link keep it."""

from collections.abc import Callable, Mapping
from pathlib import Path

from kohlab_dashboard.parts.uploader import Uploader
from kohlab_dashboard.state.session import Session

__all__ = ["TableDrop"]


class TableDrop:
    def __init__(self, session: Session, key: str, changed: Callable[[], None]) -> None:
        self._session, self._key, self._changed = session, key, changed
        self.panel = Uploader(session, self._receive)

    @property
    def path(self) -> Path | None:
        """The name comes from the address, so it is looked up and never made a path."""
        folder, wanted = self._session.store.folder, self._session.menus.get(self._key)
        paths = folder.glob("[!.]*/*") if wanted else ()
        return next((p for p in paths if p.relative_to(folder).as_posix() == wanted), None)

    def forget(self) -> None:
        self._session.menus = self._session.menus | {self._key: ""}
        self._changed()

    def _receive(self, files: Mapping[str, Path]) -> None:
        session, (name, path) = self._session, list(files.items())[-1]

        def take(stored: str) -> None:
            session.menus = session.menus | {self._key: stored}
            for scratch in files.values():
                scratch.unlink(missing_ok=True)
            session.notice = f"One table is taken at a time: {name}." * (len(files) > 1)
            self._changed()

        session.background.run(lambda: session.store.add(path, name), take, session.refuse)
