import os
import sys
from typing import Annotated

from typer import Option


def command(
    port: Annotated[int, Option(min=1, max=65535, metavar="N", help="Where to listen.")] = 5006,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Serve the dashboard, to this machine alone.

    Its runs are kept in the folder that KOHLAB_HOME names, or else in ~/kohlab-runs.
    """
    # -P keeps a file in the present folder from standing in for a library.
    arguments = [sys.executable, "-P", "-m", "kohlab_dashboard", "--port", str(port)]
    os.execv(sys.executable, arguments + ([] if browser else ["--no-browser"]))
