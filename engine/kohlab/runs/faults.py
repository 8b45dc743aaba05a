"""A machine that runs short, in plain words."""

import errno

from kohlab.errors import FitError

__all__ = ["explained"]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_UNMAPPED = (
    "failed to map segment",
    "annot allocate memory",
    "cannot map zero-fill",
)  # by the loader
_KEPT = "What was saved before is unharmed, and a fit that had begun can be resumed."


def explained(error: BaseException | None) -> FitError | None:
    """The error to show in place of a full disk or a lack of memory. None for any other."""
    code = error.errno if isinstance(error, OSError) else None
    if code in _NO_ROOM:
        return FitError(f"The disk is full, or a quota is used up. Free some space. {_KEPT}")
    unloadable = isinstance(error, ImportError) and any(words in str(error) for words in _UNMAPPED)
    if code == errno.ENOMEM or isinstance(error, MemoryError) or unloadable:
        return FitError(
            "The machine ran out of memory. Close other programs, or try the modular scheme, the "
            f"sparse emulator or fewer observations. {_KEPT}"
        )
    return None
