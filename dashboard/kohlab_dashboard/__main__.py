"""Serve the dashboard: `python -m kohlab_dashboard`. Beyond this machine, it has a login."""

import argparse
import asyncio
import os
import secrets

import panel as pn

from kohlab.untyped import Untyped
from kohlab_dashboard import app, guard


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kohlab_dashboard", description=__doc__)
    parser.add_argument("--port", type=int, default=5006)
    parser.add_argument("--no-browser", action="store_true")
    parser.add_argument("--address", default="127.0.0.1")
    parser.add_argument("--prefix", default="")
    parser.add_argument("--origin", action="append", default=[])
    parser.add_argument("--login", action="store_true")
    options = parser.parse_args()
    prefix = f"/{options.prefix.strip('/')}".rstrip("/")
    here = options.address == "localhost" or guard.is_loopback(options.address)
    # A prefix or an origin means a proxy, which may speak for anyone.
    shared = not here or options.login or prefix or options.origin
    given = os.environ.pop("KOHLAB_PASSWORD", "")  # which the workers need not know
    password = given or (secrets.token_urlsafe(18) if shared else "")
    login: Untyped = {}
    if password:
        login = {"basic_auth": password, "cookie_secret": secrets.token_urlsafe(32)}

    guard.install()
    try:
        server = pn.serve(
            {"/": app.open_page},
            title="kohlab",
            address=options.address,
            prefix=prefix,
            port=options.port,
            websocket_origin=[
                *(f"{host}:{options.port}" for host in ("localhost", "127.0.0.1")),
                *options.origin,
            ],
            show=False,
            start=False,
            verbose=False,
            **login,
        )
    except OSError as error:
        parser.exit(
            2, f"Cannot serve on port {options.port} of {options.address}: {error.strerror}.\n"
        )
    app.start()
    everywhere = options.address in ("0.0.0.0", "::", "")
    host = "localhost" if everywhere or options.address == "127.0.0.1" else options.address
    if password and not given:
        print(f"Log in with any name, and the password {password}")
    print(f"kohlab is at http://{host}:{server.port}{prefix}/ (Ctrl-C stops it)", flush=True)
    if not options.no_browser:
        server.io_loop.add_callback(server.show, "/")
    asyncio.set_event_loop(server.io_loop.asyncio_loop)  # the loop on which Bokeh awaits SIGTERM
    server.run_until_shutdown()


if __name__ == "__main__":
    main()
