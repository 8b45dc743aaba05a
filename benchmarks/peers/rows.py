"""The rows of the benchmark, and the peers' settings for each."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from benchmarks.peers.density import DECAY, FORMULAS
from benchmarks.scaling import problem_of

__all__ = ["ROWS", "Row", "synthetic"]

_REFERENCE = "KOHLAB_REFERENCE_DATA"


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    problem: Callable[[], Any]
    scheme: str = "modular"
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


def _campaign() -> dict[str, Any]:
    problem = problem_of("parameters", 15)
    prior = {"prior": "uniform", "low": 0, "high": 1}
    return problem | {"parameters": dict.fromkeys(problem["parameters"], prior)}


_ROWS = [
    Row("formula", "Formula with two parameters", _decay),
    Row("ball-drop", "Ball drop (30, 200), I", lambda: "ball-drop", "integrated"),
    Row(
        "logistic-125",
        "Logistic (125, 250), I",
        partial(synthetic, "logistic", 125, 250),
        "integrated",
    ),
    Row("beta-decay-M", "Beta decay, M", lambda: "beta-decay"),
    Row(
        "jetscape_raa",
        "JETSCAPE, M",
        partial(_reference, "jetscape_raa"),
        real_data=True,
        warmup=200,
        adapt_mass=True,
    ),
    Row("campaign-15", "15 parameters (500 × 100), M", _campaign),
]
ROWS = {row.name: row for row in _ROWS}
