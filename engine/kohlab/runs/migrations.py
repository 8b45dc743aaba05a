"""What a run of format 1 lacks, filled in as it is read. Its files are never changed.

Each function tells the format by the content, since a resumed run may hold some of both.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from kohlab.runs.provenance import what_was_run
from kohlab.runs.summary import Summary

if TYPE_CHECKING:
    import pandas as pd

    from kohlab.arrays import Array
    from kohlab.data.types import Dataset
    from kohlab.problem.schema import Observable, Problem

__all__ = [
    "checkpoint",
    "draws",
    "emulator",
    "emulator_check",
    "is_outdated",
    "predictions",
    "problem",
    "summary",
]

_CAMPAIGN_KINDS = ("shared", "components", "per_point")
_STATE_NAMES = {
    "jump_worth": "efficiency",
    "primings": "surrogate_rounds",
    "priming": "on_surrogate",
    "lessons": "sample",
    "lesson_counts": "sample_weights",
    "guided": "nuts_on_surrogate",
    "glides": "nuts_steps",
    "jumps_left": "independence_steps_left",
}


def problem(saved: Problem) -> Problem:
    """Format 1's `hmc` is today's `mcmc`, and all kinds of point shared one δ and one scatter.

    A low and a high error were replaced by their mean.
    """
    saved = saved.with_settings(method="mcmc") if saved.fit.method == "hmc" else saved
    return saved.with_each_observable(separate_kinds=False, asymmetric_errors="mean")


def checkpoint(saved: Mapping[str, Array]) -> dict[str, Array]:
    return {_STATE_NAMES.get(key, key): value for key, value in saved.items()}


def summary(saved: Summary, family: Callable[[], str]) -> Summary:
    """`family` reads that of VI from the run's problem, which takes time."""
    if "what_was_run" not in saved:
        method = saved["method"] = "mcmc" if saved["method"] == "hmc" else saved["method"]
        figures = saved["diagnostics"]
        saved["what_was_run"] = what_was_run(method, figures, family() if method == "vi" else "")
    saved.setdefault("derived", {})
    return _with_warning(saved)


def _with_warning(saved: Summary) -> Summary:
    """Where release 0.1 misjudged the emulator's error."""
    observables = saved["observables"]
    if all("emulator_kernel" in figures for figures in observables.values()):
        return saved
    for own in observables.values():
        own["emulator_kernel"] = own["emulator_mean"] = None
        own["emulator_transform"] = own["emulator_explained"] = None
    kinds = {figures["emulator"] for figures in observables.values()} - {None}
    # A campaign can also have been given to a dense or sparse emulator by hand.
    by_hand = any(
        note.startswith("The emulator") and "as you chose" in note for note in saved["notes"]
    )
    if not kinds or not (kinds & set(_CAMPAIGN_KINDS) or by_hand or saved["method"] == "chi2"):
        return saved
    verdict = saved["verdict"]
    verdict["reasons"].insert(
        0,
        "This run should be refitted. Release 0.1 made it, and misjudged the emulator's error, "
        "which could put a parameter many sd from the truth.",
    )
    if verdict["level"] != "bad":
        verdict |= {"level": "caution", "headline": "Refit this run before you quote it."}
    return saved


def is_outdated(state: Mapping[str, Array]) -> bool:
    """Whether an emulator's state is of format 1, from which no fit should go on."""
    return "warps" not in state


def emulator(state: Mapping[str, Array], settings: Observable) -> dict[str, Array]:
    """Format 1 took the form from the problem file, with these defaults."""
    import numpy as np

    if not is_outdated(state):
        return dict(state)
    form = {
        "kernel": "matern52" if settings.kernel == "auto" else settings.kernel,
        "mean": "zero" if settings.mean == "auto" else settings.mean,
        "logged": False,
        "warped": "bends" in state,
        "warps": state.get("bends", 0.0),
    }
    return {**state} | {key: np.array(value) for key, value in form.items()}


def emulator_check(saved: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Format 1 knew no noise in simulations, and named a campaign's points by their inputs."""
    import pandas as pd

    from kohlab.data.measurements import written_out

    table = saved.assign(miss=saved["predicted"] - saved["actual"])
    for name, rows in saved[saved["point"] != ""].groupby("observable"):
        observed = dataset.observables[str(name)].observations
        numbers = observed.inputs.select_dtypes("number")
        exact = observed.inputs.assign(**numbers.map("{:.8g}".format))
        errors = pd.Series(observed.error).groupby(written_out(exact).to_numpy()).median()
        table.loc[rows.index, "point_number"] = pd.factorize(rows["point"])[0]
        table.loc[rows.index, "reported_error"] = rows["point"].map(errors)
    return table


def predictions(saved: pd.DataFrame) -> pd.DataFrame:
    """Format 1 knew neither limits nor asymmetric errors."""
    if "limit" in saved or "error" not in saved:
        return saved
    return saved.assign(limit=0.0, error_low=saved["error"], error_high=saved["error"])


def draws(saved: dict[str, Array], observables: Iterable[str]) -> dict[str, Array]:
    """Format 1 took the emulator's error as measured, which is a scale of 1."""
    import numpy as np

    ones = np.ones(next(iter(saved.values())).shape)
    return saved | {
        key: ones for name in observables if (key := f"{name}.emulator_error_scale") not in saved
    }
