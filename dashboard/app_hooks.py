"""Run once by `panel serve dashboard`."""

from kohlab_dashboard import guard

guard.install()  # on import, which is before the port opens


def on_server_loaded(server_context: object) -> None:
    from kohlab_dashboard.app import start

    start()
