"""Driving MCMC, HMC, VI or the Laplace fit to its end, with checkpoints and live results."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import fields, replace
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from kohlab.arrays import Array
from kohlab.fitting.ascent import Ascent
from kohlab.fitting.live import Live
from kohlab.fitting.monitor import Ended, Monitor
from kohlab.inference.laplace import Laplace
from kohlab.inference.mixture import Mixture, triangular
from kohlab.inference.state import Goal, Report, State, flattened, taken
from kohlab.inference.weighted import Weighted, weigh
from kohlab.methods import METHODS
from kohlab.model.evidence import Estimate, log_evidence, log_units
from kohlab.model.posterior import Posterior
from kohlab.model.starts import FirstLook, first_look
from kohlab.model.surrogate import surrogate_for
from kohlab.outcome import Outcome
from kohlab.problem.schema import FitSettings
from kohlab.runs import migrations
from kohlab.runs.summary import Diagnostics

__all__ = ["Inferred", "infer", "infer_in_memory"]

_CHECKPOINT_SECONDS, _CHECKPOINT_SHARE = 2.0, 1 / 30  # between two; and of the time, at most
# Shares of the progress bar: before the search, before sampling, and after it.
_SEARCHING, _BEFORE, _AFTER = 0.15, 0.25, 0.05
_WEIGHING_WORK, _WEIGHING_VALUES = 0.5, 600  # for the evidence: nominal seconds, or else values
_QUIET_SECONDS = 1.0  # a search that ends sooner is not worth showing on its way
_CLEAR, _NOTABLE = 1.5, 0.03  # sds between two modes, and the weight of one that is told of
_CHECKED_DRAWS, _MISJUDGED = 400, 1.5  # from which an sd is clearly off by that factor
_PINNED = 0.5  # the sd of a normal score that the data have pinned down


class Inferred(NamedTuple):
    outcome: Outcome
    peaks: Mixture
    weighted: Weighted | None  # a sample of the exact posterior, unless the fit was cut short
    approximate: bool  # whether the outcome's draws are not


def infer(posterior: Posterior, monitor: Monitor) -> Inferred:
    course = _Course(posterior, monitor)
    ending = course.sample()
    report = course.state.report(course.goal)
    outcome = _outcome(posterior, course.look, report, ending)
    outcome.steps = course.step
    if course.units and (elbo := report.figures.get("elbo")) is not None:
        outcome.figures["elbo"] = elbo + course.units.value
    weighted = None if ending else course.find_evidence(report, outcome)
    return Inferred(outcome, course.look.peaks, weighted, report.approximate)


class _Course:
    """Making one searches for the modes, or restores the checkpoint."""

    def __init__(self, posterior: Posterior, monitor: Monitor) -> None:
        fit, writer = posterior.dataset.problem.fit, monitor.writer
        self._posterior, self._monitor, self._method = posterior, monitor, METHODS[fit.method]
        self.goal, self._live = _goal(posterior, fit), Live(posterior, monitor)
        if not (saved := writer.run.arrays("checkpoint")):
            monitor.stage("Searching for modes", _SEARCHING)
        self.units = log_units(posterior, fit.seed, monitor.tick) if self._method.elbo else None
        offset = self.units.value if self.units else 0.0
        self._ascent = Ascent(monitor, posterior.target, offset, wanted=self._method.elbo)
        self._first_shown = time.monotonic() + _QUIET_SECONDS
        if saved:
            peaks, anchors = Mixture(**taken("peaks", saved)), saved.pop("anchors", np.empty(0))
            self.look = FirstLook(peaks, anchors, bool(saved.pop("saturated", True)))
            if anchors.size:
                posterior.anchor_at(anchors)
            self.state = _imported(fit, monitor).restore(migrations.checkpoint(saved))
        else:
            self._ascent.of_prior()
            self.look = first_look(posterior, fit.seed, monitor.tick, self._watch)
            self._show(self.look.peaks)
            self.state = _started(_imported(fit, monitor), self.look, fit)
        self._target = posterior.target(monitor.tick)
        if self._method.checked:
            surrogate = surrogate_for(posterior, self.look.peaks, monitor.tick)
            self._target = replace(self._target, surrogate=surrogate)
            # The budget cannot cut the search short, so that there is always a result to show.
            monitor.deadline = writer.started_at + fit.max_seconds

    @property
    def step(self) -> int:
        return len(self.state.elbos) or self.state.steps

    def sample(self) -> str | None:
        """Returns why it ended early, if it did."""
        state, saved_at = self.state, time.monotonic()
        try:
            while not state.done:
                stage, fraction = state.progress(self.goal)
                self._monitor.stage(stage, _BEFORE + (1 - _BEFORE - _AFTER) * fraction)
                recorded = len(state.elbos)
                state.advance(self._target, self.goal)
                if len(state.elbos) > recorded:
                    self._ascent.record(self.step, state.elbos[-1])
                if self._live.due and not state.done:
                    self._live.publish(state.report(self.goal), self.step)
                if (began := time.monotonic()) > saved_at + _CHECKPOINT_SECONDS:
                    self._checkpoint()
                    saved_at = began + (time.monotonic() - began) / _CHECKPOINT_SHARE
        except Ended as reason:
            self._checkpoint()
            return str(reason)
        return None

    def find_evidence(self, report: Report, outcome: Outcome) -> Weighted | None:
        """It goes into `outcome`. Returns the weighted sample that it came from."""
        posterior, monitor, weighted = self._posterior, self._monitor, None
        monitor.deadline = np.inf
        monitor.stage("Finding the evidence", 1 - _AFTER)
        with suppress(Ended):  # the predictions will hear of it
            if self._live.due:
                self._live.publish(report, self.step)
            work = max(_WEIGHING_WORK, _WEIGHING_VALUES * self._target.cost)
            weighted = weigh(self._target, self.state, self.goal, work, report.proposals)
            units = self.units or log_units(posterior, self.goal.seed, monitor.tick)
            evidence = log_evidence(posterior, weighted, units, monitor.tick)
            if self._method.rough:
                outcome.figures["cautions"] = _misjudged(outcome, posterior, weighted)
            _add_evidence(outcome, posterior, evidence if self.look.saturated else None, weighted)
        return weighted

    def _show(self, mixture: Mixture) -> None:
        self._ascent.of_normals(mixture)
        self._live.publish(Laplace(mixture=mixture).report(self.goal), 0)

    def _watch(self, point: Array, covariance: Array) -> None:
        if self._live.due and time.monotonic() > self._first_shown:
            variances, axes = np.linalg.eigh(covariance)
            scale = triangular(axes * np.sqrt(np.clip(variances, 1e-24, 1)))
            self._show(Mixture(np.ones(1), point[None].copy(), scale[None]))

    def _checkpoint(self) -> None:
        look = self.look
        found = {"anchors": look.anchors, "saturated": np.array(look.saturated)}
        saved = self.state.saved() | flattened("peaks", look.peaks) | found
        self._monitor.writer.arrays("checkpoint", saved)


def infer_in_memory(posterior: Posterior, look: FirstLook, fit: FitSettings) -> Outcome:
    """With nothing saved and nobody watching."""
    state, goal = _started(_kind(fit), look, fit), _goal(posterior, fit)
    deadline, surrogate = (
        time.monotonic() + fit.max_seconds,
        surrogate_for(posterior, look.peaks, lambda: None),
    )
    target = replace(posterior.target(), surrogate=surrogate)
    state.advance(target, goal)
    while not state.done and time.monotonic() < deadline:
        state.advance(target, goal)
    return _outcome(posterior, look, state.report(goal), None if state.done else "budget")


def _goal(posterior: Posterior, fit: FitSettings) -> Goal:
    watched = len(posterior.parameters.free) or len(posterior.unknowns)
    return Goal(watched, fit.min_ess, fit.seed, posterior.prior.values)


def _outcome(posterior: Posterior, look: FirstLook, report: Report, ending: str | None) -> Outcome:
    figures = Diagnostics(**report.figures)
    figures |= {"modes": len(look.peaks.weights), "multimodal": _separated(posterior, look.peaks)}
    figures["search_saturated"] = look.saturated
    report = posterior.confined(report)
    return Outcome(
        posterior.named(report.draws),
        report.converged,
        ending,
        report.diverging,
        report.effective_draws,
        None if report.centre is None else posterior.named(report.centre[None, None]),
        figures,
        energies=report.energies,
    )


def _add_evidence(
    outcome: Outcome, posterior: Posterior, evidence: Estimate | None, weighted: Weighted
) -> None:
    if not evidence or not evidence.trusted:
        why = "its importance weights are too uneven" if evidence else "a mode may be missing"
        outcome.notes.append(f"The evidence is withheld, because {why}.")
        return
    outcome.figures |= {"log_evidence": evidence.value, "log_evidence_se": evidence.error}
    sds = weighted.draws(_CHECKED_DRAWS).std(0)
    pinned = (u.name for u, sd in zip(posterior.unknowns, sds, strict=True) if sd < _PINNED)
    outcome.figures["pinned"] = [name for name in pinned if name not in posterior.latent]


def _misjudged(outcome: Outcome, posterior: Posterior, weighted: Weighted) -> list[str]:
    """Of normal errors that the exact posterior's weighted sample contradicts."""
    if weighted.effective_draws < _CHECKED_DRAWS / 4:
        return []
    exact = posterior.named(weighted.draws(_CHECKED_DRAWS))
    ratios = {
        name: exact[name].std() / outcome.draws[name].std() for name in posterior.parameters.free
    }
    return [
        f"The posterior of {name} is far from normal: its sd is about {ratio:.2g} times that shown."
        for name, ratio in ratios.items()
        if not 1 / _MISJUDGED < ratio < _MISJUDGED
    ]


def _imported(fit: FitSettings, monitor: Monitor) -> type[State]:
    """`_kind` on another thread, so that Stop is heard during TensorFlow's long import."""
    thread = ThreadPoolExecutor(1, thread_name_prefix="kohlab-import")
    job = thread.submit(_kind, fit)
    thread.shutdown(wait=False)
    while not wait([job], 0.1).done:
        if METHODS[fit.method].checked:
            monitor.stage("Loading TensorFlow", 0.0)
        monitor.tick()
    return job.result()


def _kind(fit: FitSettings) -> type[State]:
    return resolve_name(f"kohlab.inference.{METHODS[fit.method].state}")


def _started(kind: type[State], look: FirstLook, fit: FitSettings) -> State:
    """A state takes those settings that it has a field for."""
    own = {field.name for field in fields(kind)}
    return kind(
        mixture=look.peaks,
        outposts=look.outposts,
        **{key: value for key, value in fit if key in own},
    )


def _separated(posterior: Posterior, mixture: Mixture) -> list[str]:
    """The parameters in which a mode that matters lies clear of the best one."""
    sds = np.sqrt(np.vecdot(mixture.scales, mixture.scales))
    clear = np.abs(mixture.means - mixture.means[0]) > _CLEAR * (sds + sds[0])
    apart = mixture.weights @ clear > _NOTABLE
    return [name for name, flag in zip(posterior.parameters.free, apart, strict=False) if flag]
