"""The colour that a run keeps in every figure. It is chosen when the run is made."""

import colorsys
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kohlab.errors import InputError
from kohlab.methods import METHODS
from kohlab.problem.schema import FitSettings
from kohlab.runs import files
from kohlab.runs.folder import RunFolder
from kohlab.runs.records import RunInfo

__all__ = ["RUN_COLOURS", "new_colour", "own_colour", "run_colours", "unused_colour"]

# Six of Okabe and Ito's, then three of Tol's. Black and grey are kept for data and priors.
RUN_COLOURS = (
    *("#0072B2", "#56B4E9", "#009E73", "#E69F00", "#CC79A7", "#D55E00"),
    *("#882255", "#999933", "#332288"),
)
_GOLDEN_TURN = 0.381966  # round the wheel of hues, which leaves each far from the last few


def new_colour(settings: FitSettings, parent: Path) -> str:
    """One that the latest runs in `parent` do not have."""
    taken = []
    with suppress(OSError):
        others = sorted(parent.glob(f"*/{files.INFO}"), key=lambda path: path.stat().st_mtime)
        for path in others[1 - len(RUN_COLOURS) :]:
            with suppress(InputError):
                taken.append(own_colour(RunFolder(path.parent).info))
    return _free(_usual(settings), taken)


def unused_colour(settings: FitSettings, taken: Collection[str | None]) -> str:
    """One that is not `taken`, from beyond the palette once that is used up."""
    choices = itertools.chain([_free(_usual(settings), list(taken))], _further_colours())
    return next(colour for colour in choices if colour not in taken)


def own_colour(info: RunInfo | None) -> str | None:
    """The colour in a run's record, which may come from anyone and goes into styles."""
    colour = str(info.get("colour")) if info else ""
    return colour if re.fullmatch("#[0-9A-F]{6}", colour) else None


def run_colours(runs: Sequence[RunFolder]) -> list[str]:
    """Each run's own. Where two of a selection have the same, the younger borrows a free one."""
    own = [own_colour(run.info) or _usual(run.problem.fit) for run in runs]
    order = sorted(range(len(runs)), key=lambda place: runs[place].info["created"])
    for rank, place in enumerate(order):
        if own[place] in [own[older] for older in order[:rank]]:
            own[place] = _free(own[place], own)
    return own


def _usual(settings: FitSettings) -> str:
    """So that the usual comparison of variants looks the same in every study."""
    own = METHODS[settings.method].colour
    of_variant = 2 * (settings.scheme == "integrated") + (settings.discrepancy == "none")
    return RUN_COLOURS[of_variant if own is None else own]


def _further_colours() -> Iterator[str]:
    for step in itertools.count():
        lightness = (0.32, 0.52, 0.42)[step % 3]  # all of which show on white
        parts = colorsys.hls_to_rgb(step * _GOLDEN_TURN % 1, lightness, 0.65)
        yield "#" + "".join(f"{round(255 * part):02X}" for part in parts)


def _free(wanted: str, taken: Sequence[str | None]) -> str:
    contrasting = [RUN_COLOURS[place] for place in (0, 5, 2, 4, 3, 1, 6, 7, 8)]
    return min([wanted, *contrasting], key=taken.count)
