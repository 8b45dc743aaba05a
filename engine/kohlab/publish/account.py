"""What went into a run, in tables for people: data, model, priors, diagnostics and the command."""

import os
import shlex
from collections.abc import Iterable

from kohlab.analysis.study import result_of
from kohlab.analysis.units import units_of
from kohlab.figures.style import axis_label
from kohlab.methods import BAYESIAN
from kohlab.priors.tied import Joint, Tied
from kohlab.problem.kinds import DISCREPANCIES, NOISES, PRIORS, Kind
from kohlab.problem.schema import Observable, OwnPrior, Prior
from kohlab.runs import files
from kohlab.runs.folder import RunFolder
from kohlab.runs.text import Grid

__all__ = ["command", "data", "diagnostics", "model", "priors"]

_DIAGNOSTICS = {
    "elbo": "ELBO",
    "pareto_k": "Pareto k",
    "log_evidence": "ln evidence",
    "log_evidence_se": "the evidence's standard error",
    "loo_unreliable": "points with an unreliable leave-one-out",
    "elpd_loo": "leave-one-out log score",
    "elpd_loo_se": "its standard error",
}


def data(run: RunFolder) -> Grid:
    rows = []
    for name, own in run.dataset.observables.items():
        settings = run.problem.observables[name]
        inputs = [axis_label(key, unit=settings.input_units.get(key)) for key in settings.inputs]
        parts = own.observations, own.test, own.simulations
        counts = [f"{len(part.output):,}" if part else "" for part in parts]
        output = axis_label(settings.output, settings.symbol, settings.unit)
        rows.append([name, output, ", ".join(inputs), *counts])
    return Grid(["observable", "output", "inputs", "fitted", "test", "simulations"], rows)


def model(run: RunFolder) -> Grid:
    summary = result_of(run)
    bayesian, rows = summary["method"] in BAYESIAN, []
    for name, own in run.problem.measured.items():
        discrepancy = kind = run.problem.discrepancy_of(name)
        if kind != "none":
            kind = "Gaussian process" if kind == "gp" else _named(DISCREPANCIES[kind], own)
            size = f", of size {own.discrepancy_size}" if own.discrepancy_size else ""
            discrepancy = f"{kind}, {own.discrepancy_kernel}{size}"
        simulator = own.formula or "Python function"
        if own.simulations is not None:
            found = summary["observables"][name]
            simulator = f"{found['emulator']} emulator, {found['emulator_kernel'] or own.kernel}"
        simulator += f", seen as {own.response}" * bool(own.response)
        scale = "log₁₀" if own.transform == "log10" else "linear"
        rows.append([name, scale, simulator, discrepancy, _noise(own) if bayesian else ""])
    return Grid(["observable", "scale", "simulator", "discrepancy", "noise"], rows)


def priors(run: RunFolder) -> Grid:
    rows = []
    for name, own in run.dataset.parameters.items():
        if isinstance(own, Tied):
            joint = isinstance(own.block, Joint)
            text = "the joint prior" if joint else f"{_prior(own)}, pooled"
        elif own.prior:
            text = _prior(own)
        elif own.levels:
            text = f"one of {', '.join(f'{level:.10g}' for level in own.levels)}"
        else:
            text = f"fixed at {own.fixed:.10g}"
        rows.append([name, own.symbol or "", own.unit or "", text])
    rows += [
        [name, own.symbol or "", own.unit or "", f"= {own.formula}"]
        for name, own in run.derived.items()
    ]
    rows += [["constraint", "", "", text] for text in run.problem.constraints]
    if run.problem.fit.method in BAYESIAN:
        rows.append(["hyperparameters", "", "", f'the preset "{run.problem.fit.hyperpriors}"'])
        for name, observable in run.problem.observables.items():
            own_priors = ((key, prior) for key, prior in observable.hyperpriors if prior)
            rows += [[f"{name}.{key}", "", "scaled", _prior(prior)] for key, prior in own_priors]
            rows += [
                [key, "", units_of(run.problem, [key]).get(key, ""), _own_prior(prior)]
                for key, prior in observable.priors.by_unknown(name).items()
            ]
    return Grid(["parameter", "symbol", "unit", "prior"], rows)


def diagnostics(run: RunFolder) -> Grid:
    rows = [
        [_DIAGNOSTICS.get(key, key.replace("_", " ").replace("chi2", "χ²")), _number(value)]
        for key, value in result_of(run)["diagnostics"].items()
        if isinstance(value, int | float | str)
    ]
    return Grid(["diagnostic", "value"], rows)


def command(run: RunFolder) -> str:
    """To be typed beside the run's folder. Its problem file holds every setting and the seed."""
    folder = os.fsencode(run.folder.name).decode(errors="replace")
    problem = _argument(f"{folder}/{files.PROBLEM}")
    if any(own.simulator is not None for own in run.problem.observables.values()):
        settings = run.problem.fit.model_dump(exclude_none=True)
        counted = settings.pop("emulator_uncertainty")
        options: Iterable[str] = (f"--{k.replace('_', '-')}={v}" for k, v in settings.items())
        words = ["YOUR_PROBLEM.toml", *options, f"--{'' if counted else 'no-'}emulator-uncertainty"]
    else:
        # The file of a run of format 1 has `mcmc` under another name.
        words = [problem, *[f"--method={run.problem.fit.method}"] * run.is_of_0_1]
    return shlex.join(["kohlab", "fit", *words, "--out", _argument(f"{folder}-again")])


def _argument(path: str) -> str:
    return f"{os.curdir}/{path}" if path.startswith("-") else path


def _number(value: float | str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        value if isinstance(value, str) else format(value, "," if isinstance(value, int) else ".4g")
    )


def _prior(prior: Prior) -> str:
    given = {key: getattr(prior, key) for key in PRIORS[str(prior.prior)].keys}
    numbers = ", ".join(f"{key} {value:.6g}" for key, value in given.items() if value is not None)
    return f"{prior.prior}: {numbers}".replace("_", " ")


def _own_prior(prior: OwnPrior) -> str:
    return _prior(prior) if prior.fixed is None else f"fixed at {prior.fixed:.10g}"


def _named(kind: Kind, own: Observable) -> str:
    numbers = (f"{key.replace('_', ' ')} {getattr(own, key):g}" for key in kind.keys)
    return ", ".join([kind.label, *numbers])


def _noise(own: Observable) -> str:
    sources = {
        "reported errors": own.error,
        "covariance": own.covariance,
        "normalisation": own.normalisation_error,
        "a fitted sd": own.extra_noise or None,
    }
    family = _named(NOISES[own.noise], own)
    return f"{family}: {', '.join(name for name, given in sources.items() if given is not None)}"
