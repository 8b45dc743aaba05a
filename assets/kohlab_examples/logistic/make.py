"""Make the logistic tables: a simulator that is wrong by a constant (Son 2023, section 3.5)."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from kohlab_examples.making import latin_hypercube, write_tables

NOISE_SD = 0.05
TRUE_PARAMETERS = {"theta1": 1.0, "theta2": 1.8}
INPUTS = {"t": (-10.0, 10.0), "x": (-10.0, 10.0)}
RANGES = {"theta1": (0.0, 2.0), "theta2": (0.0, 2.0)}


def simulator(
    t: ArrayLike, x: ArrayLike, theta1: ArrayLike, theta2: ArrayLike
) -> NDArray[np.float64]:
    t, x, theta1, theta2 = np.broadcast_arrays(t, x, theta1, theta2)
    return (1 + theta1) * special.expit(1 + x + theta2 * t)


def truth(t: ArrayLike, x: ArrayLike) -> NDArray[np.float64]:
    return simulator(t, x, **TRUE_PARAMETERS) + 1


def tables(
    observations: int = 125, simulations: int = 250, test: int = 200, seed: int = 0
) -> dict[str, pd.DataFrame]:
    generator = np.random.default_rng(seed)
    runs = latin_hypercube(INPUTS | RANGES, simulations, generator)

    def measure(size: int) -> pd.DataFrame:
        points = latin_hypercube(INPUTS, size, generator)
        return points.assign(y=truth(**points) + generator.normal(0, NOISE_SD, size))

    return {
        "simulations": runs.assign(y=simulator(**runs)),
        "observations": measure(observations),
        "test": measure(test),
    }


if __name__ == "__main__":
    write_tables(tables(), __file__)
