"""Priors as maps from a standard normal.

Every unknown is fitted as a normal score u, with value = F⁻¹(Φ(u)) for its prior F. The prior on u
is then N(0, 1) whatever the units, bounds cannot be crossed, and there is no Jacobian to forget.
"""

from kohlab.priors.families import NormalMap
from kohlab.priors.marginal import density_curve, normal_map, quantile

__all__ = ["NormalMap", "density_curve", "normal_map", "quantile"]
