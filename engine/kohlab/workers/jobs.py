"""What the workers are asked to do. Runs travel as folders, which are cheap to send."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from kohlab.runs.run import Run


def on_run(function: str, folder: Path, *arguments: Any) -> Any:
    return resolve_name(function)(Run(folder), *arguments)


def warm_up_questions() -> None:
    import kohlab.analysis.emulators  # noqa: F401
