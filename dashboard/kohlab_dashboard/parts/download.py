"""Files for the browser to save. They are made off the server's loop, and sent when ready."""

import base64
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import panel as pn
from panel.custom import JSComponent

from kohlab.errors import InputError
from kohlab_dashboard.parts.layout import button
from kohlab_dashboard.state.session import Session
from kohlab_dashboard.state.store import safe_name

__all__ = ["Saver", "download"]


class Saver(JSComponent):
    """One for a tab. Panel's FileDownload would make its file while every other tab waits."""

    _esm = """
    export function render({model}) {
      model.on("msg:custom", async ({name, data}) => {
        const blob = await (await fetch(`data:application/octet-stream;base64,${data}`)).blob()
        const href = URL.createObjectURL(blob)
        Object.assign(document.createElement("a"), {href, download: name}).click()
        setTimeout(() => URL.revokeObjectURL(href), 60000)
      })
    }
    """

    def __init__(self, session: Session) -> None:
        super().__init__(width=0, height=0, margin=0)
        session.param.watch(self._save, "file", onlychanged=False)

    def _save(self, event: Any) -> None:
        name, content = event.new
        data = content.encode() if isinstance(content, str) else content
        self._send_msg({"name": safe_name(name), "data": base64.b64encode(data).decode()})


def download(
    session: Session, label: str, make: Callable[[], tuple[str, Future[Any]]], **options: Any
) -> pn.widgets.Button:
    """A button that saves what `make` promises, as text or bytes, under the name that it gives."""

    def start() -> None:
        if control.label != label:
            return
        try:
            name, promised = make()
        except InputError as error:
            session.refuse(error)
            return
        control.label, session.notice = f"{label}…", ""

        def done(content: str | bytes) -> None:
            control.label, session.file = label, (name, content)

        def failed(error: InputError) -> None:
            control.label = label
            session.refuse(error)

        session.background.wait(promised, done, failed)

    control = button(label, start, **options)
    return control
