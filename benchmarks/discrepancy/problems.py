"""Problems whose truth owes nothing to the model's priors."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

import kohlab
from kohlab.untyped import Untyped


class Known(NamedTuple):
    problem: Untyped
    truth: dict[str, float]


def uniform(low: float, high: float) -> Untyped:
    return {"prior": "uniform", "low": low, "high": high}


def observable(x: np.ndarray, y: np.ndarray, error: object, formula: str) -> Untyped:
    table = pd.DataFrame({"x": x, "y": y, "e": error})
    return {"observations": table, "inputs": ["x"], "output": "y", "error": "e", "formula": formula}


def dragged_ball(seed: int, size: str | None = "x^r") -> Known:
    """Dropped from rest, with a drag that is partly linear and partly quadratic."""
    rng, t = np.random.default_rng([1, seed]), np.linspace(0, 1, 12)
    linear, quadratic = rng.uniform(0, 0.4), rng.uniform(0.25, 0.45)

    def slopes(_: float, state: np.ndarray) -> list[float]:
        return [state[1], 9.8 - linear * state[1] - quadratic * state[1] ** 2]

    state = solve_ivp(slopes, (0, 1), [0, 0], t_eval=t, rtol=1e-8).y
    seen = {"g*x^2/2": (state[0], 0.1), "g*x": (state[1], 0.2), "g": (slopes(0, state)[1], 0.3)}
    observables = {
        name: observable(t, rng.normal(y, error), error, formula) | {"discrepancy_size": size}
        for name, (formula, (y, error)) in zip(("fall", "speed", "pull"), seen.items(), strict=True)
    }
    parameters = {"g": uniform(0, 20)} | ({"r": uniform(0, 3)} if size else {})
    return Known({"parameters": parameters, "observables": observables}, {"g": 9.8})


def truncated_series(seed: int) -> Known:
    """Forty terms of either sign in x / Λ, of which the formula has three."""
    rng, x = np.random.default_rng([2, seed]), np.linspace(10, 300, 25)
    scale, terms = 10 ** rng.uniform(2.65, 3), rng.uniform(0.5, 1.6, 40) * rng.choice([-1, 1], 40)
    y = 50 * np.polynomial.polynomial.polyval(x / scale, terms)
    own = observable(x, rng.normal(y, 0.01), 0.01, "a + b*x + c*x^2") | {
        "discrepancy_size": "50 * (x/Lambda)^3 / sqrt(1 - (x/Lambda)^2)",
        "priors": {"discrepancy_factor": {"prior": "log_normal", "log_mean": 0, "log_sd": 0.5}},
    }
    parameters = {
        name: {"prior": "normal", "mean": 0, "sd": 100 / 400**power}
        for power, name in enumerate("abc")
    }
    parameters["Lambda"] = {"prior": "log_uniform", "low": 300, "high": 9000}
    truth = dict(zip("abc", 50 * terms[:3] / scale ** np.arange(3), strict=True))
    return Known({"parameters": parameters, "observables": {"y": own}}, truth | {"Lambda": scale})


def ball_drop(observations: int, seed: int = 0) -> Untyped:
    """The example's heights, with its simulator as a formula."""
    from kohlab_examples.ball_drop.make import NOISE_SD, tables

    table = tables(observations, seed=seed)["observations"]
    own = observable(table["time"], table["height"], NOISE_SD, "8 - x - g*x^2/2")
    return {"parameters": kohlab.load_problem("ball-drop").parameters, "observables": {"y": own}}


_SOUND = {
    "a + b*x": lambda x, a, b: a + b * x,
    "a * exp(-b*x)": lambda x, a, b: a * np.exp(-b * x),
    "a * x / (0.2*b + x)": lambda x, a, b: a * x / (0.2 * b + x),
    "a * sin(4*b*x)": lambda x, a, b: a * np.sin(4 * b * x),
    "a / (1 + 100*(x - b/4)^2)": lambda x, a, b: a / (1 + 100 * (x - b / 4) ** 2),
}


def sound(seed: int) -> Known:
    """An exact simulator, with 8 to 80 points and true errors of 1% to 10% of its largest value.

    One in three is a campaign, one in four has no δ, and one in five reports no errors.
    """
    rng = np.random.default_rng([3, seed])
    formula, function = list(_SOUND.items())[rng.integers(len(_SOUND))]
    x, (a, b) = np.sort(rng.uniform(0, 1, int(8 * 10 ** rng.uniform()))), rng.uniform(1.3, 2.7, 2)
    y = function(x, a, b)
    error = np.abs(y).max() * 10 ** rng.uniform(-2, -1) * rng.uniform(0.7, 1.3, len(x))
    own = observable(x, rng.normal(y, error), error, formula)
    if seed % 3 == 0:
        design = pd.DataFrame(rng.uniform(0.5, 3.5, (80, 2)), columns=["a", "b"])
        runs = design.merge(pd.DataFrame({"x": x}), how="cross")
        own |= {"formula": None, "simulations": runs.assign(y=function(**runs))}
    own |= {"error": None} if seed % 5 == 0 else {}
    problem = {
        "parameters": dict.fromkeys("ab", uniform(0.5, 3.5)),
        "observables": {"y": own},
        "fit": {"discrepancy": "gp" if seed % 4 else "none"},
    }
    return Known(problem, {"a": a, "b": b})
