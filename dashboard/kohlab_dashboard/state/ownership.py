"""Which tab a fit belongs to. Another tab may watch it, but has no Stop of its own for it."""

from pathlib import Path
from weakref import WeakValueDictionary

from kohlab.run import Run
from kohlab_dashboard.state.background import Background

__all__ = ["claim", "is_anothers"]

_owners: WeakValueDictionary[Path, Background] = WeakValueDictionary()


def is_anothers(folder: Path, tab: Background) -> bool:
    """Only while that tab is open: a reloaded or reopened page must be able to stop its fit."""
    owner = _owners.get(folder)
    return owner is not None and owner is not tab and not owner.unseen


def claim(run: Run, tab: Background) -> None:
    _owners[run.folder] = tab
