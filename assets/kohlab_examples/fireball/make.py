"""Make the fireball tables: a toy of a heavy-ion collision, run with Monte Carlo noise.

The formulas have the trends of viscous hydrodynamics, and none of its numbers.
"""

import numpy as np
import pandas as pd

from kohlab_examples.making import latin_hypercube, write_tables

RANGES = {"norm": (8, 16), "eta": (0.02, 0.24), "slope": (0, 2), "zeta": (0, 0.1)}
TRUTH = {"norm": 12.5, "eta": 0.1, "slope": 0.8, "zeta": 0.04}
CENTRALITIES = np.array([2.5, 7.5, 15, 25, 35, 45, 55])
# As shares of a value: a simulation's noise, and the measurement's own and shared errors.
ERRORS = {
    "multiplicity": (0.005, 0.015, 0.03),
    "mean_pt": (0.004, 0.01, 0.015),
    "v2": (0.02, 0.015, 0.02),
    "v3": (0.04, 0, 0),
}


def simulator(table: pd.DataFrame) -> dict[str, pd.Series]:
    c = table["centrality"] / 100
    size = np.exp(-1.25 * c)
    viscosity = table["eta"] + table["slope"] * (0.2 * size**1.5 - 0.06)
    damping = (viscosity + 0.5 * table["zeta"]) / size
    return {
        "multiplicity": 140 * table["norm"] * size**3 * (1 + 0.4 * damping + 1.5 * table["zeta"]),
        "mean_pt": 0.62
        * (table["norm"] * size / 12) ** 0.12
        * (1 + 0.2 * damping - 2 * table["zeta"]),
        "v2": (0.02 + 0.38 * c) * (table["norm"] / 12) ** 0.2 / (1 + 2.2 * damping),
        "v3": (0.028 + 0.05 * c) * (table["norm"] / 12) ** 0.2 / (1 + 4.5 * damping),
    }


def tables(design_points: int = 60, seed: int = 0) -> dict[str, pd.DataFrame]:
    generator, measured = np.random.default_rng(seed), pd.DataFrame({"centrality": CENTRALITIES})
    runs = latin_hypercube(RANGES, design_points, generator).merge(measured, how="cross")
    simulated, true = simulator(runs), simulator(measured.assign(**TRUTH))
    for name, (noise, own, shared) in ERRORS.items():
        runs[name] = (simulated[name] * generator.normal(1, noise, len(runs))).round(6)
        runs[f"{name}_mc"] = (noise * runs[name]).round(6)
        if own:
            misses = generator.normal(0, own, len(measured)) + generator.normal(0, shared)
            measured[name] = (true[name] * (1 + misses)).round(6)
            measured[f"{name}_stat"] = (own * true[name]).round(6)
            measured[f"{name}_sys"] = (shared * true[name]).round(6)
    return {"observations": measured, "simulations": runs}


if __name__ == "__main__":
    write_tables(tables(), __file__)
