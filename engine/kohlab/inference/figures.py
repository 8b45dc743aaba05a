"""What a sampler reports of itself. A summary is read without NumPy, so this imports none."""

from typing import TypedDict

__all__ = ["Figures"]


class Figures(TypedDict, total=False):
    # Chains
    divergences: int | None
    nuts_transitions: int
    independence_steps: bool
    # VI
    elbo: float | None
    pareto_k: float | None
    components: int
