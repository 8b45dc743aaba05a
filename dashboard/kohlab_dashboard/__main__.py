"""Serve the dashboard on this machine alone: `python -m kohlab_dashboard`."""

import argparse
import asyncio

import panel as pn

from kohlab_dashboard import app, guard


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kohlab_dashboard", description=__doc__)
    parser.add_argument("--port", type=int, default=5006)
    parser.add_argument("--no-browser", action="store_true")
    options = parser.parse_args()

    guard.install()
    try:
        server = pn.serve(
            {"/": app.open_page},
            title="kohlab",
            address="127.0.0.1",
            port=options.port,
            websocket_origin=[f"{host}:{options.port}" for host in ("localhost", "127.0.0.1")],
            show=False,
            start=False,
            verbose=False,
        )
    except OSError as error:
        parser.exit(2, f"Cannot serve on port {options.port}: {error.strerror}.\n")
    app.start()
    print(f"kohlab is at http://localhost:{server.port}/ (Ctrl-C stops it)", flush=True)
    if not options.no_browser:
        server.io_loop.add_callback(server.show, "/")
    asyncio.set_event_loop(server.io_loop.asyncio_loop)  # the loop on which Bokeh awaits SIGTERM
    server.run_until_shutdown()


if __name__ == "__main__":
    main()
