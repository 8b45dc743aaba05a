"""What differs between runs, in the words of the page's controls."""

from collections.abc import Sequence

from kohlab.analysis.comparison import differences
from kohlab.run import Run
from kohlab.runs.text import Grid
from kohlab_dashboard.parts.labels import label_of, place_of
from kohlab_dashboard.state.draft import Key
from kohlab_dashboard.views.choices import CHOICES

__all__ = ["what_differs"]


def what_differs(runs: Sequence[Run]) -> Grid:
    names = {name for run in runs for name in (*run.problem.parameters, *run.problem.observables)}
    found, rows = differences(runs), []
    for dotted, *values in found.itertuples():
        key = _key(dotted, names)
        choices = CHOICES.get(key[-1], {})
        words = {str(value).lower(): label for value, (label, _) in choices.items()}
        setting = ", ".join(place_of(key)) or label_of(dotted)
        rows.append([setting, *(words.get(value, value) for value in values)])
    return Grid(["Setting", *found.columns], rows)


def _key(dotted: str, names: set[str]) -> Key:
    """A parameter's or an observable's name may itself hold dots."""
    section, _, rest = dotted.partition(".")
    name = max((name for name in names if rest.startswith(f"{name}.")), key=len, default=None)
    if name is None:
        return tuple(dotted.split("."))
    return section, name, *rest.removeprefix(f"{name}.").split(".")
