from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from kohlab.cli.following import stop_requests
from kohlab.cli.options import Chains, MaxSeconds, MinEss, ProblemArgument, Seed, given
from kohlab.cli.terminal import FAILED, NOT_CONVERGED, progress_bar, say, show


def command(
    problem: ProblemArgument,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the runs go.")],
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler to send the fits to.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, metavar="N", help="Fits at a time on this machine.")
    ] = None,
    seed: Seed = None,
    chains: Chains = None,
    min_ess: MinEss = None,
    max_seconds: MaxSeconds = None,
) -> None:
    """Fit the problem's grid, or else all variants, and compare them.

    Run again with the same FOLDER, it does only what is missing. Ctrl-C stops the fits and keeps
    their draws.
    """
    from kohlab.problem.file import as_problem
    from kohlab.sweep import run_sweep

    settings = given(seed=seed, chains=chains, min_ess=min_ess, max_seconds=max_seconds)
    checked = as_problem(problem, **settings)
    with stop_requests() as asked_to_stop, progress_bar() as update:
        comparison = run_sweep(
            checked,
            out,
            scheduler=scheduler,
            workers=workers,
            on_progress=lambda stage, fraction: update(stage, fraction, None),
            should_stop=asked_to_stop,
        )
    show(comparison.described())
    say(f"The runs and comparison.csv are in {out}.")
    statuses = set(comparison.statuses.values())
    if statuses != {"converged"}:
        raise typer.Exit(FAILED if statuses & {"failed", "refused"} else NOT_CONVERGED)
