"""The drop zone. Chunks go straight to disk, and the server enforces the limit on size."""

import os
import tempfile
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Literal, TypedDict

from panel.custom import JSComponent

from kohlab import limits
from kohlab.errors import InputError
from kohlab_dashboard.state.session import Session

__all__ = ["Uploader"]

_ABANDONED_SECONDS = 10.0  # without a chunk, after which the browser is no longer waited for


class Chunk(TypedDict):
    name: str
    size: int  # of the whole file, as the browser claims it
    offset: int
    data: bytes


class Uploader(JSComponent):
    """Hands over the files of one drop together: to `receive`, or else to the set-up."""

    _esm = files(__package__).joinpath("uploader.js").read_text(encoding="utf-8")

    def __init__(
        self, session: Session, receive: Callable[[dict[str, Path]], None] | None = None
    ) -> None:
        super().__init__(sizing_mode="stretch_width", margin=0, css_classes=["uploader"])
        self._session, self._receive = session, receive
        self._scratch: tempfile.TemporaryDirectory[str] | None = None  # removed with the tab
        self._partial: dict[str, Path] = {}
        self._whole: dict[str, Path] = {}
        self._names: set[str] = set()
        self._faults: list[str] = []
        self._messages, self._under_way = 0, False

    def _handle_msg(self, data: Literal["begin", "end"] | Chunk) -> None:
        if data == "end":
            self._hand_over(self._messages)
            return
        if not (self._under_way or self._receive):
            self._session.drops.expect()
        self._under_way = True
        self._messages += 1
        if self._session.background.served:
            messages = self._messages
            self._session.background.later(_ABANDONED_SECONDS, lambda: self._hand_over(messages))
        if data != "begin":
            self._take(data)

    def _take(self, chunk: Chunk) -> None:
        name = str(chunk["name"])
        try:
            self._append(name, chunk)
        except (InputError, OSError) as error:
            if path := self._partial.pop(name, None) or self._whole.pop(name, None):
                path.unlink()
            self._faults.append(str(error))
        self._send_msg(name in self._partial)

    def _append(self, name: str, chunk: Chunk) -> None:
        if chunk["offset"] == 0:
            if name in self._names:
                raise InputError(f"Two files are called {name}. Drop them one at a time.")
            self._names.add(name)
            folder = self._session.store.folder
            self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix=".", dir=folder)
            handle, created = tempfile.mkstemp(dir=self._scratch.name)
            os.close(handle)
            self._partial[name] = Path(created)
        if name not in self._partial:
            return  # the rest of a file that was refused, or given up
        path = self._partial[name]
        arrived = path.stat().st_size + len(chunk["data"])
        limits.check_limit(name, max(arrived, chunk["size"]), limits.MAX_FILE_BYTES, "bytes")
        with path.open("ab") as file:
            file.write(chunk["data"])
        if arrived >= chunk["size"]:
            self._whole[name] = self._partial.pop(name)

    def _hand_over(self, messages: int) -> None:
        if messages != self._messages or not self._under_way:
            return
        whole, faults = self._whole, self._faults
        for name, path in self._partial.items():
            faults.append(f"{name} did not arrive whole. Drop it again.")
            path.unlink(missing_ok=True)
        if not (whole or faults):
            faults.append("No file arrived.")
        self._whole, self._partial, self._faults, self._under_way = {}, {}, [], False
        self._names.clear()
        if self._receive is None:
            self._session.drops.receive(whole, faults)
            return
        if whole:
            self._receive(whole)
        if faults:
            self._session.refuse(InputError(*faults))
