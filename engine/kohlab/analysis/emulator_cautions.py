"""What a verdict says of the emulators behind a result."""

import pandas as pd

from kohlab.data.parameters import reach
from kohlab.data.rows import rows_among
from kohlab.data.types import Dataset, Simulations
from kohlab.methods import BAYESIAN, METHODS
from kohlab.phrases import counted, listed
from kohlab.runs.summary import Findings

__all__ = ["emulator_cautions"]

_LEAST_EXPLAINED = 0.5  # below it, an emulator's error exceeds all that it predicts
_MOST_EMULATOR_SHARE = 0.5  # of a parameter's variance
_MOST_UNCOUNTED_SHARE = 0.3  # which makes an sd a sixth too small
_LEAST_DESIGN = 5  # design points for each parameter, down to which the intervals have been tested


def emulator_cautions(summary: Findings, dataset: Dataset) -> list[str]:
    reasons = [
        f"The emulator of {name} explains only {explained:.0%} of how the parameters move the "
        "simulator, too little to be used. Add design points, or narrow their ranges."
        for name, figures in summary["observables"].items()
        if (explained := figures["emulator_explained"]) is not None and explained < _LEAST_EXPLAINED
    ]
    between = False
    for name, data in dataset.observables.items():
        if data.simulations:
            reasons += _gaps_in_design(name, data.simulations, data.observations.inputs, dataset)
            between |= _between_points(data.simulations, data.observations.inputs)
    fit, shares = dataset.problem.fit, summary["diagnostics"].get("emulator_share", {})
    inferred = fit.scheme == "integrated" and fit.method in BAYESIAN
    included = inferred or (fit.emulator_uncertainty and METHODS[fit.method].explains_data)
    most = _MOST_EMULATOR_SHARE if included else _MOST_UNCOUNTED_SHARE
    if not (names := [name for name, share in shares.items() if (share or 0) > most]):
        return reasons
    factor = max(1 - max(shares[name] or 0 for name in names), 1e-6) ** -0.5
    times = f"{'up to ' * (len(names) > 1)}{float(f'{factor:.2g}'):g} times"
    advice = "Simulate at the measured inputs" if between else "Add design points near the fit"
    if included:
        reasons.append(
            f"The emulator's error, not the data, sets the width of {listed(names)}: {times} what "
            f"it would be without. {advice}, and check the intervals with a closure test."
        )
    elif METHODS[fit.method].has_errors:
        reasons.append(
            f"The emulator's error is left out of this fit, and would make {listed(names)} {times} "
            "as uncertain. Use the default method and settings, or add design points."
        )
    return reasons


def _gaps_in_design(
    name: str, simulations: Simulations, inputs: pd.DataFrame, dataset: Dataset
) -> list[str]:
    reasons, count = [], len(simulations.design)
    varied = sum(
        not dataset.problem.parameters[p].levels for p in dataset.observables[name].simulated
    )
    if count < _LEAST_DESIGN * varied:
        reasons.append(
            f"The emulator of {name} has only {count} design points for "
            f"{counted(varied, 'parameter')}, too few to measure its error. Give at least "
            f"{_LEAST_DESIGN * varied}."
        )
    for key, column in inputs.select_dtypes("float").items():
        if outside := int((~column.between(*reach(simulations.inputs[key].to_numpy()))).sum()):
            reasons.append(
                f"The simulations of {name} do not reach the {key} of "
                f"{counted(outside, 'measurement')}, where the emulator guesses. Simulate there, "
                "or leave those out."
            )
    return reasons


def _between_points(simulations: Simulations, inputs: pd.DataFrame) -> bool:
    """Whether most measurements lie between the points of a campaign."""
    if simulations.campaign is None:
        return False
    return bool((rows_among(simulations.campaign.points, inputs) < 0).mean() > 0.5)
