"""Tables that set several runs side by side. Their column `run` holds each run's label."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kohlab.analysis.bayes_factors import bayes_factors
from kohlab.analysis.study import result_of
from kohlab.analysis.units import fitted_unit, units_of
from kohlab.data.types import Measurements, Simulations
from kohlab.errors import InputError
from kohlab.methods import BAYESIAN
from kohlab.phrases import listed, quoted
from kohlab.problem.schema import TABLE_KEYS
from kohlab.runs.folder import RunFolder
from kohlab.runs.names import unused_name
from kohlab.runs.quote import quotes_of
from kohlab.runs.records import RunInfo
from kohlab.runs.summary import quantities_of

__all__ = [
    "coverage_curves",
    "differences",
    "labelled",
    "labels_of",
    "loo_ranking",
    "parameter_table",
    "pointwise_scores",
    "score_table",
]

# A run keeps its own copies of these, so they are compared by content.
_TABLES = set(TABLE_KEYS)
_SCORES = ("test_rmse", "test_coverage_90", "loo_rmse", "loo_coverage_90", "emulator_rmse")


def labelled(runs: Sequence[RunFolder]) -> dict[str, RunFolder]:
    """By name, numbered by age where names repeat, whatever the order of `runs`."""
    if not runs:
        raise InputError("Choose at least one run.")
    return dict(zip(labels_of([run.info for run in runs]), runs, strict=True))


def labels_of(infos: Sequence[RunInfo]) -> list[str]:
    labels: dict[int, str] = {}
    for place in sorted(range(len(infos)), key=lambda place: infos[place]["created"]):
        labels[place] = unused_name(infos[place]["name"], labels.values())
    return [labels[place] for place in range(len(infos))]


def differences(runs: Sequence[RunFolder]) -> pd.DataFrame:
    """One row for each setting or table that differs, indexed by its key; a column for each run."""
    settings = {label: dict(_settings(run)) for label, run in labelled(runs).items()}
    keys = list(dict.fromkeys(key for own in settings.values() for key in own))
    table = pd.DataFrame(
        {label: [own.get(key, "") for key in keys] for label, own in settings.items()},
        pd.Index(keys, name="setting"),
    )
    return table[table.nunique(axis=1) > 1]


def parameter_table(runs: Sequence[RunFolder]) -> pd.DataFrame:
    """A fixed parameter has its value as the mean, and no other number."""
    figures, rows = ["mean", "sd", "q05", "q50", "q95"], []
    for label, run in labelled(runs).items():
        summary = result_of(run)
        for name, quote in quotes_of(summary).items():
            about = {"run": label, "status": summary["status"], "parameter": name}
            said = {"quote": str(quote), "kind": quote.kind}
            unit = {"unit": units_of(run.problem, [name]).get(name, "")}
            moments = quantities_of(summary).get(name) or {"mean": quote.value}
            rows.append({**about, **moments, **said, **unit})
    columns = ["run", "status", "parameter", *figures, "quote", "kind", "unit"]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(figures, float))


def score_table(runs: Sequence[RunFolder]) -> pd.DataFrame:
    """RMSEs, coverages and run time, for each run and observable."""
    rows = []
    for label, run in labelled(runs).items():
        summary = result_of(run)
        variant = summary["variant"] if summary["method"] in BAYESIAN else ""
        about = {
            "status": summary["status"],
            "method": summary["method"],
            "seconds": summary["seconds"],
        }
        for name, scores in summary["observables"].items():
            which = {"run": label, "variant": variant, "observable": name}
            unit = {"unit": fitted_unit(run.problem.observables[name])}
            rows.append({**which, **about, **scores, **unit})
    columns = ["run", "status", "method", "variant", "observable", *_SCORES, "seconds", "unit"]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(_SCORES, float))


def loo_ranking(runs: Sequence[RunFolder]) -> pd.DataFrame:
    """Best first, by the sum of the leave-one-out log scores (Vehtari, Gelman and Gabry 2017).

    The standard error of a difference is from the differences point by point, so the runs must
    have fitted the same observations. Their Bayes factors stand beside it.
    """
    named = labelled(runs)
    statuses = {label: result_of(run)["status"] for label, run in named.items()}
    scores = pointwise_scores(named)
    gaps = scores - scores[np.nan_to_num(scores.sum(1), nan=-np.inf).argmax()]
    root = np.sqrt(scores.shape[1])
    table = pd.DataFrame(
        {
            "run": list(named),
            "status": list(statuses.values()),
            "elpd_loo": scores.sum(1),
            "se": root * scores.std(1),
            "difference": gaps.sum(1),
            "difference_se": root * gaps.std(1),
        }
    )
    table = table.join(bayes_factors(named), on="run")
    return table.sort_values("elpd_loo", ascending=False, kind="stable", ignore_index=True)


def pointwise_scores(named: Mapping[str, RunFolder]) -> np.ndarray:
    """[runs, observations] leave-one-out log scores, of runs that have fitted the same ones."""
    points = {label: _pointwise(run) for label, run in named.items()}
    first, (reference, _) = next(iter(points.items()))
    if others := [label for label, (own, _) in points.items() if not _same(own, reference)]:
        raise InputError(
            f"{listed(map(quoted, others))} did not fit the same observations on the same scale "
            f"as {quoted(first)}, so their leave-one-out scores cannot be compared."
        )
    return np.array([own for _, own in points.values()])


def coverage_curves(runs: Sequence[RunFolder]) -> pd.DataFrame:
    """The share of points inside the central interval of a new measurement, against its level."""
    nominal, tables = np.linspace(0, 1, 21), []
    for label, run in labelled(runs).items():
        for (name, kind), rows in _predictions(run).groupby(["observable", "set"], sort=False):
            reach = np.abs(2 * rows["pit"].to_numpy() - 1)
            about = {"run": label, "observable": name, "set": kind, "points": len(rows)}
            empirical = (reach <= nominal[:, None]).mean(1)
            tables.append(pd.DataFrame(about | {"nominal": nominal, "empirical": empirical}))
    return pd.concat(tables, ignore_index=True)


def _predictions(run: RunFolder) -> pd.DataFrame:
    result_of(run)
    if (table := run.table("predictions")) is None:
        raise InputError(f"The run {run.folder} is damaged: it has no table of predictions.")
    return table


def _pointwise(run: RunFolder) -> tuple[pd.DataFrame, np.ndarray]:
    """The observations and their scores, in an order that does not depend on the tables'."""
    table = _predictions(run).query("set == 'fitted'")
    order = ["observable", "observed", "label"]
    table = table.sort_values(order, kind="stable", ignore_index=True)
    return table[order[:2]], table["log_score"].to_numpy()


def _same(a: pd.DataFrame, b: pd.DataFrame) -> bool:
    return a["observable"].tolist() == b["observable"].tolist() and np.allclose(
        a["observed"], b["observed"], rtol=1e-12, atol=0
    )


def _settings(run: RunFolder) -> Iterator[tuple[str, str]]:
    excluded: Any = {
        "description": True,
        "joint_prior": {"draws"},
        "observables": {"__all__": _TABLES},
    }
    yield from _flat(run.problem.model_dump(exclude=excluded, exclude_none=True))
    for name, data in run.dataset.observables.items():
        for field in ("observations", "test", "simulations"):
            if rows := getattr(data, field):
                yield f"observables.{name}.{field}", _described(rows)


def _flat(section: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in section.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", _text(value)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _described(rows: Measurements | Simulations) -> str:
    """The size, and a checksum of the numbers."""
    digest = hashlib.sha256(rows.inputs.to_csv(index=False).encode())
    for values in vars(rows).values():
        if isinstance(values, np.ndarray):
            digest.update(values.tobytes())
    return f"{len(rows.output):,} rows, checksum {digest.hexdigest()[:8]}"
