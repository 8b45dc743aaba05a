"""The drop zone. Chunks go straight to disk, and the server enforces the limit on size."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import panel as pn

from kohlab import limits
from kohlab.errors import InputError
from kohlab_dashboard.state.session import Session

__all__ = ["Uploader"]

_ABANDONED_SECONDS = 10.0  # without a chunk, after which the browser is no longer waited for


class Uploader(pn.widgets.FileDropper):
    """Hands over the files of one drop together: to `receive`, or else to the set-up."""

    def __init__(
        self, session: Session, receive: Callable[[dict[str, Path]], None] | None = None
    ) -> None:
        super().__init__(
            multiple=True,
            previews=[],
            chunk_size=4_000_000,
            max_file_size=f"{limits.MAX_FILE_BYTES // 1000}KB",
            sizing_mode="stretch_width",
            margin=0,
            css_classes=["uploader"],
        )
        self._session, self._receive = session, receive
        self._scratch: tempfile.TemporaryDirectory[str] | None = None  # removed with the tab
        self._partial: dict[str, Path] = {}
        self._whole: dict[str, Path] = {}
        self._faults: list[str] = []
        self._chunks, self._under_way = 0, False

    def _process_event(self, event: Any) -> None:
        if event.event_name != "upload_event":  # uploader.js clears the zone when all is sent
            self._hand_over(self._chunks)
            return
        if not (self._under_way or self._receive):
            self._session.drops.expect()
        chunk, self._under_way = event.data, True
        try:
            self._append(str(chunk["name"]), chunk["data"], chunk["chunk"], chunk["total_chunks"])
        except (InputError, OSError) as error:
            if path := self._partial.pop(str(chunk["name"]), None):
                path.unlink()
            self._faults.append(str(error))
        self._chunks += 1
        chunks = self._chunks
        if self._session.background.served:
            self._session.background.later(_ABANDONED_SECONDS, lambda: self._hand_over(chunks))

    def _append(self, name: str, data: bytes, number: int, last: int) -> None:
        if number == 1:
            if name in self._partial or name in self._whole:
                self._whole.pop(name, None)
                raise InputError(f"Two files are called {name}. Drop them one at a time.")
            folder = self._session.store.folder
            self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix=".", dir=folder)
            handle, created = tempfile.mkstemp(dir=self._scratch.name)
            os.close(handle)
            self._partial[name] = Path(created)
        if name not in self._partial:
            return  # the rest of a refused file
        path = self._partial[name]
        limits.check_limit(name, path.stat().st_size + len(data), limits.MAX_FILE_BYTES, "bytes")
        with path.open("ab") as file:
            file.write(data)
        if number == last:
            self._whole[name] = self._partial.pop(name)

    def _hand_over(self, chunks: int) -> None:
        if chunks != self._chunks or not self._under_way:
            return
        files, faults = self._whole, self._faults
        faults += [f"{name} did not arrive whole. Drop it again." for name in self._partial]
        self._whole, self._partial, self._faults, self._under_way = {}, {}, [], False
        if self._receive is None:
            self._session.drops.receive(files, faults)
            return
        if files:
            self._receive(files)
        if faults:
            self._session.refuse(InputError(*faults))
