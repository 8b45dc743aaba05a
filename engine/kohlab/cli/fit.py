from pathlib import Path
from typing import Annotated

from typer import Option

from kohlab.cli.following import conclude, follow
from kohlab.cli.options import Chains, MaxSeconds, MinEss, ProblemArgument, Seed, given, setting


def command(
    problem: ProblemArgument,
    out: Annotated[Path, Option(metavar="RUN", help="A new folder for the run.")],
    scheme: Annotated[str | None, setting("NAME", "modular or integrated.")] = None,
    discrepancy: Annotated[str | None, setting("NAME", "gp, orthogonal, scaled or none.")] = None,
    method: Annotated[str | None, setting("NAME", "mcmc, hmc, vi, map, chi2, l2 or ko.")] = None,
    seed: Seed = None,
    chains: Chains = None,
    min_ess: MinEss = None,
    max_seconds: MaxSeconds = None,
    hyperpriors: Annotated[str | None, setting("NAME", "default or son.")] = None,
    emulator_uncertainty: Annotated[
        bool | None, Option(help="Count the emulator's own uncertainty.", show_default=False)
    ] = None,
    family: Annotated[str | None, setting("NAME", "Of VI: auto, full_rank or mean_field.")] = None,
    predict_at: Annotated[str | None, setting("NAME", "draws or mean.")] = None,
    phi: Annotated[float | None, setting("NUMBER", "Of ko: 1/ℓ in scaled units.")] = None,
) -> None:
    """Calibrate, save the run and show its summary.

    Options replace the settings under [fit] in the problem file. Ctrl-C stops the fit and keeps
    the draws so far.
    """
    from kohlab.data.load import load_data
    from kohlab.model.size import check_size
    from kohlab.problem.file import as_problem
    from kohlab.run import Run
    from kohlab.runs.writer import new_run

    settings = given(
        scheme=scheme,
        discrepancy=discrepancy,
        method=method,
        seed=seed,
        chains=chains,
        min_ess=min_ess,
        max_seconds=max_seconds,
        hyperpriors=hyperpriors,
        emulator_uncertainty=emulator_uncertainty,
        family=family,
        predict_at=predict_at,
        phi=phi,
    )
    checked = as_problem(problem, **settings)
    dataset = load_data(checked)
    check_size(dataset)
    with new_run(checked, out) as made:
        follow(run := Run(made.folder), trusted=checked, dataset=dataset)
    conclude(run)
