"""Every named figure, for the page, the report and Python alike.

>>> [entry.name for entry in applicable(runs)]
>>> drawn = figure("densities", runs)
>>> drawn.plot, drawn.warnings, drawn.export("pdf")
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Unpack

from kohlab.analysis.averaging import WEIGHTINGS, weights_of
from kohlab.analysis.study import Trusted
from kohlab.errors import InputError
from kohlab.figures import (
    bands,
    corner,
    information,
    learning,
    nuclides,
    parameters,
    predictions,
    robustness,
    scores,
)
from kohlab.figures.figure import Figure
from kohlab.figures.misses import ways_to_show
from kohlab.figures.view import Drawing, FigureOptions, View, points_of
from kohlab.methods import BAYESIAN, METHODS
from kohlab.phrases import quoted, suggestion
from kohlab.planning.measurements import targets_of
from kohlab.robustness_test.running import why_not
from kohlab.runs.folder import RunFolder
from kohlab.untyped import Untyped

__all__ = ["FIGURES", "Entry", "Figure", "Runs", "applicable", "as_runs", "choices", "figure"]

type Runs = RunFolder | str | Path | Sequence[RunFolder | str | Path]


@dataclass(frozen=True)
class Need:
    what: str
    met: Callable[[View], bool]


@dataclass(frozen=True)
class Entry:
    name: str
    group: Literal["compare", "understand"]
    title: str
    explanation: str
    draw: Callable[[View], Drawing]
    options: tuple[str, ...] = ()
    needs: tuple[Need, ...] = ()
    several: bool = False  # overlays a selection; otherwise it draws one run
    slow: bool = False  # costly, so a page has a worker do the sums

    def unmet(self, view: View) -> list[str]:
        return [need.what for need in self.needs if not need.met(view)]


def _observables(view: View) -> list[Any]:
    return [view.settings] if view.observable else list(view.run.problem.measured.values())


def _has_history(view: View) -> bool:
    tables = (table for run in view.runs if (table := run.table("history")) is not None)
    return any(table.filter(regex=r"^(elbo$|test_rmse\.)").count().max() > 1 for table in tables)


def _has_hyperparameters(view: View) -> bool:
    prefix = f"{view.name}." if view.observable else ""
    return any(
        name.startswith(prefix) and moments["sd"]
        for summary in view.summaries.values()
        for name, moments in summary["hyperparameters"].items()
    )


def _rankable(view: View) -> bool:
    try:
        return len(view.runs) > 1 and scores.loo_ranking(view.runs)["elpd_loo"].notna().all()
    except InputError:
        return False


def _can_be_averaged(view: View) -> bool:
    try:
        return len(weights_of(view.runs, "stacking")) > 1
    except InputError:
        return False


_FREE = Need("a free parameter", lambda view: len(view.free) > 0)
_TWO = Need("two free parameters", lambda view: len(view.free) > 1)
_PAIR = Need("two free parameters", lambda view: len(view.quantities) > 1)
_CHAINS = Need("a run by MCMC or HMC", lambda view: METHODS[view.summary["method"]].chains)
_BAYESIAN = Need("a run by MCMC, HMC, VI or MAP", lambda view: view.summary["method"] in BAYESIAN)
_SPREAD = Need(
    "a run with uncertainties, which KO has not",
    lambda view: any(METHODS[own["method"]].has_errors for own in view.summaries.values()),
)
_EMULATOR = Need("an emulator", lambda v: any(o.simulations is not None for o in _observables(v)))
_INPUTS = Need("an input", lambda view: any(own.inputs for own in _observables(view)))
_NUCLIDES = Need(
    "the inputs Z and N", lambda view: any(map(nuclides.nuclide_inputs, _observables(view)))
)
_MODEL = Need(
    "your own problem file, since a run never supplies a Python simulator",
    lambda view: (
        view.problem is not None
        or all(own.simulator is None for own in view.run.problem.observables.values())
    ),
)

_ENTRIES = (
    Entry(
        "densities",
        "compare",
        "Posterior densities",
        "What each run makes of each parameter, over the prior.",
        parameters.densities,
        ("parameters",),
        (_FREE,),
        several=True,
    ),
    Entry(
        "functions",
        "compare",
        "Derived functions",
        "Functions of the parameters, before the fit and after it.",
        bands.functions,
        needs=(
            Need(
                "a derived function",
                lambda v: any(d.over for r in v.runs for d in r.derived.values()),
            ),
        ),
        several=True,
    ),
    Entry(
        "joint",
        "compare",
        "Joint contours",
        "Two parameters together. A tilted contour means that one can make up for the other.",
        parameters.joint,
        ("parameters",),
        (_PAIR,),
        several=True,
    ),
    Entry(
        "residuals",
        "compare",
        "Residuals",
        "How each prediction misses its measurement. Two bars in three should cross the line.",
        scores.residuals,
        ("observable", "part", "misses"),
        several=True,
    ),
    Entry(
        "coverage",
        "compare",
        "Coverage",
        "How often an interval holds the measurement. Below the diagonal, it is too narrow.",
        scores.coverage,
        ("observable",),
        (_SPREAD,),
        several=True,
    ),
    Entry(
        "hyperparameters",
        "compare",
        "Hyperparameters",
        "The size and reach of the discrepancy and the noise, as the data have them.",
        parameters.hyperparameters,
        ("observable",),
        (Need("sampled hyperparameters", _has_hyperparameters),),
        several=True,
    ),
    Entry(
        "progress",
        "compare",
        "Progress against wall time",
        "The ELBO, under the evidence (dashed), and the test RMSE. Both level off in the end.",
        scores.progress,
        ("observable",),
        (Need("a history of the ELBO or the test RMSE", _has_history),),
        several=True,
    ),
    Entry(
        "ranking",
        "compare",
        "Leave-one-out ranking",
        "Which run best predicts points it has not seen. A gap within two standard errors decides "
        "nothing. Beside it, which run the evidence favours.",
        scores.ranking,
        needs=(Need("two or more runs of the same observations", _rankable),),
        several=True,
    ),
    Entry(
        "average",
        "compare",
        "Averaged predictions",
        "Stacking weighs the runs by how they predict. The evidence takes one of them as true.",
        bands.averaged,
        ("observable", "axis", "at", "span", "by"),
        (
            Need("two or more converged runs of the same observations", _can_be_averaged),
            _INPUTS,
            _MODEL,
        ),
        several=True,
        slow=True,
    ),
    Entry(
        "corner",
        "understand",
        "Corner plot",
        "Every pair of parameters. Divergent draws, if any, mark where the sampler struggled.",
        corner.corner,
        ("parameters",),
        (_PAIR,),
        several=True,
        slow=True,
    ),
    Entry(
        "correlations",
        "understand",
        "Correlations",
        "Near ±1, the data fix a combination of two parameters rather than each.",
        parameters.correlations,
        ("parameters",),
        (_TWO,),
    ),
    Entry(
        "traces",
        "understand",
        "Traces",
        "Each chain's path. Chains that agree overlap, and none drifts.",
        parameters.traces,
        ("parameters",),
        (_FREE, _CHAINS),
    ),
    Entry(
        "ranks",
        "understand",
        "Rank plots",
        "Where each chain's draws rank among all. Chains that agree stay near 1.",
        parameters.ranks,
        ("parameters",),
        (_FREE, _CHAINS),
    ),
    Entry(
        "bands",
        "understand",
        "Model and data",
        "Every observable and data set, with the model before the fit and after it.",
        bands.bands,
        ("part",),
        (_FREE, _MODEL),
        slow=True,
    ),
    Entry(
        "predictions",
        "understand",
        "Predictions along an input",
        "The calibrated simulator, the discrepancy that the data ask for, and their sum.",
        predictions.curves,
        ("observable", "axis", "at", "span"),
        (_INPUTS, _MODEL),
        slow=True,
    ),
    Entry(
        "nuclides",
        "understand",
        "Chart of nuclides",
        "Where on the chart the model misses, is corrected, or is unsure.",
        nuclides.nuclides,
        ("observable", "colour_by"),
        (_NUCLIDES,),
    ),
    Entry(
        "emulator",
        "understand",
        "Emulator check",
        "The emulator at simulations it has not seen, and whether its error bars are right.",
        scores.emulator_check,
        ("observable",),
        (_EMULATOR,),
    ),
    Entry(
        "closure",
        "understand",
        "Closure test",
        "Fits of the simulator's own output, at parameters that are known.",
        scores.closure_test,
        ("parameters",),
        (_FREE, _SPREAD, _MODEL),
        slow=True,
    ),
    Entry(
        "robustness",
        "understand",
        "Robustness",
        "Each parameter under other models, other priors, and with data left out.",
        robustness.forests,
        ("parameters",),
        (_FREE, Need("a converged run by MCMC, HMC or VI", lambda v: not why_not(v.run)), _MODEL),
        slow=True,
    ),
    Entry(
        "constraints",
        "understand",
        "Which data constrain what",
        "Each data set's share, and the prior's, in what is known of each parameter.",
        information.constraints,
        ("parameters",),
        (_FREE, _BAYESIAN, _MODEL),
        slow=True,
    ),
    Entry(
        "sobol",
        "understand",
        "Sobol indices",
        "Which parameters move the simulator over their priors, in units of the errors.",
        learning.sobol,
        ("observable",),
        (_TWO, _MODEL),
        slow=True,
    ),
    Entry(
        "narrowing",
        "understand",
        "Prior narrowing",
        "How much of each prior's width is left. Near 1, the data said little.",
        learning.narrowing,
        ("parameters",),
        (_FREE, _SPREAD),
        several=True,
    ),
    Entry(
        "prior_check",
        "understand",
        "Prior predictive check",
        "What the priors alone predict. If the data lie far outside, check the priors and units.",
        predictions.prior_check,
        ("observable", "axis"),
        (_MODEL,),
        slow=True,
    ),
    Entry(
        "what_if",
        "understand",
        "What if",
        "The simulator alone over the data, at parameter values of your choice.",
        predictions.what_if,
        ("observable", "axis", "values"),
        (_FREE, _MODEL),
        slow=True,
    ),
    Entry(
        "measure",
        "understand",
        "What to measure next",
        "How much one more measurement is expected to narrow a result.",
        information.measure,
        ("observable", "target", "at", "candidates", "error"),
        (_FREE, _BAYESIAN, _MODEL),
        slow=True,
    ),
    Entry(
        "proposals",
        "understand",
        "Proposed design points",
        "Where new simulations would remove the most emulator error from the posterior.",
        learning.proposals,
        ("parameters", "points"),
        (_FREE, _BAYESIAN, _EMULATOR, _MODEL),
        slow=True,
    ),
)
_OF_PARAMETERS_ALONE = ("closure", "narrowing", "proposals")
_ALSO_OF_PREDICTED = ("predictions", "average", "measure")
FIGURES = {entry.name: entry for entry in _ENTRIES}


def as_runs(runs: Runs) -> list[RunFolder]:
    listed = [runs] if isinstance(runs, RunFolder | str | Path) else runs
    if not listed:
        raise InputError("Choose at least one run.")
    return [run if isinstance(run, RunFolder) else RunFolder(run) for run in listed]


def applicable(
    runs: Runs, *, problem: Trusted = None, **options: Unpack[FigureOptions]
) -> list[Entry]:
    """The figures that can be drawn. One that is not for `several` is judged on the first run."""
    chosen = as_runs(runs)
    view = View(chosen, problem=problem, **options)
    views = {True: view, False: replace(view, runs=chosen[:1])}
    return [entry for entry in _ENTRIES if not entry.unmet(views[entry.several])]


def choices(name: str, runs: Runs, observable: str | None = None) -> dict[str, list[str]]:
    """For those of a figure's options that are picked from a list, the list."""
    entry = _entry(name)
    view = _view(entry, runs, {"observable": observable})
    lists = {
        "observable": _suited(entry, view.runs),
        "parameters": view.free if name in _OF_PARAMETERS_ALONE else view.quantities,
        "by": list(WEIGHTINGS),
        "target": targets_of(view.run),
        "axis": view.settings.inputs,
        "part": ["process", "simulator"][:: -1 if name == "bands" else 1],
        "colour_by": list(nuclides.COLOURINGS),
    }
    if "misses" in entry.options:
        lists["misses"] = ways_to_show(points_of(view.run, view.name)[0], view.settings)
    return {option: lists[option] for option in entry.options if option in lists}


def figure(
    name: str, runs: Runs, *, problem: Trusted = None, **options: Unpack[FigureOptions]
) -> Figure:
    """The figure `name`. One that is not for `several` draws the first run."""
    entry = _entry(name)
    if unknown := [option for option in options if option not in entry.options]:
        known = ", ".join(entry.options) or "none"
        raise InputError(f"The figure {name} has no option {quoted(unknown[0])}. It has: {known}.")
    view = _view(entry, runs, options, problem)
    if unmet := entry.unmet(view):
        raise InputError(f"The figure {name} needs {unmet[0]}.")
    return Figure(name, entry.title, entry.explanation, entry.draw, view)


def _entry(name: str) -> Entry:
    if name not in FIGURES:
        raise InputError(f"There is no figure {quoted(name)}. {suggestion(name, list(FIGURES))}")
    return FIGURES[name]


def _suited(entry: Entry, runs: Sequence[RunFolder]) -> list[str]:
    needs = [need for need in entry.needs if need is not _MODEL]
    problem = runs[0].problem
    names = problem.measured | (problem.observables if entry.name in _ALSO_OF_PREDICTED else {})
    views = [View(runs, name) for name in names]
    return [view.name for view in views if all(need.met(view) for need in needs)]


def _view(entry: Entry, runs: Runs, options: FigureOptions, problem: Trusted = None) -> View:
    chosen = as_runs(runs)[: None if entry.several else 1]
    given: Untyped = {key: value for key, value in options.items() if value is not None}
    if "observable" in entry.options and "observable" not in given:
        given["observable"] = next(iter(_suited(entry, chosen)), None)
    if entry.name == "bands":
        given.setdefault("part", "simulator")
    if (
        given.get("observable") in chosen[0].problem.observables.keys() - chosen[0].problem.measured
        and entry.name not in _ALSO_OF_PREDICTED
    ):
        raise InputError(f"The figure {entry.name} needs an observable that was measured.")
    return View(chosen, problem=problem, **given)
