"""What was run, in one sentence that a paper can quote."""

from kohlab.runs.summary import Diagnostics

__all__ = ["what_was_run"]

_LEAST_TRANSITIONS = 300  # so many without a divergence put their share under 1%, at 95% confidence
_NUTS = "the No-U-Turn sampler (Hoffman and Gelman 2014)"
_INDEPENDENCE = "independence Metropolis-Hastings steps (Tierney 1994)"
_CHECKED = "checked by rank-normalised R-hat and effective sample size (Vehtari et al. 2021)"
_WITHOUT_DRAWS = {
    "map": "The posterior was approximated by a normal distribution at each mode (Tierney and "
    "Kadane 1986).",
    "chi2": "The parameters were estimated by weighted least squares.",
    "l2": "The parameters were estimated by L2 calibration (Tuo and Wu 2015).",
    "ko": "The parameters were estimated by the frequentist form of Kennedy and O'Hagan's method "
    "(Tuo and Wu 2016).",
}


def what_was_run(method: str, figures: Diagnostics, family: str) -> str:
    """`figures` are a summary's diagnostics, and `family` is that of VI."""
    if method in _WITHOUT_DRAWS:
        return _WITHOUT_DRAWS[method]
    if method == "vi":
        return _variational(family)
    transitions = figures.get("nuts_transitions")
    if not transitions:
        return "The fit ended during warm-up, so its draws are not yet of the posterior."
    divergences = f"{figures['divergences']:,} of which diverged"
    if transitions < _LEAST_TRANSITIONS:
        divergences += ", too few transitions for a divergence check"
    how = f"Markov chain Monte Carlo that alternates {_INDEPENDENCE} with {_NUTS}"
    if method == "hmc":
        between = f", with {_INDEPENDENCE} between its transitions" * figures["independence_steps"]
        how = f"Hamiltonian Monte Carlo, using {_NUTS} of TensorFlow Probability{between}"
    return (
        f"The posterior was sampled by {how}, and {_CHECKED}; behind the {figures['draws']:,} "
        f"draws are {transitions:,} NUTS transitions, {divergences}."
    )


def _variational(family: str) -> str:
    smoothing = "Pareto-smoothed importance sampling (Vehtari et al. 2024)"
    shape = {"auto": "a normal distribution at each mode", "full_rank": "one normal distribution"}
    return (
        "The posterior was approximated by variational inference (Kucukelbir et al. 2017) with "
        f"{shape.get(family, 'independent normal distributions')}, and then "
        f"{'corrected by adaptive' if family == 'auto' else 'checked by'} {smoothing}."
    )
