"""What every command shares: messages, results, progress bars and exit statuses.

Results go to standard output, and everything else to standard error. Text passes through
`printable` and is never Rich markup, since much of it comes from users' files.
"""

import functools
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import typer

from kohlab.errors import FitError, InputError
from kohlab.runs.faults import explained
from kohlab.runs.text import Block, Bullets, as_text, printable

if TYPE_CHECKING:
    import pandas as pd

    from kohlab.run import Run

__all__ = [
    "BAD_INPUT",
    "FAILED",
    "INTERRUPTED",
    "NOT_CONVERGED",
    "progress_bar",
    "reporting_faults",
    "say",
    "show",
    "show_csv",
    "warn_about",
]

FAILED, BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 1, 2, 3, 130

_COLOURS = {"good": "green", "caution": "yellow", "bad": "red"}


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def show(blocks: Iterable[Block]) -> None:
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    for number, block in enumerate(blocks):
        level = block.level if isinstance(block, Bullets) else None
        text = "\n" * bool(number) + as_text([block], width)
        typer.secho(text, fg=_COLOURS.get(level or ""))


def show_csv(table: pd.DataFrame) -> None:
    from kohlab.tables import write_csv

    text = write_csv(table)
    # A file or a pipe gets the cells as they are, in UTF-8 whatever the locale.
    typer.echo(printable(text) if sys.stdout.isatty() else text.encode(), nl=False)


def warn_about(run: Run) -> None:
    """For every command that gives a run's numbers without its summary."""
    from kohlab.runs.quote import cautions_of

    for warning in cautions_of(run.summary()):
        say(warning)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float, float | None], None]]:
    """Yields `update(stage, fraction, seconds_left)`. A log gets one line for each stage."""
    from rich import progress
    from rich.console import Console

    console, last = Console(stderr=True, markup=False, emoji=False, highlight=False), ""
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[left]}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not console.is_interactive,
    )
    task = bar.add_task("", total=1.0, left="")

    def update(stage: str, fraction: float, seconds_left: float | None) -> None:
        nonlocal last
        left = "" if seconds_left is None else f"about {seconds_left:.0f} s left"
        bar.update(task, description=printable(stage), completed=fraction, left=left)
        if bar.disable and stage != last:
            say(f"{fraction:4.0%} {stage}")
        last = stage

    bar.start()
    try:
        yield update
    finally:
        if not bar.disable:
            bar.stop()


def reporting_faults(command: Callable[..., None]) -> Callable[..., None]:
    """Turn the failures that are no fault of kohlab's into a message and an exit status."""

    @functools.wraps(command)
    def guarded(*arguments: Any, **options: Any) -> None:
        try:
            command(*arguments, **options)
        except BrokenPipeError:  # as under `| head`, which Typer ends quietly
            raise
        except (InputError, FitError, OSError, MemoryError, ImportError) as error:
            if isinstance(error, ImportError) and not explained(error):
                raise
            say(str(explained(error) or error))
            raise typer.Exit(BAD_INPUT if isinstance(error, InputError) else FAILED) from None

    return guarded


@contextmanager
def counting(title: str) -> Iterator[Callable[[int, int], None]]:
    """A progress bar, and the function that tells it how many of how many are done."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with bar, redirect_stdout(sys.stderr):  # a simulator may print
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
