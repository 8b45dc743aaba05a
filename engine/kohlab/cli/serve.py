import os
import subprocess
import sys
from typing import Annotated

from typer import Option

from kohlab.cli.options import setting


def command(
    port: Annotated[int, Option(min=1, max=65535, metavar="N", help="Where to listen.")] = 5006,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    address: Annotated[
        str, Option(metavar="IP", help="0.0.0.0 listens to other machines too.")
    ] = "127.0.0.1",
    prefix: Annotated[str, setting("PATH", "Under which a proxy shows the page.")] = "",
    origin: Annotated[
        list[str] | None, setting("HOST[:PORT]", "Where users see it, if a proxy hides that.")
    ] = None,
    login: Annotated[bool, Option("--login", help="Ask for a password even here.")] = False,
) -> None:
    """Serve the dashboard, by default to this machine alone.

    With an address, a prefix or an origin it asks for a password: KOHLAB_PASSWORD, or else one that
    it makes and prints. Its runs are kept in the folder that KOHLAB_HOME names, or in
    ~/kohlab-runs.
    """
    # -P keeps a file in the present folder from standing in for a library.
    arguments = [sys.executable, "-P", "-m", "kohlab_dashboard", "--port", str(port)]
    arguments += [f"--address={address}", f"--prefix={prefix}"]
    arguments += [f"--origin={host}" for host in origin or ()]
    arguments += ["--login"] * login + ["--no-browser"] * (not browser)
    if sys.platform == "win32":  # where exec would leave the server behind the prompt
        sys.exit(subprocess.call(arguments))
    os.execv(sys.executable, arguments)
