"""The one name for a dictionary whose keys and values no type describes."""

from typing import Any

__all__ = ["Untyped"]

# Input that is not yet validated (TOML, JSON, a command line, a half-filled draft), or keyword
# options on their way to a library. Anything else has a record of its own.
Untyped = dict[str, Any]
