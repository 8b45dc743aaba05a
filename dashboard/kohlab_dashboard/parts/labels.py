"""What the page calls the keys of a problem file, on their controls and in messages."""

from kohlab.problem.kinds import DISCREPANCIES, NOISES, numbers_of
from kohlab_dashboard.state.draft import TABLE_ROLES, Key

__all__ = ["EMULATORS_MEAN", "label_of", "place_of"]

EMULATORS_MEAN = "Emulator's mean"  # whose key is also that of a prior's mean
_BY_COLUMN = ("where", "input_units", "simulation_columns")
_LABELS = {
    **TABLE_ROLES,
    "title": "Title",
    "caveat": "Caveat",
    "description": "Description",
    "constraints": "Constraints",
    "output": "Output",
    "transform": "Fitted on a scale",
    "label": "Name of a point",
    "inputs": "Inputs",
    "error": "Errors",
    "normalisation_error": "Normalisation error",
    "normalisation_group": "Shared within",
    "where": "Take only the rows where",
    "holdout": "Share held out as test points",
    "categorical": "Inputs that are names",
    "stacked": "Stack several tables of",
    "matrix_rows": "The matrix's rows are",
    "simulation_columns": "Named otherwise in the simulations",
    "symbol": "Symbol",
    "unit": "Unit",
    "input_units": "Units of the inputs",
    "parameters": "Parameters to calibrate",
    "formula": "Formula",
    "variances": "Errors given as variances",
    "sideways": "The measurements have",
    "response": "What is measured",
    "asymmetric_errors": "Asymmetric errors count",
    "per": "A value for each",
    "pooled": "These values are",
    "prior": "Prior",
    "fixed": "Value",
    "levels": "The only values allowed",
    "scheme": "Scheme",
    "discrepancy": "Model discrepancy",
    "discrepancy_size": "Discrepancy's size",
    "discrepancy_factor": "Discrepancy's sd over its size",
    "separate_kinds": "Kinds of point",
    "priors": "Priors in your units",
    "kernel": "Kernel of the emulator",
    "discrepancy_kernel": "Kernel of the discrepancy",
    "nu": "ν",
    "discrepancy_nu": "ν",
    "emulator": "Emulator",
    "emulator_transform": "The emulator follows",
    "kernel_form": "Emulator's form",
    "discrepancy_form": "Discrepancy's form",
    "discrepancy_mean": "Discrepancy's mean",
    "extra_noise": "Scatter beyond the errors",
    "noise": "Distribution",
    **{
        key: number.label
        for key, number in numbers_of(DISCREPANCIES, NOISES).items()
        if number.label
    },
    "hyperpriors": "Hyperpriors",
    "emulator_length": "Emulator length scale",
    "emulator_sd": "Emulator sd",
    "nugget_sd": "Nugget sd",
    "discrepancy_length": "Discrepancy length scale",
    "discrepancy_sd": "Discrepancy sd",
    "noise_sd": "Extra scatter σ",
    "method": "Method",
    "min_ess": "Effective draws wanted",
    "max_seconds": "Time limit (s)",
    "seed": "Seed",
    "chains": "Chains",
    "family": "VI family",
    "emulator_uncertainty": "Emulator error",
    "predict_at": "Predict at",
    "phi": "KO's φ",
}


def label_of(key: str) -> str:
    """The numbers of a prior, such as `log_sd`, go by their own names."""
    return _LABELS.get(key, key.replace("_", " "))


def place_of(key: Key) -> list[str]:
    """The words that lead to a control within its section. The user's own names stay as typed."""
    section, *rest = key or ("",)
    if section not in ("parameters", "observables"):
        return [*map(label_of, rest)]
    name, within = rest[:1], rest[1:]
    if section == "observables" and within == ["mean"]:
        return [*name, EMULATORS_MEAN]
    if within and within[0] in _BY_COLUMN:
        return [*name, label_of(within[0]), *within[1:]]
    return [*name, *map(label_of, within)]
