"""Scrolling to a complaint, whose control may lie below the edge of its card."""

from typing import Any

from panel.custom import JSComponent

from kohlab_dashboard.state.session import Session

__all__ = ["Seeker"]


class Seeker(JSComponent):
    _esm = """
    export function render({model}) {
      const LOOK_MS = 200, MOST_LOOKS = 15  // while its page and its section are being built
      const seek = looks => {
        const fault = [...Bokeh.index.all_views()].map(v => v.shadow_el?.querySelector(".fault"))
          .find(found => found?.checkVisibility())
        if (fault) fault.scrollIntoView({block: "nearest"})
        else if (looks) setTimeout(seek, LOOK_MS, looks - 1)
      }
      model.on("msg:custom", () => setTimeout(seek, LOOK_MS, MOST_LOOKS))
    }
    """

    def __init__(self, session: Session) -> None:
        super().__init__(width=0, height=0, margin=0)
        session.param.watch(self._seek, "sought", onlychanged=False)

    def _seek(self, event: Any) -> None:
        if event.new:
            self._send_msg("")
