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


_CHAINS_AGREE = "The chains converged, and the checks found nothing wrong."

METHODS: dict[str, Method] = {
    "mcmc": Method("MCMC", _CHAINS_AGREE, bayesian=True, checked=True, chains=True),
    "hmc": Method("HMC", _CHAINS_AGREE, bayesian=True, checked=True, chains=True),
    "vi": Method(
        "VI",
        "The approximation passed its importance-sampling check, and nothing else looks wrong.",
        bayesian=True,
        checked=True,
        elbo=True,
    ),
    "map": Method(
        "MAP",
        "A first look: the best fit with normal errors. Confirm it with MCMC before publishing.",
        bayesian=True,
        rough=True,
    ),
    "chi2": Method(
        "χ²", "The least-squares fit converged. Its errors presume that the simulator has no bias."
    ),
    "l2": Method(
        "L2",
        "The projection converged: these parameters bring the simulator closest to the data.",
        explains_data=False,
    ),
    "ko": Method(
        "KO",
        "The estimate converged. It depends on φ, and has no uncertainty.",
        has_errors=False,
        explains_data=False,
    ),
}
BAYESIAN = tuple(name for name, method in METHODS.items() if method.bayesian)
CLASSICAL = tuple(name for name in METHODS if name not in BAYESIAN)


def variant_name(scheme: str, discrepancy: str) -> str:
    return ("I" if scheme == "integrated" else "M") + ("−δ" if discrepancy == "none" else "")
