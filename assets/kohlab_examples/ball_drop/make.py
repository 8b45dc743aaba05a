"""Make the ball-drop tables: a fall with drag, and a simulator without (Son 2023, section 3.4)."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from kohlab_examples.making import latin_hypercube, write_tables

NOISE_SD = 0.1
INPUTS = {"time": (0.0, 1.0)}
RANGES = {"g": (7.0, 12.0)}


def simulator(time: ArrayLike, g: ArrayLike) -> NDArray[np.float64]:
    time, g = np.broadcast_arrays(time, g)
    return 8 - time - g * time**2 / 2


def truth(time: ArrayLike) -> NDArray[np.float64]:
    """The height with drag, for g = 10."""
    speed = np.tanh(np.arctanh(np.sqrt(0.02)) + np.sqrt(2) * np.asarray(time))
    return 8 + 2.5 * np.log(50 / 49 * (1 - speed**2))


def tables(
    observations: int = 30, simulations: int = 200, test: int = 100, seed: int = 0
) -> dict[str, pd.DataFrame]:
    generator = np.random.default_rng(seed)
    made = {"simulations": latin_hypercube(INPUTS | RANGES, simulations, generator)}
    made["simulations"]["height"] = simulator(**made["simulations"])
    for name, size in (("observations", observations), ("test", test)):
        made[name] = latin_hypercube(INPUTS, size, generator)
        made[name]["height"] = truth(**made[name]) + generator.normal(0, NOISE_SD, size)
    return made


if __name__ == "__main__":
    write_tables(tables(), __file__)
