"""Make the beta-decay tables: real measurements, and simulations from a schematic model.

The model is a few lines of textbook systematics, not a nuclear-structure code. Its parameters
borrow the names of those in Son (2023), and their values say nothing about his.

The 29 fitted measurements are Son's tables 4.1 and 4.2. This script keeps them as they stand in
half_lives.csv and gamow_teller.csv, and adds each Q value.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from kohlab_examples.making import latin_hypercube, write_tables
from kohlab_examples.nuclei import even_even_nuclei

Array = NDArray[np.float64]

# The half-life diverges as gA goes to 0, so the simulations stop 3 prior sd below its centre.
RANGES = {"g0": (0.0, 4.0), "v0": (-2.0, 0.0), "gA": (0.25, 2.0)}
ELECTRON_MASS = 0.511  # MeV
NEUTRON_EXCESS_MASS = 0.782  # MeV by which a neutron outweighs a hydrogen atom
FINE_STRUCTURE = 1 / 137.036
FT_CONSTANT = 6147.0  # s
_NODES, _WEIGHTS = special.roots_sh_legendre(32)


def gamow_teller(Z: ArrayLike, N: ArrayLike, Q: ArrayLike, g0: ArrayLike, v0: ArrayLike) -> Array:
    """The resonance's excitation energy in the daughter, in MeV."""
    Z, N, Q, g0, v0 = np.broadcast_arrays(Z, N, Q, g0, v0)
    A = Z + N
    coulomb_displacement = 1.444 * (Z + 0.5) / np.cbrt(A) - 1.13
    analogue_state = coulomb_displacement - NEUTRON_EXCESS_MASS + Q
    # At g0 = 1.6 this is the known 26 A^(-1/3) - 18.5 (N - Z) / A. Repulsion raises it.
    splitting = 26 / np.cbrt(A) - 18.5 * (2 - g0 / 1.6) * (N - Z) / A
    pairing = 0.3 * (v0 + 1)  # attraction lowers it a little
    return analogue_state + splitting + pairing


def half_life(
    Z: ArrayLike, N: ArrayLike, Q: ArrayLike, g0: ArrayLike, v0: ArrayLike, gA: ArrayLike
) -> Array:
    """Seconds, from the part of the resonance's Lorentzian tail that lies in the Q window."""
    Z, N, Q, g0, v0, gA = (x[..., None] for x in np.broadcast_arrays(Z, N, Q, g0, v0, gA))
    excitation = Q * _NODES
    # Resonances are about 4 MeV wide. Stronger isoscalar pairing moves strength into the tail.
    half_width = 2.0 * 2.0 ** -(v0 + 1.0)
    offset = excitation - gamow_teller(Z, N, Q, g0, v0)
    strength = 3 * (N - Z) * half_width / np.pi / (offset**2 + half_width**2)  # Ikeda's sum rule
    rate = gA**2 * Q * strength * phase_space(Z + 1, Z + N, Q - excitation)
    return FT_CONSTANT / (rate @ _WEIGHTS)


def phase_space(Z: ArrayLike, A: ArrayLike, endpoint: ArrayLike) -> Array:
    """The Fermi integral f for a daughter of charge Z and an endpoint energy in MeV."""
    Z, A, endpoint = (x[..., None] for x in np.broadcast_arrays(Z, A, endpoint))
    window = endpoint / ELECTRON_MASS
    energy = 1 + window * _NODES
    momentum = np.sqrt(energy**2 - 1)
    gamma = np.sqrt(1 - (FINE_STRUCTURE * Z) ** 2)
    eta = FINE_STRUCTURE * Z * energy / momentum
    radius = 1.2 * np.cbrt(A) / 386.16  # in the electron's Compton wavelength
    coulomb = np.pi * eta + 2 * (
        special.loggamma(gamma + 1j * eta).real - special.gammaln(2 * gamma + 1)
    )
    fermi = 2 * (1 + gamma) * (2 * momentum * radius) ** (2 * gamma - 2) * np.exp(coulomb)
    return (window * fermi * momentum * energy * (1 + window - energy) ** 2) @ _WEIGHTS


def scatter_over(nuclei: pd.DataFrame, size: int, generator: np.random.Generator) -> pd.DataFrame:
    """Rows at real nuclei, each with its own parameters and a Q value near the real one.

    Nuclei fill a thin band of (Z, N, Q), and rows spread over its whole box would be wasted.
    """
    rows = latin_hypercube({"pick": (0, 1), "shift": (-1, 1), **RANGES}, size, generator)
    picked = nuclei.iloc[np.minimum((rows["pick"] * len(nuclei)).astype(int), len(nuclei) - 1)]
    inputs = picked[["Z", "N", "Q"]].reset_index(drop=True)
    inputs["Q"] = (inputs["Q"] + rows["shift"] * np.minimum(0.5, 0.3 * inputs["Q"].abs())).round(4)
    return inputs.join(rows[list(RANGES)])


def tables(simulations: int = 1000, seed: int = 0) -> dict[str, pd.DataFrame]:
    generator = np.random.default_rng(seed)
    nuclei = even_even_nuclei()
    measured = {}
    for name in ("half_lives", "gamow_teller"):
        measured[name] = table = pd.read_csv(Path(__file__).with_name(f"{name}.csv"))
        table["Q"] = table["nucleus"].map(nuclei.set_index("nucleus")["Q"])
    columns = list(measured["half_lives"].columns)

    is_fitted = nuclei["nucleus"].isin(measured["half_lives"]["nucleus"])
    is_test = (
        nuclei["only_beta_minus"] & (nuclei["Z"] >= 18) & (nuclei["half_life"] < 1e6) & ~is_fitted
    )
    decays = scatter_over(nuclei[is_fitted | is_test], simulations, generator)
    decays["half_life"] = half_life(**decays)
    near_resonances = nuclei["Z"].between(38, 84) & nuclei["Q"].between(-8, 4)
    resonances = scatter_over(nuclei[near_resonances], simulations, generator).drop(columns="gA")
    resonances["energy"] = gamow_teller(**resonances)
    return measured | {
        "half_lives_test": nuclei.loc[is_test, columns],
        "half_life_simulations": decays,
        "gamow_teller_simulations": resonances,
    }


if __name__ == "__main__":
    write_tables(tables(), __file__)
