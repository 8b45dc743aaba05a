import shlex
import shutil
import tomllib
from pathlib import Path
from typing import Annotated

from typer import Argument

import kohlab_examples
from kohlab.cli.terminal import say, show
from kohlab.errors import InputError
from kohlab.phrases import quoted, suggestion
from kohlab.runs.text import Bullets


def command(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The example to copy.")] = None,
    folder: Annotated[Path | None, Argument(metavar="[FOLDER]", help="A new folder.")] = None,
) -> None:
    """List the examples, or copy one out to edit."""
    names = kohlab_examples.names()
    if name is None:
        show(map(_described, names))
        return
    if name not in names:
        raise InputError(f"There is no example {quoted(name)}. {suggestion(name, names)}")
    folder = folder or Path(name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists, and is never overwritten. Choose another name.")
    folder.mkdir(parents=True, exist_ok=True)
    for source in kohlab_examples.folder(name).iterdir():
        # Its script is left out: run from a copy, it would not write there.
        if source.is_file() and source.suffix != ".py":
            shutil.copyfile(source, folder / source.name)
    say(f"Copied. Next: kohlab fit {shlex.quote(str(folder / 'problem.toml'))} --out RUN")


def _described(name: str) -> Bullets:
    path = kohlab_examples.folder(name) / "problem.toml"
    content = tomllib.loads(path.read_text(encoding="utf-8"))
    return Bullets(name, [content[key] for key in ("description", "caveat") if key in content])
