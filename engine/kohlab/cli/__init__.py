"""The `kohlab` command.

Each command is the function `command` of the module with its name. A module imports the numerical
libraries inside that function, so that `--help` and `summary` stay quick. To add a command, write
its module and put its name in COMMANDS.
"""

import io
import os
import sys
import threading
from importlib import import_module

import typer

from kohlab.cli.terminal import reporting_faults

__all__ = ["app", "main"]

COMMANDS = (
    "serve",
    "examples",
    "check",
    "closure",
    "fit",
    "resume",
    "summary",
    "robustness",
    "derive",
    "predict",
    "average",
    "measure",
    "identify",
    "surface",
    "design",
    "sweep",
    "report",
    "export",
)

app = typer.Typer(
    help="Bayesian calibration of computer models.",
    epilog="Exit status: 0 done, 1 failed, 2 bad input, 3 ended without converging.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name in COMMANDS:
    app.command(_name)(reporting_faults(import_module(f"kohlab.cli.{_name}").command))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # δ must not end a command in ASCII
    try:
        app(prog_name="kohlab")
    except SystemExit as ending:
        # A fit that was stopped early can leave TensorFlow half imported. Do not wait for it.
        if any(thread.name.startswith("kohlab-import") for thread in threading.enumerate()):
            sys.stdout.flush()
            os._exit(int(ending.code or 0))
        raise
