"""The bundled examples, one folder each."""

from pathlib import Path

__all__ = ["folder", "names"]

_NAMES = (
    "beta-decay",
    "ball-drop",
    "dragged-ball",
    "fireball",
    "logistic",
    "liquid-drop",
    "tuo-wu",
)


def names() -> list[str]:
    return list(_NAMES)


def folder(name: str) -> Path:
    """The folder with the example's problem.toml, tables and make.py."""
    if name not in _NAMES:
        raise KeyError(f"There is no example {name!r}. Choose from {', '.join(_NAMES)}.")
    return Path(__file__).parent / name.replace("-", "_")
