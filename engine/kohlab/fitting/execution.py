"""The course of a fit: data, emulators, the method, predictions, the summary."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kohlab.analysis.emulator_weight import weigh_emulators
from kohlab.analysis.emulators import Chooser, choose_emulators, describe_emulators
from kohlab.analysis.reliance import weigh_reliance
from kohlab.analysis.summary import summarise
from kohlab.data.types import Dataset
from kohlab.errors import InputError
from kohlab.fitting.bayesian import Inferred, infer
from kohlab.fitting.live import history_rmses
from kohlab.fitting.monitor import Ended, Monitor, draws_table, without
from kohlab.fitting.predicting import final_predictions
from kohlab.methods import BAYESIAN, CLASSICAL
from kohlab.model.assembly import assemble
from kohlab.model.composed import inner_of
from kohlab.model.direct import DirectSimulator
from kohlab.model.emulators.choice import Choice, choose_emulator, restore_choice
from kohlab.model.gridded import Gridded
from kohlab.model.posterior import Posterior
from kohlab.model.resolution import MOST_GRID_ERROR, grid_errors, refined, resolved
from kohlab.model.size import check_size
from kohlab.parallel import single_threaded_blas, ticking
from kohlab.problem.schema import Problem
from kohlab.runs import files, migrations
from kohlab.runs.folder import RunFolder
from kohlab.runs.writer import RunWriter

__all__ = ["execute", "warm_up"]


def execute(
    run: RunFolder,
    *,
    trusted: Problem | None = None,
    dataset: Dataset | None = None,
    on_progress: Callable[[files.Progress], None] | None = None,
    choose: Chooser = choose_emulator,
) -> None:
    """Fit a queued run, or go on with one that was cut short.

    `trusted` is the only source of Python simulators. `dataset` saves reading the tables again.
    `choose` supplies the emulators that the run does not hold yet.
    """
    if run.progress().state == "finished" and run.summary()["status"] == "converged":
        raise InputError(f"{run.folder} has already converged.")
    with RunWriter(run) as writer, single_threaded_blas():
        monitor = Monitor(writer, on_progress)
        try:
            _fit(dataset or run.dataset, trusted, monitor, choose)
        except Ended:  # before there was anything to keep
            writer.progress(state="stopped", stage="Stopped", seconds_left=None)
        if on_progress:
            on_progress(writer.current)


def warm_up() -> None:
    """Import TensorFlow and trace the samplers, so that no fit in this process waits for either."""
    from kohlab.inference.mcmc import Mcmc
    from kohlab.inference.mixture import Mixture
    from kohlab.inference.state import Goal
    from kohlab.inference.target import Target
    from kohlab.inference.vi import Vi

    normal = Target(1, lambda x, _: (-0.5 * x[:, 0] ** 2, -x), cost=1.0)
    mixture = Mixture(np.ones(1), np.zeros((1, 1)), np.ones((1, 1, 1)))
    for state in (Mcmc(mixture=mixture), Vi(mixture=mixture)):
        state.advance(normal, Goal(1))
        state.advance(normal, Goal(1))


def _fit(dataset: Dataset, trusted: Problem | None, monitor: Monitor, choose: Chooser) -> None:
    writer, fit = monitor.writer, dataset.problem.fit

    def held_or_new(dataset: Dataset, name: str, tick: Callable[[], None]) -> Choice:
        saved = writer.run.arrays(files.emulator_name(list(dataset.observables).index(name)))
        if saved and not migrations.is_outdated(saved):
            return restore_choice(dataset, name, saved)
        # Any checkpoint is of another emulator's posterior.
        files.arrays_path(writer.run.folder, "checkpoint").unlink(missing_ok=True)
        return choose(dataset, name, tick)

    check_size(dataset)
    writer.run.mark_format()
    if any(data.simulations for data in dataset.observables.values()):
        monitor.stage("Fitting the emulators", 0.03)
    with ticking(monitor.tick):  # cross-validating many simulations takes long, too
        choices = choose_emulators(dataset, monitor.tick, held_or_new)
        check, emulators, reasons = describe_emulators(dataset, choices)
    for number, name in enumerate(dataset.observables):
        if name in choices:
            writer.arrays(files.emulator_name(number), choices[name].saved())
    if choices:
        writer.tables(emulator_check=check)
    posterior = assemble(dataset, {name: c.emulator for name, c in choices.items()}, trusted)
    if not posterior.unknowns:
        raise InputError("There is nothing to fit: free a parameter, or allow extra noise.")

    if fit.method in BAYESIAN:
        posterior, inferred = _on_fine_grids(posterior, monitor)
        outcome = inferred.outcome
    else:
        from kohlab.classical import estimate

        monitor.stage("Minimising", 0.3)
        inferred, outcome = None, estimate(posterior, monitor.tick)
    outcome.notes = [*reasons, *outcome.notes, *_failures(posterior)]

    monitor.stage("Predicting", 0.0 if outcome.ending else 0.95)
    predictions, stopped, for_arviz = final_predictions(posterior, outcome, inferred, monitor)
    if inferred and not outcome.ending:
        # Stop is not heard here, or a verdict could be good for want of these checks.
        outcome.figures["reliance"] = weigh_reliance(
            posterior, outcome.draws, inferred.peaks, inferred.weighted, predictions, monitor.beat
        )
    monitor.record(outcome.steps, history_rmses(predictions))
    if choices and outcome.ending != "stopped":
        weighed = weigh_emulators(
            posterior, (fit.method in CLASSICAL and outcome.estimate) or outcome.draws
        )
        outcome.figures["emulator_share"] = dict(weighed.shares)
        for name, explained in weighed.explained.items():
            emulators[name]["emulator_explained"] = explained
    shown = replace(outcome, draws=without(posterior.latent, outcome.draws))
    summary = summarise(posterior.dataset, shown, predictions, emulators, writer.seconds)
    free = posterior.parameters.free
    statistics = {"diverging": outcome.diverging, "energy": outcome.energies}
    writer.posterior(
        posterior={name: outcome.draws[name] for name in free},
        hyperparameters={name: draw for name, draw in outcome.draws.items() if name not in free},
        sample_stats={name: values for name, values in statistics.items() if values is not None},
        estimate=outcome.estimate or {},
        **for_arviz,
    )
    monitor.publish(draws_table(shown.draws, outcome.diverging), predictions, final=True)
    writer.finish(summary | {"seconds": writer.seconds}, stopped=stopped)
    if not (stopped or outcome.ending):
        files.arrays_path(writer.run.folder, "checkpoint").unlink(missing_ok=True)


def _on_fine_grids(posterior: Posterior, monitor: Monitor) -> tuple[Posterior, Inferred]:
    """A grid is checked at the modes, and again at the draws. If it fails, the fit starts anew."""
    run = monitor.writer.run
    checkpoint = files.arrays_path(run.folder, "checkpoint")
    if not checkpoint.exists() and any(
        isinstance(o, Gridded) for o in posterior.likelihoods.values()
    ):
        monitor.stage("Choosing a grid", 0.1)
        posterior = resolved(posterior, posterior.dataset.problem.fit.seed, monitor.tick)
    while True:
        run.keep_resolutions(posterior.dataset)
        inferred = infer(posterior, monitor)
        outcome = inferred.outcome
        errors = {} if outcome.ending else grid_errors(posterior, outcome.draws)
        if not (finer := refined(posterior, errors)):
            break
        posterior = finer
        checkpoint.unlink(missing_ok=True)
    for name, error in errors.items():
        outcome.figures.setdefault("grid_error", {})[name] = error
        nodes = len(posterior.likelihoods[name].known)
        if error > MOST_GRID_ERROR:
            outcome.figures.setdefault("cautions", []).append(
                f"{name} has finer structure than {nodes:,} nodes can follow, so the errors may be "
                "too small. Average neighbouring points, or fit a part of the range."
            )
        else:
            outcome.notes.append(
                f"The processes of {name} are interpolated between {nodes:,} nodes. A finer grid "
                f"would move no mean by more than about {max(error, 0.01):.2f} sd."
            )
    return posterior, inferred


def _failures(posterior: Posterior) -> list[str]:
    return [
        f"The simulator of {name} gave no number (NaN, infinity, or nothing positive under log10) "
        "for some parameter values. They were treated as impossible."
        for name, source in posterior.sources.items()
        if isinstance(inner := inner_of(source), DirectSimulator) and inner.failures
    ]
