"""The rows of the benchmark, and the peers' settings for each."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from benchmarks.peers.density import DECAY, FORMULAS

__all__ = ["ROWS", "Row", "synthetic"]

_REFERENCE = "KOHLAB_REFERENCE_DATA"


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    aim: float  # times the fastest peer
    problem: Callable[[], Any]
    scheme: str = "modular"
    method: str = "mcmc"
    peers: tuple[str, ...] = ("numpyro", "pymc")
    # The easier row whose count of gradients stands in when a peer cannot finish its warm-up.
    smaller: str | None = "ball-drop"
    real_data: bool = False
    warmup: int = 100
    # Whether NumPyro replaces the Laplace fit's dense mass by its own. On JETSCAPE, which is far
    # from normal, that cut the gradients for an effective draw from 69 to 38.
    adapt_mass: bool = False

    @property
    def skipped(self) -> str | None:
        if self.real_data and not (os.environ.get(_REFERENCE) and self.problem().is_file()):
            return f"{_REFERENCE} does not name a folder that holds {self.name}"
        return None


def synthetic(example: str, observations: int, simulations: int) -> dict[str, Any]:
    """A bundled example with tables of another size, and the same priors."""
    from kohlab import load_problem

    tables = import_module(f"kohlab_examples.{example.replace('-', '_')}.make").tables
    problem = load_problem(example)
    ((name, settings),) = problem.observables.items()
    resized = settings.model_copy(update=tables(observations, simulations))
    return {"parameters": problem.parameters, "observables": {name: resized}}


def _reference(folder: str) -> Path:
    return Path(os.environ[_REFERENCE]) / folder / "problem.toml"


def _decay() -> dict[str, Any]:
    time = np.linspace(0, 5, 50)
    counts = FORMULAS[DECAY](np, time, [2.0, 0.7]) + np.random.default_rng(0).normal(0, 0.05, 50)
    prior = {"prior": "uniform", "low": 0, "high": 5}
    observable = {
        "observations": pd.DataFrame({"time": time, "counts": counts}),
        "formula": DECAY,
        "inputs": ["time"],
        "output": "counts",
    }
    return {
        "parameters": {"amplitude": prior, "rate": prior},
        "observables": {"counts": observable},
        "fit": {"discrepancy": "none"},
    }


def _real(name: str, title: str) -> Row:
    # surmise needs every design point run at the same points, which only these two have.
    peers = ("numpyro", "pymc", "surmise")
    problem = partial(_reference, name)
    return Row(name, title, 5, problem, peers=peers, real_data=True, warmup=200, adapt_mass=True)


_logistic = partial(synthetic, "logistic")
_ROWS = [
    Row(
        "ball-drop",
        "Ball drop (30, 200), variant I",
        5,
        lambda: "ball-drop",
        "integrated",
        smaller=None,
    ),
    Row("formula", "Formula with two parameters", 2, _decay, smaller=None),
    Row(
        "logistic-125",
        "Logistic (125, 250), variant I",
        10,
        partial(_logistic, 125, 250),
        "integrated",
    ),
    Row(
        "vi",
        "Logistic (125, 250), variant I by VI",
        5,
        partial(_logistic, 125, 250),
        "integrated",
        "vi",
        peers=("numpyro",),
        smaller=None,
    ),
    Row("beta-decay-M", "Beta decay, variant M", 5, lambda: "beta-decay"),
    _real("jetscape_raa", "JETSCAPE, variant M"),
    _real("al5083_flyer", "Al-5083 flyer, variant M−δ"),
    Row(
        "logistic-500",
        "Logistic (500, 1000), variant I",
        10,
        partial(_logistic, 500, 1000),
        "integrated",
        smaller="logistic-125",
    ),
    Row(
        "beta-decay-I",
        "Beta decay, variant I",
        10,
        lambda: "beta-decay",
        "integrated",
        smaller="beta-decay-M",
    ),
]
ROWS = {row.name: row for row in _ROWS}
ROWS |= {
    f"{name}-hmc": replace(
        ROWS[name],
        name=f"{name}-hmc",
        title=f"{ROWS[name].title} by HMC",
        aim=2,
        method="hmc",
        peers=("numpyro", "pymc"),
    )
    for name in ("ball-drop", "logistic-125", "beta-decay-M", "jetscape_raa")
}
