"""Fitting the cases of a closure test, in memory."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from kohlab.analysis.emulators import choose_emulators
from kohlab.analysis.study import Trusted, check_count, keep_table
from kohlab.arrays import Array
from kohlab.classical import estimate
from kohlab.closure_test.cases import Case, Cases
from kohlab.closure_test.result import CASES, FEW_CASES, MOST_CASES, TABLE, Closure
from kohlab.data.load import load_data
from kohlab.data.types import Dataset
from kohlab.errors import FitError, InputError
from kohlab.inference.laplace import Laplace
from kohlab.inference.quick import quick_fit
from kohlab.inference.state import Goal, State
from kohlab.machine import cores
from kohlab.methods import CLASSICAL, METHODS
from kohlab.model.posterior import Posterior
from kohlab.model.size import check_size
from kohlab.model.starts import first_look
from kohlab.model.surrogate import surrogate_for
from kohlab.parallel import map_threads, single_threaded_blas
from kohlab.problem.file import ProblemSource, as_problem
from kohlab.problem.schema import Problem
from kohlab.runs import files
from kohlab.runs.folder import RunFolder

__all__ = ["carried_on", "closure", "closure_of_run"]

_EFFECTIVE_DRAWS = 150  # which give a rank to 0.04 in the middle, and to 0.02 at the 5% point
_TURN_SECONDS = 1.5  # of work, between two updates of a page


def closure(
    source: ProblemSource | RunFolder,
    cases: int = CASES,
    *,
    problem: Trusted = None,
    on_progress: Callable[[Closure], None] | None = None,
) -> Closure:
    """Fit the simulator's own output at known parameters, and see whether the truth is held.

    `source` is a problem as for `fit`, or a run or its folder. A run keeps the result for its
    report, and needs `problem` if it has a Python simulator. `on_progress` gets the result so far.

    >>> kohlab.closure("ball-drop", cases=10).verdict
    """
    check_count("cases", cases, MOST_CASES)
    if isinstance(source, str | Path) and Path(source, files.INFO).is_file():
        source = RunFolder(source)
    if isinstance(source, RunFolder):
        dataset, trusted = source.dataset, None if problem is None else as_problem(problem)
    else:
        dataset = load_data(trusted := as_problem(source))
    for result in _results(dataset, trusted, cases, None):
        if on_progress:
            on_progress(result)
    if isinstance(source, RunFolder):
        keep_table(source, TABLE, result.saved())
    return result


def closure_of_run(run: RunFolder, *, problem: Trusted = None) -> Closure:
    """The one that the run keeps, or else a short new one."""
    saved = run.table(TABLE)
    return closure(run, FEW_CASES, problem=problem) if saved is None else Closure.restored(saved)


def carried_on(dataset: Dataset, cases: int, before: Closure | None) -> Closure:
    """A few more cases, for a page that asks again until the result is `finished`."""
    check_count("cases", cases, MOST_CASES)
    until = time.monotonic() + _TURN_SECONDS
    results = _results(dataset, None, cases, before)
    with closing(results):
        return next(found for found in results if found.finished or time.monotonic() > until)


def _results(
    dataset: Dataset, trusted: Problem | None, most: int, before: Closure | None
) -> Generator[Closure]:
    if not METHODS[dataset.problem.fit.method].has_errors:
        raise InputError("The KO estimate has no uncertainty to test. Choose another method.")
    check_size(dataset)
    with single_threaded_blas():
        emulators = {name: choice.emulator for name, choice in choose_emulators(dataset).items()}
        cases = Cases(dataset, emulators, trusted, most)
        tables, logged = [before.cases] if before else [], _logged(cases.dataset)
        for first in range(before.done if before else 0, len(cases), cores()):
            numbers = range(first, min(first + cores(), len(cases)))
            tables += map_threads(lambda n: _rows(n, cases(n), logged), numbers)
            yield Closure.of(pd.concat(tables, ignore_index=True), len(cases), cases.notes)


def _logged(dataset: Dataset) -> set[str]:
    return {name for name, given in dataset.parameters.items() if given.prior == "log_uniform"}


def _rows(number: int, case: Case, logged: set[str]) -> pd.DataFrame:
    try:
        draws, converged = _fit(case.posterior, number)
    except FitError:  # one case in which χ² is singular, say, must not end the test
        draws, converged = {name: np.full(1, np.nan) for name in case.truth}, False
    rows = []
    for name, truth in case.truth.items():
        values = draws[name].ravel()
        with np.errstate(all="ignore"):
            misses = np.log(values / truth) if name in logged else values - truth
            pull = misses.mean() / misses.std() if np.ptp(misses) else np.nan  # a level has none
        rank = np.mean(np.sign(truth - values) + 1) / 2
        rows.append(
            [
                number + 1,
                name,
                truth,
                values.mean(),
                values.std(),
                *np.quantile(values, [0.05, 0.5, 0.95]),
                pull,
                rank,
            ]
        )
    columns = ["case", "parameter", "truth", "mean", "sd", "q05", "q50", "q95", "pull", "rank"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(converged=converged, log_axis=table["parameter"].isin(logged))


def _fit(posterior: Posterior, number: int) -> tuple[dict[str, Array], bool]:
    """By the problem's method. Chains and VI give way to importance sampling where that works."""
    fit = posterior.dataset.problem.fit
    if fit.method in CLASSICAL:
        outcome = estimate(posterior)
        return outcome.draws, outcome.converged
    seed = (fit.seed + number) % 2**63
    goal = Goal(len(posterior.parameters.free), _EFFECTIVE_DRAWS, seed)
    peaks, _, _, outposts = first_look(posterior, seed)
    state: State = Laplace(mixture=peaks, done=True)
    if METHODS[fit.method].checked:
        target = replace(
            posterior.target(), surrogate=surrogate_for(posterior, peaks, lambda: None)
        )
        state = quick_fit(target, peaks, outposts, goal)
    report = posterior.confined(state.report(goal))
    return posterior.named(report.draws), report.converged
