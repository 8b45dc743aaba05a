"""Driving MCMC, HMC, VI or the Laplace fit to its end, with checkpoints and live results."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any, cast

import numpy as np

from kohlab.fitting.live import Live
from kohlab.fitting.monitor import Ended, Monitor
from kohlab.inference.laplace import Laplace
from kohlab.inference.mixture import Mixture
from kohlab.inference.state import Goal, Report, State, flattened, taken
from kohlab.methods import METHODS
from kohlab.model.posterior import Posterior
from kohlab.model.starts import first_look
from kohlab.model.surrogate import surrogate_for
from kohlab.outcome import Outcome
from kohlab.problem.schema import FitSettings
from kohlab.runs import migrations
from kohlab.runs.summary import Diagnostics

__all__ = ["infer", "infer_in_memory"]

_CHECKPOINT_SECONDS = 2.0
_BEFORE, _AFTER = 0.25, 0.05  # shares of the progress bar for the mode search and the predictions


def infer(posterior: Posterior, monitor: Monitor) -> Outcome:
    fit, writer = posterior.dataset.problem.fit, monitor.writer
    goal = _goal(posterior, fit)
    live, budget_ends = Live(posterior, monitor), writer.started_at + fit.max_seconds
    if saved := writer.run.arrays("checkpoint"):
        peaks = Mixture(**taken("peaks", saved))
        if (anchors := saved.pop("anchors", np.empty(0))).size:
            posterior.anchor_at(anchors)
        state = _imported(fit, monitor)[0].restore(migrations.checkpoint(saved))
    else:
        monitor.stage("Searching for modes", 0.15)
        peaks, anchors = first_look(posterior, fit.seed, monitor.tick)
        live.publish(Laplace(mixture=peaks).report(goal), 0)
        method, options = _imported(fit, monitor)
        state = method(mixture=peaks, **options)

    def checkpoint() -> None:
        writer.arrays(
            "checkpoint", state.saved() | flattened("peaks", peaks) | {"anchors": anchors}
        )

    # The budget cannot cut the search short, so that there is always a result to show.
    monitor.deadline = np.inf if isinstance(state, Laplace) else budget_ends
    surrogate = (
        None if isinstance(state, Laplace) else surrogate_for(posterior, peaks, monitor.tick)
    )
    target = replace(posterior.target(monitor.tick), surrogate=surrogate)
    ending, saved_at, recorded = None, time.monotonic(), 0
    try:
        while not state.done:
            stage, fraction = state.progress(goal)
            monitor.stage(stage, _BEFORE + (1 - _BEFORE - _AFTER) * fraction)
            state.advance(target, goal)
            if len(state.elbos) > recorded:
                monitor.record(recorded := len(state.elbos), {"elbo": state.elbos[-1]})
            if live.due and not state.done:
                live.publish(state.report(goal), recorded or state.steps)
            if time.monotonic() > saved_at + _CHECKPOINT_SECONDS:
                began = time.monotonic()
                checkpoint()
                saved_at = began + 30 * (time.monotonic() - began)
    except Ended as reason:
        ending = str(reason)
        checkpoint()

    outcome = _outcome(posterior, peaks, state.report(goal), ending)
    outcome.steps = recorded or state.steps
    return outcome


def infer_in_memory(posterior: Posterior, peaks: Mixture, fit: FitSettings) -> Outcome:
    """From the modes that `first_look` found, with nothing saved and nobody watching."""
    (method, options), goal = _method(fit), _goal(posterior, fit)
    state, deadline = method(mixture=peaks, **options), time.monotonic() + fit.max_seconds
    target = replace(posterior.target(), surrogate=surrogate_for(posterior, peaks, lambda: None))
    state.advance(target, goal)
    while not state.done and time.monotonic() < deadline:
        state.advance(target, goal)
    return _outcome(posterior, peaks, state.report(goal), None if state.done else "budget")


def _goal(posterior: Posterior, fit: FitSettings) -> Goal:
    watched = len(posterior.parameters.free) or len(posterior.unknowns)
    return Goal(watched, fit.min_ess, fit.seed, lambda scores: posterior.prior.values(scores))


def _outcome(posterior: Posterior, peaks: Mixture, report: Report, ending: str | None) -> Outcome:
    found = {"modes": len(peaks.weights), "multimodal": _separated(posterior, peaks)}
    report = posterior.confined(report)
    return Outcome(
        posterior.named(report.draws),
        report.converged,
        ending,
        report.diverging,
        report.effective_draws,
        None if report.centre is None else posterior.named(report.centre[None, None]),
        cast("Diagnostics", report.figures | found),
        energies=report.energies,
    )


def _imported(fit: FitSettings, monitor: Monitor) -> tuple[type[State], dict[str, Any]]:
    """`_method` on another thread, so that Stop is heard during TensorFlow's long import."""
    thread = ThreadPoolExecutor(1, thread_name_prefix="kohlab-import")
    job = thread.submit(_method, fit)
    thread.shutdown(wait=False)
    while not wait([job], 0.1).done:
        if METHODS[fit.method].checked:
            monitor.stage("Loading TensorFlow", 0.0)
        monitor.tick()
    return job.result()


def _method(fit: FitSettings) -> tuple[type[State], dict[str, Any]]:
    """Imported here, because only these three need TensorFlow."""
    if fit.method == "hmc":
        from kohlab.inference.hmc import Hmc

        return Hmc, {"chains": fit.chains}
    if fit.method == "mcmc":
        from kohlab.inference.mcmc import Mcmc

        return Mcmc, {"chains": fit.chains}
    if fit.method == "vi":
        from kohlab.inference.vi import Vi

        return Vi, {"family": fit.family}
    return Laplace, {}


def _separated(posterior: Posterior, mixture: Mixture) -> list[str]:
    """The parameters in which a mode that matters lies clear of the best one."""
    sds = np.sqrt(np.vecdot(mixture.scales, mixture.scales))
    clear = np.abs(mixture.means - mixture.means[0]) > 1.5 * (sds + sds[0])
    apart = clear[mixture.weights > 0.03].any(0)
    return [name for name, flag in zip(posterior.parameters.free, apart, strict=False) if flag]
