"""Working through the variations of a robustness test."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from kohlab.analysis.reopen import reopen, saved_draws
from kohlab.analysis.study import Trusted, keep_table, result_of
from kohlab.arrays import Array
from kohlab.data.derived import derived_values
from kohlab.errors import FitError, InputError
from kohlab.machine import cores
from kohlab.methods import METHODS
from kohlab.parallel import map_threads, single_threaded_blas
from kohlab.robustness_test.result import TABLE, Robustness
from kohlab.robustness_test.sample import Found, Sample
from kohlab.robustness_test.variations import Variation, variations
from kohlab.runs.folder import RunFolder
from kohlab.runs.quote import quotes_of

__all__ = ["carried_on", "kept_robustness", "robustness", "why_not"]

_TURN_SECONDS = 1.0  # of work, between two updates of a page
_ONE_SD = 0.1587, 0.5, 0.8413

_Study = tuple[Sample, list[Variation]]


def robustness(
    run: RunFolder | str | Path,
    *,
    problem: Trusted = None,
    on_progress: Callable[[Robustness], None] | None = None,
) -> Robustness:
    """Each parameter of a run under other models, other priors, and with data left out.

    The run keeps the result for its report. It needs `problem` if it has a Python simulator.

    >>> kohlab.robustness(kohlab.fit("dragged-ball")).parameters
    """
    run = run if isinstance(run, RunFolder) else RunFolder(run)
    for result in _results(run, _study(run, problem), None):
        if on_progress:
            on_progress(result)
    return result


def kept_robustness(run: RunFolder) -> Robustness | None:
    saved = run.table(TABLE)
    return None if saved is None else Robustness.restored(saved)


def carried_on(folder: Path, before: Robustness | None) -> Robustness:
    """A few more variations, for a page that asks again until the result is `finished`."""
    run, until = RunFolder(folder), time.monotonic() + _TURN_SECONDS
    with closing(_results(run, _remembered(folder, run.info["created"]), before)) as results:
        return next(found for found in results if found.finished or time.monotonic() > until)


def why_not(run: RunFolder) -> str | None:
    """What the test needs and the run lacks."""
    summary = result_of(run)
    method = METHODS[summary["method"]]
    if not method.checked or (method.elbo and run.problem.fit.family != "auto"):
        return "a run by MCMC, HMC or VI's default family"
    if summary["status"] != "converged":
        return "a run that has converged"
    return None if summary["parameters"] else "a free parameter"


@lru_cache(maxsize=1)
def _remembered(folder: Path, created: str) -> _Study:
    return _study(RunFolder(folder), None)


def _study(run: RunFolder, problem: Trusted) -> _Study:
    if lacking := why_not(run):
        raise InputError(f"The robustness test needs {lacking}.")
    evidence = result_of(run)["diagnostics"].get("log_evidence")
    with single_threaded_blas():
        sample = Sample(reopen(run, problem), saved_draws(run)[0], evidence)
        return sample, variations(sample.posterior, sample.influential_points())


def _results(run: RunFolder, study: _Study, before: Robustness | None) -> Generator[Robustness]:
    (sample, planned), summary = study, result_of(run)
    draws = {name: saved_draws(run)[0][name].ravel() for name in summary["parameters"]}
    quotes = quotes_of(summary)
    derived = [name for name, own in summary["derived"].items() if own["sd"]]

    def with_derived(free: dict[str, Array]) -> dict[str, Array]:
        values = derived_values(
            run.derived, run.dataset.fixed | dict.fromkeys(draws, np.nan) | free
        )
        count = len(next(iter(free.values()), ()))
        return free | {name: np.broadcast_to(values[name], count) for name in derived if count}

    every = with_derived(draws)
    means = {name: own.mean() for name, own in every.items()}

    def rows(number: int, variation: Variation, found: Found) -> pd.DataFrame:
        table = []
        for name, own in with_derived(found.draws).items():
            mean = np.average(own, weights=found.weights)
            sd = np.sqrt(np.average((own - mean) ** 2, weights=found.weights))
            ends = np.quantile(own, _ONE_SD, weights=found.weights, method="inverted_cdf")
            if found.weights is not None:  # they share their noise with the unweighted draws
                mean, sd = mean + means[name] - own.mean(), sd * every[name].std() / own.std()
            table.append([name, mean, sd, *ends, mean - means[name], quotes[name].kind == "peaks"])
        columns = ["parameter", "mean", "sd", "q16", "q50", "q84", "shift", "peaks"]
        about = {"number": number, "group": variation.group, "variation": variation.label}
        results = dict(pd.DataFrame(table, columns=columns))
        return pd.DataFrame(
            about | results | {"log_evidence": found.log_evidence, "how": found.how}
        )

    def tried(number: int) -> pd.DataFrame:
        variation = planned[number - 1]
        try:
            found = sample.under(variation.posterior(), with_evidence=variation.group != "data")
        except FitError:  # one model without a finite density must not end the test
            found = Found(dict.fromkeys(draws, np.full(1, np.nan)), None, "not converged", np.nan)
        return rows(number, variation, found)

    evidence = summary["diagnostics"].get("log_evidence")
    fit = Found(draws, None, "", np.nan if evidence is None else evidence)
    itself = Variation("fit", "the fit", lambda: sample.posterior)
    result = before or Robustness(rows(0, itself, fit), len(planned) + 1)
    with single_threaded_blas():
        while True:
            numbers = range(result.done, min(result.done + cores(), result.planned))
            tables = [result.variations, *map_threads(tried, numbers)]
            result = Robustness(pd.concat(tables, ignore_index=True), result.planned)
            if result.finished:
                keep_table(run, TABLE, result.variations)
                yield result
                return
            yield result
