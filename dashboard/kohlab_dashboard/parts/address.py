"""The browser's address and history. Panel's Location makes every edit a step, and ignores Back."""

from typing import Any
from urllib.parse import parse_qsl, urlencode

import param
from panel.custom import JSComponent

from kohlab_dashboard.state.session import Session

__all__ = ["Address"]


class Address(JSComponent):
    """Another page, topic or set-up is a step in the history. All else rewrites the present one."""

    entry: Any = param.Dict({})

    _esm = """
    export function render({model}) {
      let steps = model.entry.steps
      const write = () => {
        const {query, setup} = model.entry
        history[model.entry.steps > steps ? "pushState" : "replaceState"](setup, "", `?${query}`)
        steps = model.entry.steps
      }
      model.on("entry", write)
      addEventListener("popstate", ({state}) => model.send_msg([location.search.slice(1), state]))
      write()
      model.send_msg([])
    }
    """

    def __init__(self, session: Session) -> None:
        super().__init__(width=0, height=0, margin=0)
        self._session, self._due = session, False
        self._place, self._steps, self._returns = self._where(), 0, 0
        self._write()

    def refresh(self, *_: Any) -> None:
        """A moment later, so that one action is one step however much it changes."""
        if not self._due:
            self._due = True
            self._session.background.later(0, self._write)

    def _where(self) -> tuple[str, ...]:
        session = self._session
        return session.view, session.link.get("topic", ""), session.draft.id

    def _write(self) -> None:
        session, self._due = self._session, False
        self._steps += self._place != self._where()
        self._place = self._where()
        self.entry = {
            "query": urlencode(session.link),
            "setup": session.draft.id,
            "steps": self._steps,
            "returns": self._returns,  # so that the address is rewritten after each
        }

    def _handle_msg(self, data: Any) -> None:
        if not data:
            self._session.background.later(0, self._session.fits.take_over)
            return
        self._due = True
        self._session.return_to(dict(parse_qsl(str(data[0]))), str(data[1]))
        self._place, self._returns = self._where(), self._returns + 1
        self._write()
