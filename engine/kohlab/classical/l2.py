"""The L2 projection of Tuo and Wu: the θ whose simulator is closest to the true process over Ω."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from kohlab.arrays import Array
from kohlab.classical.result import Result, matched_normals
from kohlab.classical.space import Space
from kohlab.classical.squares import Squares
from kohlab.classical.truth import Truths
from kohlab.model.means import SimulatorMean, exact_slopes
from kohlab.model.region import Region

__all__ = ["project"]

_SECONDS = 0.5  # nominal work that decides how many draws of ζ are projected
_CALL_SECONDS = 7e-4  # and that of one θ, which decides the number of nodes in Ω


def project(space: Space, truths: Truths) -> Result:
    """The objective is the mean square of ζ − f over Ω."""
    observables = space.posterior.dataset.observables
    regions = {}
    for name, simulator in space.simulators.items():
        affordable = np.clip(_CALL_SECONDS * simulator.count / simulator.cost, 128, 512)
        regions[name] = Region(observables[name].observations.inputs, int(affordable))
    simulators = [SimulatorMean(space.posterior, name, r.nodes) for name, r in regions.items()]
    means, roots = zip(*(truths.at(name, r.nodes) for name, r in regions.items()), strict=True)
    total = sum(region.size for region in regions.values())
    weights = np.sqrt(np.concatenate([r.weights * r.size / total for r in regions.values()]))
    # One observable keeps its own units. Several are compared in units of their spreads.
    unit = float(simulators[0].scale.width) if len(simulators) == 1 else 1.0

    def distance_from(truth: Array) -> Squares:
        return Squares(
            space,
            lambda points: truth - np.hstack([simulator(points) for simulator in simulators]),
            lambda misses: misses * weights,
            sum(simulator.cost for simulator in simulators),
            exact_slopes(simulators),
        )

    mean = np.concatenate(means)
    squares = distance_from(mean)
    minima = squares.search()
    squares.covariance_root(minima[0].point)  # refuses parameters that are not determined
    shifts = _shifts(squares, minima[0].point, block_diag(*roots))
    # Each draw of ζ starts from the minimum that is closest to it.
    residuals = squares.residuals(np.array([minimum.point for minimum in minima]))
    nearest = (np.vecdot(residuals, residuals) + 2 * squares.weigh(shifts) @ residuals.T).argmin(1)
    draws = [
        distance_from(mean + shift).descend(minima[index].point, tolerance=1e-5).point
        for shift, index in zip(shifts, nearest, strict=True)
    ]
    minima = [replace(minimum, value=minimum.value * unit**2) for minimum in minima]
    return Result(
        minima,
        np.array(draws),
        {"fill_distance": max(region.fill_distance for region in regions.values())},
        cautions=space.rivals(minima, max(minima[nearest.max()].value, 1.1 * minima[0].value)),
    )


def _shifts(squares: Squares, point: Array, root: Array) -> Array:
    """Draws of ζ less its mean. Along the directions that move θ*, their moments are exact, so
    that few are enough."""
    space, rng = squares.space, squares.space.rng(1)
    columns = space.continuous
    descent = 3 * (2e-4 + squares.cost * (2 * len(columns) + 2))
    half = max(int(np.clip(_SECONDS / descent / 2, 24, 100)), 2 * len(columns))
    normals = rng.standard_normal((half, root.shape[1]))
    normals = np.vstack([normals, -normals])
    if len(columns) and root.size:
        axes = np.linalg.qr(squares.weigh(root.T) @ squares.jacobian(point, columns))[0]
        normals += (matched_normals(2 * half, axes.shape[1], rng) - normals @ axes) @ axes.T
    return normals @ root.T
