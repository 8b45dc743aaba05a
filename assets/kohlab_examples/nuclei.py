"""Evaluated nuclear data, from the package mendeleev (`pip install "kohlab[examples]"`).

Half-lives and decay modes are NUBASE2020's (Kondev et al. 2021). Atomic masses are those that
mendeleev credits to IUPAC's Commission on Isotopic Abundances and Atomic Weights.
"""

import numpy as np
import pandas as pd
from scipy import constants

__all__ = ["even_even_nuclei"]

_MEV_PER_U = constants.value("atomic mass constant energy equivalent in MeV")
_NEUTRON_U = constants.value("neutron mass in u")
_SECONDS = {"usec": 1e-6, "msec": 1e-3, "sec": 1.0, "minute": 60.0, "hour": 3600.0, "day": 86400.0}


def even_even_nuclei() -> pd.DataFrame:
    """One row per nucleus, with energies in MeV.

    `Q` is that of β⁻ decay. `half_life` is in seconds, and given from microseconds to days.
    """
    from mendeleev.fetch import fetch_table  # optional, and not needed to call the simulators

    isotopes = fetch_table("isotopes").sort_values(["atomic_number", "mass_number"])
    modes = fetch_table("isotopedecaymodes")
    symbols = fetch_table("elements").set_index("atomic_number")["symbol"]
    z, a = isotopes["atomic_number"], isotopes["mass_number"]
    masses = isotopes.set_index(["atomic_number", "mass_number"])[["mass", "mass_uncertainty"]]
    daughter = masses.reindex(pd.MultiIndex.from_arrays([z + 1, a])).set_axis(isotopes.index)
    unbound = z * masses.loc[(1, 1), "mass"] + (a - z) * _NEUTRON_U
    seconds = isotopes["half_life_unit"].map(_SECONDS)
    nuclei = pd.DataFrame(
        {
            "nucleus": a.astype(str) + z.map(symbols),
            "Z": z,
            "N": a - z,
            "Q": ((isotopes["mass"] - daughter["mass"]) * _MEV_PER_U).round(3),
            "Q_err": np.hypot(isotopes["mass_uncertainty"], daughter["mass_uncertainty"])
            * _MEV_PER_U,
            "binding_energy": ((unbound - isotopes["mass"]) * _MEV_PER_U).round(4),
            "binding_energy_err": (isotopes["mass_uncertainty"] * _MEV_PER_U).round(4).clip(1e-4),
            "half_life": isotopes["half_life"] * seconds,
            "half_life_err": isotopes["half_life_uncertainty"] * seconds,
            "only_beta_minus": isotopes["id"].isin(
                modes.loc[(modes["mode"] == "B-") & (modes["intensity"] == 100), "isotope_id"]
            ),
        }
    )
    return nuclei[(nuclei["Z"] % 2 == 0) & (nuclei["N"] % 2 == 0)].reset_index(drop=True)
