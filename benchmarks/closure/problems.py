"""A campaign of a simulator, with measurements made by the simulator itself."""

import inspect
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import qmc

# Each is drawn for each problem, evenly in its logarithm.
DESIGN_POINTS_PER_PARAMETER = (5, 20)
POINTS = (10, 200)
RELATIVE_ERROR = (0.001, 0.1)


class Simulator(NamedTuple):
    function: Callable[..., np.ndarray]  # of one input, then the parameters
    span: tuple[float, float]  # of the input
    ranges: list[tuple[float, float]]  # of the parameters

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.function).parameters)[1:]


class Case(NamedTuple):
    problem: dict[str, Any]
    truth: dict[str, float]
    sizes: dict[str, float]


def draw_case(simulator: Simulator, number: int) -> Case:
    """A fresh Latin hypercube, and a truth from anywhere in the priors."""
    rng = np.random.default_rng([zlib.crc32(simulator.name.encode()), number])
    names, (low, high) = simulator.parameters, np.transpose(simulator.ranges)
    each, points, error = (
        float(np.exp(rng.uniform(*np.log(span))))
        for span in (DESIGN_POINTS_PER_PARAMETER, POINTS, RELATIVE_ERROR)
    )
    x = np.linspace(*simulator.span, round(points))
    cube = qmc.LatinHypercube(len(names), rng=rng).random(round(each * len(names)))
    design, truth = qmc.scale(cube, low, high), rng.uniform(low, high)
    simulations = pd.DataFrame(design, columns=names).merge(pd.DataFrame({"x": x}), how="cross")
    simulations["y"] = np.concatenate([simulator.function(x, *theta) for theta in design])
    exact = simulator.function(x, *truth)
    # No instrument is exact where the signal crosses zero.
    errors = error * np.maximum(np.abs(exact), 0.1 * np.sqrt(np.mean(exact**2)))
    observable = {
        "observations": pd.DataFrame({"x": x, "y": rng.normal(exact, errors), "y_err": errors}),
        "simulations": simulations,
        "inputs": ["x"],
        "output": "y",
        "error": "y_err",
    }
    priors = {
        name: {"prior": "uniform", "low": a, "high": b}
        for name, (a, b) in zip(names, simulator.ranges, strict=True)
    }
    return Case(
        {"parameters": priors, "observables": {"y": observable}},
        dict(zip(names, truth.tolist(), strict=True)),
        {"design_points": len(design), "points": len(x), "relative_error": error},
    )
