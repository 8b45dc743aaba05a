"""What was run, in one sentence that a paper can quote."""

from kohlab.methods import INDEPENDENCE, METHODS
from kohlab.runs.summary import Diagnostics

__all__ = ["what_was_run"]

_LEAST_TRANSITIONS = 300  # so many without a divergence put their share under 1%, at 95% confidence
_CHECKED = "checked by rank-normalised R-hat and effective sample size (Vehtari et al. 2021)"


def what_was_run(method: str, figures: Diagnostics, family: str) -> str:
    """`figures` are a summary's diagnostics, and `family` is that of VI."""
    own = METHODS[method]
    if not own.chains:
        return own.sentence + _variational(family) * own.elbo
    transitions = figures.get("nuts_transitions")
    if not transitions:
        return "The fit ended during warm-up, so its draws are not yet of the posterior."
    divergences = f"{figures['divergences']:,} of which diverged"
    if transitions < _LEAST_TRANSITIONS:
        divergences += ", too few transitions for a divergence check"
    between = f", with {INDEPENDENCE} between its transitions"
    how = own.sentence + between * figures.get("independence_steps", False)
    return (
        f"The posterior was sampled by {how}, and {_CHECKED}; behind the {figures['draws']:,} "
        f"draws are {transitions:,} NUTS transitions, {divergences}."
    )


def _variational(family: str) -> str:
    smoothing = "Pareto-smoothed importance sampling (Vehtari et al. 2024)"
    shape = {"auto": "a normal distribution at each mode", "full_rank": "one normal distribution"}
    return (
        f" with {shape.get(family, 'independent normal distributions')}, and then "
        f"{'corrected by adaptive' if family == 'auto' else 'checked by'} {smoothing}."
    )
