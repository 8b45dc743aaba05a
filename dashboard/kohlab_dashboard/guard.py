"""Keeps other machines out of a server that listens on every interface without a password."""

from ipaddress import ip_address
from typing import Any

from bokeh.server.tornado import BokehTornado
from panel import auth, config
from tornado.httputil import HTTPServerRequest
from tornado.web import Application, RequestHandler

__all__ = ["install", "is_from_this_machine", "is_loopback"]

# A proxy on this machine connects from loopback on behalf of someone who may be anywhere.
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-Ip")

_REFUSAL = """<!doctype html><meta charset="utf-8"><title>kohlab is private</title>
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 40em; margin: 4em auto">
<h1>This kohlab is private</h1>
<p>It answers only on the machine that runs it, at <code>http://localhost:PORT</code>.
Its owner can share it in two ways.</p>
<h2>By SSH tunnel</h2>
<pre>ssh -L 5006:localhost:5006 USER@SERVER</pre>
<p>Then open <code>http://localhost:5006</code>.</p>
<h2>By password</h2>
<pre>kohlab serve --address 0.0.0.0</pre>
<p>Behind JupyterHub or another proxy, use <code>kohlab serve --login</code>, with any
<code>--prefix PATH</code>. Each prints a password.</p>
"""


def install() -> None:
    """Put the check before Tornado's routing, which every page, socket and file goes through.

    `panel serve` gives an app no hook that covers all routes, hence the replaced method.
    """
    BokehTornado.find_handler = _find_handler  # type: ignore[method-assign, assignment]
    # Or the login page fetches its icon and its font from outside.
    auth.CDN_DIST = "static/extensions/panel/"
    look = {"title": "kohlab", "theme_config": {"typography": {"fontFamily": "sans-serif"}}}
    config.page_config = look | config.page_config  # type: ignore[misc]


def is_from_this_machine(request: HTTPServerRequest) -> bool:
    # The socket's own peer: under --use-xheaders, `remote_ip` is whatever a header claims.
    peer = getattr(getattr(request.connection, "context", None), "address", None)
    return (
        isinstance(peer, tuple)
        and is_loopback(peer[0])
        # Another name means that a web page has pointed its own domain at this machine.
        and (request.host_name == "localhost" or is_loopback(request.host_name.strip("[]")))
        and not any(header in request.headers for header in _PROXY_HEADERS)
    )


def is_loopback(text: str) -> bool:
    try:
        address = ip_address(text)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class _Refusal(RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.finish(_REFUSAL)


def _find_handler(server: BokehTornado, request: HTTPServerRequest, **options: Any) -> Any:
    has_login = server.auth_provider.get_user or server.auth_provider.get_user_async
    if has_login or is_from_this_machine(request):
        return Application.find_handler(server, request, **options)
    return server.get_handler_delegate(request, _Refusal)
