"""Loading a user's Python simulator, which may import the files beside it."""

import importlib
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kohlab.errors import InputError

__all__ = ["load_function"]

_folders: list[str] = []  # that were added to the search path


def load_function(reference: str) -> Callable[..., Any]:
    """Run the user's "model.py:function" file and return the function."""
    path, _, name = reference.rpartition(":")
    if not Path(path).is_file():
        raise InputError(f'simulator = "{reference}": there is no file {path or reference}.')
    _search(str(Path(path).absolute().parent))
    try:
        function = runpy.run_path(path).get(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} cannot be loaded: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise InputError(f"{path} defines no function {name}.")
    return function


def _search(folder: str) -> None:
    """After the libraries, so that it hides none, and before any earlier simulator's folder.

    What was imported from those is forgotten, or two models' `helpers.py` would be one.
    """
    for name, module in list(sys.modules.items()):
        file, top = getattr(module, "__dict__", {}).get("__file__"), name.partition(".")[0]
        starts = tuple(str(Path(own, top)) for own in _folders)
        if isinstance(file, str) and file.startswith(starts):
            del sys.modules[name]
    sys.path[:] = [entry for entry in sys.path if entry not in _folders]
    if folder not in sys.path:
        _folders[:] = dict.fromkeys([folder, *_folders])
    sys.path += _folders
    importlib.invalidate_caches()
