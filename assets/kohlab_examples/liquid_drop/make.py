"""Make the liquid-drop table: measured binding energies of even-even nuclei with Z, N ≥ 8."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from kohlab_examples.making import write_tables
from kohlab_examples.nuclei import even_even_nuclei

# mendeleev does not mark extrapolated masses. This bound, in MeV, stands in for that mark.
LARGEST_ERROR = 0.1


def simulator(
    Z: ArrayLike, N: ArrayLike, aV: ArrayLike, aS: ArrayLike, aC: ArrayLike, aA: ArrayLike
) -> NDArray[np.float64]:
    """The binding energy in MeV, as the formula in problem.toml gives it."""
    Z, N, aV, aS, aC, aA = np.broadcast_arrays(Z, N, aV, aS, aC, aA)
    A = Z + N
    return aV * A - aS * np.cbrt(A) ** 2 - aC * Z * (Z - 1) / np.cbrt(A) - aA * (N - Z) ** 2 / A


def tables(observations: int | None = None, seed: int = 0) -> dict[str, pd.DataFrame]:
    """All the nuclei, or a random choice of `observations` of them."""
    nuclei = even_even_nuclei().query(f"Z >= 8 and N >= 8 and binding_energy_err < {LARGEST_ERROR}")
    if observations is not None:
        nuclei = nuclei.sample(observations, random_state=seed).sort_index()
    columns = ["nucleus", "Z", "N", "binding_energy", "binding_energy_err"]
    return {"binding_energies": nuclei[columns]}


if __name__ == "__main__":
    write_tables(tables(), __file__)
