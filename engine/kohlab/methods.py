"""The methods of fitting, and what each can do."""

from dataclasses import dataclass
from typing import Literal

__all__ = [
    "BAYESIAN",
    "CLASSICAL",
    "DEFAULT_METHOD",
    "INDEPENDENCE",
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
    sentence: str  # what was run, for a paper. That of chains and of VI is completed by the run.
    state: str = ""  # of a Bayesian method: its class in `inference`, loaded only when needed
    effort: float = 0.2  # its usual time, beside that of MCMC
    checked: bool = False  # it runs until its draws pass a check, and can be watched and replayed
    chains: bool = False
    elbo: bool = False
    rough: bool = False  # a first look, which is never plainly good
    has_errors: bool = True
    explains_data: bool = True  # or it presumes a biased simulator, and predicts with that alone
    least_squares: bool = False  # it minimises χ², with no priors and no discrepancy
    title: str | None = None  # of its runs, where the variant does not describe them
    colour: int | None = None  # its usual place in the runs' palette, or else the variant's

    @property
    def bayesian(self) -> bool:
        return bool(self.state)


INDEPENDENCE = "independence Metropolis-Hastings steps (Tierney 1994)"
_NUTS = "the No-U-Turn sampler (Hoffman and Gelman 2014)"
_CHAINS_AGREE = "The chains converged, and the checks found nothing wrong."

METHODS: dict[str, Method] = {
    "mcmc": Method(
        "MCMC",
        _CHAINS_AGREE,
        f"Markov chain Monte Carlo that alternates {INDEPENDENCE} with {_NUTS}",
        "mcmc:Mcmc",
        effort=1.0,
        checked=True,
        chains=True,
    ),
    "hmc": Method(
        "HMC",
        _CHAINS_AGREE,
        f"Hamiltonian Monte Carlo, using {_NUTS} of TensorFlow Probability",
        "hmc:Hmc",
        effort=3.0,
        checked=True,
        chains=True,
        colour=8,
    ),
    "vi": Method(
        "VI",
        "The approximation passed its importance-sampling check, and nothing else looks wrong.",
        "The posterior was approximated by variational inference (Kucukelbir et al. 2017)",
        "vi:Vi",
        effort=0.8,
        checked=True,
        elbo=True,
        colour=4,
    ),
    "map": Method(
        "MAP",
        "A first look: the best fit with normal errors. Confirm it with MCMC before publishing.",
        "The posterior was approximated by a normal distribution at each mode (Tierney and "
        "Kadane 1986).",
        "laplace:Laplace",
        rough=True,
        colour=6,
    ),
    "chi2": Method(
        "χ²",
        "The least-squares fit converged. Its errors presume that the simulator has no bias.",
        "The parameters were estimated by weighted least squares.",
        least_squares=True,
        title="χ² fit",
        colour=5,
    ),
    "l2": Method(
        "L2",
        "The projection converged: these parameters bring the simulator closest to the data.",
        "The parameters were estimated by L2 calibration (Tuo and Wu 2015).",
        explains_data=False,
        title="L2 projection",
        colour=7,
    ),
    "ko": Method(
        "KO",
        "The estimate converged. It depends on φ, and has no uncertainty.",
        "The parameters were estimated by the frequentist form of Kennedy and O'Hagan's method "
        "(Tuo and Wu 2016).",
        has_errors=False,
        explains_data=False,
        title="Kennedy-O'Hagan estimate",
        colour=8,
    ),
}
BAYESIAN = tuple(name for name, method in METHODS.items() if method.bayesian)
CLASSICAL = tuple(name for name in METHODS if name not in BAYESIAN)


def variant_name(scheme: str, *discrepancies: str) -> str:
    """`discrepancies` are the kinds that the observables have."""
    return ("I" if scheme == "integrated" else "M") + "−δ" * (set(discrepancies) == {"none"})
