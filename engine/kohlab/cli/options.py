"""Arguments and options that several commands take. The problem's schema checks their values."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kohlab.untyped import Untyped

__all__ = [
    "Chains",
    "MaxSeconds",
    "MinEss",
    "ProblemArgument",
    "RunArgument",
    "Seed",
    "SimulatorProblem",
    "given",
    "setting",
]


def setting(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, show_default=False)


def given(**settings: object) -> Untyped:
    """The settings that were on the command line. The rest come from the problem file."""
    return {name: value for name, value in settings.items() if value is not None}


ProblemArgument = Annotated[
    str, Argument(metavar="PROBLEM", help="A problem file, or the name of an example.")
]
RunArgument = Annotated[Path, Argument(metavar="RUN", help="The folder of a run.")]
SimulatorProblem = Annotated[
    str | None,
    Option(
        "--problem",
        metavar="FILE",
        help="Your own problem file, if the run has a Python simulator. A run never supplies code.",
    ),
]
Seed = Annotated[int | None, setting("N", "The same seed gives the same draws.")]
Chains = Annotated[int | None, setting("N", "Chains of MCMC or HMC.")]
MinEss = Annotated[int | None, setting("N", "Effective draws wanted of each parameter.")]
MaxSeconds = Annotated[float | None, setting("SECONDS", "The time budget of a fit.")]
