"""The colour that a run keeps in every figure. It is chosen when the run is made."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kohlab.errors import InputError
from kohlab.problem.schema import FitSettings
from kohlab.runs import files
from kohlab.runs.run import Run

__all__ = ["RUN_COLOURS", "new_colour", "run_colours"]

# Six of Okabe and Ito's, then three of Tol's. Black and grey are kept for data and priors.
RUN_COLOURS = (
    *("#0072B2", "#56B4E9", "#009E73", "#E69F00", "#CC79A7", "#D55E00"),
    *("#882255", "#999933", "#332288"),
)


def new_colour(settings: FitSettings, parent: Path) -> str:
    """One that the latest runs in `parent` do not have."""
    taken = []
    with suppress(OSError):
        others = sorted(parent.glob(f"*/{files.INFO}"), key=lambda path: path.stat().st_mtime)
        for path in others[1 - len(RUN_COLOURS) :]:
            with suppress(InputError):
                taken.append(Run(path.parent).info.get("colour"))
    return _free(_usual(settings), taken)


def run_colours(runs: Sequence[Run]) -> list[str]:
    """Each run's own. Where two of a selection have the same, the younger borrows a free one."""
    own = [
        colour if (colour := run.info.get("colour")) in RUN_COLOURS else _usual(run.problem.fit)
        for run in runs
    ]
    order = sorted(range(len(runs)), key=lambda place: runs[place].info["created"])
    for rank, place in enumerate(order):
        if own[place] in [own[older] for older in order[:rank]]:
            own[place] = _free(own[place], own)
    return own


def _usual(settings: FitSettings) -> str:
    """So that the usual comparison of variants looks the same in every study."""
    if settings.method == "hmc":
        return RUN_COLOURS[2 * (settings.scheme == "integrated") + (settings.discrepancy == "none")]
    return RUN_COLOURS[4 + ("vi", "chi2", "map", "l2", "ko").index(settings.method)]


def _free(wanted: str, taken: Sequence[str | None]) -> str:
    contrasting = [RUN_COLOURS[place] for place in (0, 5, 2, 4, 3, 1, 6, 7, 8)]
    return min([wanted, *contrasting], key=taken.count)
