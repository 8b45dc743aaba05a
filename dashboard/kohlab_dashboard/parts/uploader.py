"""The drop zone. Chunks go straight to disk, and the server enforces the limit on size."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import panel as pn
from markupsafe import Markup

from kohlab import limits
from kohlab.errors import InputError
from kohlab_dashboard.parts.layout import column, hint, html
from kohlab_dashboard.state.session import Session

__all__ = ["Uploader", "drop_zone"]

# Files of one drop arrive one by one, and are read together once none has come for this long.
_QUIET_SECONDS = 0.4
_ABANDONED_SECONDS = 10.0  # the same, while some file is only partly here
# By default FilePond sends two files every 0.75 s, and Panel has no setting for it.
_ALL_AT_ONCE = Markup(
    "<script>FilePond.setOptions({maxParallelUploads: 1000, itemInsertInterval: 0})</script>"
)


def drop_zone(session: Session) -> pn.Column:
    formats = (
        "Measurements and simulations as CSV, text, Excel or Parquet, up to "
        f"{limits.MAX_FILE_BYTES // 2**20} MB each. "
        "Or a saved zip, or a problem.toml with its tables."
    )
    return column(Uploader(session), html(hint(formats) + _ALL_AT_ONCE), classes="field")


class Uploader(pn.widgets.FileDropper):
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
        self._session, self._receive = session, receive or session.receive
        self._scratch: tempfile.TemporaryDirectory[str] | None = None  # removed with the tab
        self._partial: dict[str, Path] = {}
        self._whole: dict[str, Path] = {}
        self._chunks = 0

    def _process_event(self, event: Any) -> None:
        if event.event_name != "upload_event":
            return
        chunk = event.data
        try:
            self._append(str(chunk["name"]), chunk["data"], chunk["chunk"], chunk["total_chunks"])
        except (InputError, OSError) as error:
            if path := self._partial.pop(str(chunk["name"]), None):
                path.unlink()
            self._session.refuse(error)
        self._chunks += 1
        chunks = self._chunks
        wait = _ABANDONED_SECONDS if self._partial else _QUIET_SECONDS
        self._session.background.later(wait, lambda: self._hand_over(chunks))

    def _append(self, name: str, data: bytes, number: int, last: int) -> None:
        if number == 1:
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
        if chunks == self._chunks and self._whole:
            files, self._whole = self._whole, {}
            self._receive(files)
