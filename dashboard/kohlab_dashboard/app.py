"""What all tabs of a server share, and the page that each is given."""

from functools import cache
from importlib import import_module
from threading import Timer

import panel as pn

from kohlab.workers.service import Workers, default_home

__all__ = ["open_page", "start"]

_PAGE_CSS = "html, body { height: 100%; margin: 0; background: #F3F5F8; }"


@cache
def _workers() -> Workers:
    return Workers(default_home())


def start() -> None:
    """Warm the workers and the libraries before the first click."""
    _workers()
    import_module("kohlab_dashboard.views.shell")
    Timer(3, import_module, ["arviz_stats.base"]).start()


def open_page() -> pn.viewable.Viewable:
    from kohlab_dashboard.parts.design import Kohlab
    from kohlab_dashboard.state.session import Session
    from kohlab_dashboard.views.shell import Shell

    pn.extension("filedropper", design=Kohlab, raw_css=[_PAGE_CSS], notifications=False)
    query = {
        name: values[0].decode(errors="replace") for name, values in pn.state.session_args.items()
    }
    session = Session(_workers(), query, pn.state.curdoc)
    return Shell(session, pn.state.location).panel
