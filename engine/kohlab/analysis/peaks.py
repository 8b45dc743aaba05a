"""Which peaks of one unknown's draws are real, and not the noise of a finite sample."""

from itertools import pairwise

import numpy as np
from scipy import ndimage, signal, stats

from kohlab.arrays import Array

__all__ = ["effective_count", "valleys"]

_CELLS = 2048
_WIDTHS = 0.5 ** np.arange(5)  # of the kernel, as shares of Silverman's rule
# A peak must rise this many sds of the noise above its valley. It is high because hundreds of
# places are tried.
_SIGNIFICANCE = 5.0
_LEAST_SHARE = 0.05  # of the draws. A chain that sticks in a tail leaves a false peak of 2%.
_LEAST_EFFECTIVE = 100  # chains stuck apart have few effective draws, but their peaks are real


def effective_count(values: Array) -> float:
    """What the draws are worth, in their order, given their repeats and their autocorrelation."""
    repeats = np.unique(values, return_counts=True)[1]
    distinct = len(values) ** 2 / float((repeats**2).sum())  # Kish's
    ranks = stats.rankdata(values) - (len(values) + 1) / 2
    lag_one = max(float(ranks[1:] @ ranks[:-1] / (ranks @ ranks or 1)), 0)
    return min(distinct, max(len(values) * (1 - lag_one) / (1 + lag_one), _LEAST_EFFECTIVE))


def valleys(values: Array, depth: float) -> Array:
    """The places between real peaks where the density is under `depth` times the lower peak.

    As in SiZer (Chaudhuri and Marron 1999), features are tested against their noise at a ladder
    of kernel widths. The widest kernel that shows the most is taken.
    """
    low, high = np.quantile(values, [0.001, 0.999])
    if not high - low > _CELLS * np.spacing(max(abs(low), abs(high))):
        return np.empty(0)
    count = effective_count(values)
    shares, edges = np.histogram((values - low) / (high - low), _CELLS, (-0.1, 1.1))
    rule = 1.06 * values.clip(low, high).std() / (high - low) * count**-0.2 / (edges[1] - edges[0])
    # A narrow kernel tries more places, so its valleys must be deeper.
    ladder = (_valleys(shares / len(values), count, rule * w, depth * w) for w in _WIDTHS)
    found = max(ladder, key=len)
    return low + (high - low) * edges[found]


def _valleys(shares: Array, count: float, width: float, depth: float) -> list[int]:
    density = ndimage.gaussian_filter1d(shares, max(width, 1), mode="constant")
    # The root of the number of draws under the kernel has an sd of 1/2, whatever the number.
    root = np.sqrt(count * density * 2 * np.sqrt(np.pi) * max(width, 1))
    root *= np.linspace(1, 1 + 1e-9, len(root))  # of two equal tops, both would count as highest
    tops = signal.find_peaks(root, prominence=_SIGNIFICANCE * np.sqrt(0.5))[0]
    cuts: list[int] = []
    for left, right in pairwise(tops):
        between = density[left:right]
        cut = left + int(np.median(np.flatnonzero(between == between.min())))
        sides = shares[cuts[-1] if cuts else 0 : cut].sum(), shares[cut:].sum()
        if between.min() <= depth * density[[left, right]].min() and min(sides) >= _LEAST_SHARE:
            cuts.append(cut)
    return cuts
