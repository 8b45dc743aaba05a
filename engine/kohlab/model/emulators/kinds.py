"""The class of each kind of emulator."""

from collections.abc import Callable

from kohlab.data.types import Simulations
from kohlab.model.emulators.aligned import AlignedEmulator
from kohlab.model.emulators.base import Emulator
from kohlab.model.emulators.dense import DenseEmulator
from kohlab.model.emulators.recipe import Recipe
from kohlab.model.emulators.sparse import SparseEmulator

__all__ = ["build"]

_CLASSES: dict[str, Callable[[Simulations, Recipe], Emulator]] = {
    "dense": DenseEmulator,
    "sparse": SparseEmulator,
    "shared": AlignedEmulator,
    "components": AlignedEmulator,
    "groups": AlignedEmulator,
    "per_point": AlignedEmulator,
}


def build(simulations: Simulations, recipe: Recipe) -> Emulator:
    """An emulator that is yet to be trained or restored."""
    return _CLASSES[recipe.form.kind](simulations, recipe)
