"""The methods of fitting, and what each can do."""

from dataclasses import dataclass
from typing import Literal

__all__ = [
    "BAYESIAN",
    "CLASSICAL",
    "DEFAULT_METHOD",
    "METHODS",
    "Method",
    "MethodName",
    "variant_name",
]

MethodName = Literal["mcmc", "hmc", "vi", "map", "chi2", "l2", "ko"]
DEFAULT_METHOD: MethodName = "mcmc"


@dataclass(frozen=True)
class Method:
    label: str
    when_good: str  # the verdict's headline
    bayesian: bool = False
    checked: bool = False  # it runs until its draws pass a check, and can be watched and replayed
    chains: bool = False
    elbo: bool = False
    rough: bool = False  # a first look, which is never plainly good
    has_errors: bool = True
    explains_data: bool = True  # or it presumes a biased simulator, and predicts with that alone
    least_squares: bool = False  # it minimises χ², with no priors and no discrepancy
    title: str | None = None  # of its runs, where the variant does not describe them
    colour: int | None = None  # its usual place in the runs' palette, or else the variant's


_CHAINS_AGREE = "The chains converged, and the checks found nothing wrong."

METHODS: dict[str, Method] = {
    "mcmc": Method("MCMC", _CHAINS_AGREE, bayesian=True, checked=True, chains=True),
    "hmc": Method("HMC", _CHAINS_AGREE, bayesian=True, checked=True, chains=True, colour=8),
    "vi": Method(
        "VI",
        "The approximation passed its importance-sampling check, and nothing else looks wrong.",
        bayesian=True,
        checked=True,
        elbo=True,
        colour=4,
    ),
    "map": Method(
        "MAP",
        "A first look: the best fit with normal errors. Confirm it with MCMC before publishing.",
        bayesian=True,
        rough=True,
        colour=6,
    ),
    "chi2": Method(
        "χ²",
        "The least-squares fit converged. Its errors presume that the simulator has no bias.",
        least_squares=True,
        title="χ² fit",
        colour=5,
    ),
    "l2": Method(
        "L2",
        "The projection converged: these parameters bring the simulator closest to the data.",
        explains_data=False,
        title="L2 projection",
        colour=7,
    ),
    "ko": Method(
        "KO",
        "The estimate converged. It depends on φ, and has no uncertainty.",
        has_errors=False,
        explains_data=False,
        title="Kennedy-O'Hagan estimate",
        colour=8,
    ),
}
BAYESIAN = tuple(name for name, method in METHODS.items() if method.bayesian)
CLASSICAL = tuple(name for name in METHODS if name not in BAYESIAN)


def variant_name(scheme: str, discrepancy: str) -> str:
    return ("I" if scheme == "integrated" else "M") + ("−δ" if discrepancy == "none" else "")
