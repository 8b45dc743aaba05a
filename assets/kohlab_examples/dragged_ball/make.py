"""Make the dragged-ball table: a light ball, dropped at t = 0, whose drag grows as its speed²."""

import numpy as np
import pandas as pd

from kohlab_examples.making import write_tables

G, TERMINAL_SPEED = 9.8, 5.0
ERRORS = {"fall": 0.1, "speed": 0.2, "acceleration": 0.3}


def tables(observations: int = 12, seed: int = 0) -> dict[str, pd.DataFrame]:
    generator, t = np.random.default_rng(seed), np.linspace(0, 1, observations).round(6)
    phase = G * t / TERMINAL_SPEED
    truth = {
        "fall": TERMINAL_SPEED**2 / G * np.log(np.cosh(phase)),
        "speed": TERMINAL_SPEED * np.tanh(phase),
        "acceleration": G / np.cosh(phase) ** 2,
    }
    table = pd.DataFrame({"t": t})
    for name, error in ERRORS.items():
        table[name], table[f"{name}_err"] = generator.normal(truth[name], error), error
    return {"observations": table}


if __name__ == "__main__":
    write_tables(tables(), __file__)
