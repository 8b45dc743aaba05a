"""What all tabs of a server share, and the page that each is given."""

import gc
import logging
import os
from functools import cache
from importlib import import_module
from threading import Timer

import panel as pn
from bokeh.models import CustomJS
from tornado.websocket import WebSocketClosedError

from kohlab.sweep.service import Workers, default_home

__all__ = ["open_page", "start"]

_PAGE_CSS = "html, body { height: 100%; margin: 0; background: #F3F5F8; }"
_DISCONNECTED = """
const note = Object.assign(document.createElement("div"), {role: "alert", textContent:
  "The connection to the server is lost. Reload the page: your set-up and your fit are kept."})
note.style = `position: fixed; inset: 0; z-index: 9999; display: grid; place-items: center;
  background: #F3F5F8E0; color: #A8321A; font: 600 16px sans-serif`
document.body.append(note)
"""


@cache
def _workers() -> Workers:
    return Workers(default_home(), scheduler=os.environ.get("KOHLAB_SCHEDULER"))


def _is_news(record: logging.LogRecord) -> bool:
    """Panel logs a traceback whenever a tab closes in the middle of an update."""
    return not (record.exc_info and isinstance(record.exc_info[1], WebSocketClosedError))


def start() -> None:
    """Warm the workers and the libraries before the first click."""
    _workers()
    logging.getLogger("asyncio").addFilter(_is_news)
    import_module("kohlab_dashboard.views.shell")
    gc.freeze()  # or each full collection walks the libraries, and stalls a click for 0.2 s
    Timer(3, import_module, ["kohlab_dashboard.views.understand"]).start()


def open_page() -> pn.viewable.Viewable:
    from kohlab_dashboard.parts.design import SCRIPTS, Kohlab
    from kohlab_dashboard.state.session import Session
    from kohlab_dashboard.views.shell import Shell

    pn.extension(design=Kohlab, raw_css=[_PAGE_CSS], js_files=SCRIPTS, notifications=False)
    query = {
        name: values[0].decode(errors="replace") for name, values in pn.state.session_args.items()
    }
    if document := pn.state.curdoc:
        document.js_on_event("connection_lost", CustomJS(code=_DISCONNECTED))
    session = Session(_workers(), query, pn.state.curdoc)
    return Shell(session).panel
