"""Making each observable's grid fine enough, by setting it against a finer one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kohlab.arrays import Array
from kohlab.data.types import DENSE, Dataset
from kohlab.model.grid import Grid, grid_of
from kohlab.model.gridded import Gridded
from kohlab.model.neighbours import bunching, likeness
from kohlab.model.posterior import Posterior
from kohlab.model.size import is_affordable
from kohlab.model.starts import Tick, rough_draws
from kohlab.parallel import map_threads

__all__ = ["MOST_GRID_ERROR", "grid_errors", "refined", "resolved"]

# The sd of the error in the log density, over the posterior, bounds the shift of any mean in sds.
# The finer grid has errors too, so this is half of the 0.1 that is promised.
MOST_GRID_ERROR = 0.05
_DRAWS = 16
_UNRESOLVED = 4.0  # a normal score of what is left, from which δ has wiggles between the nodes


def resolved(posterior: Posterior, seed: int, tick: Tick = lambda: None) -> Posterior:
    """With grids that are fine enough near the modes."""
    while any(isinstance(own, Gridded) for own in posterior.likelihoods.values()):
        draws = posterior.named(rough_draws(posterior, seed, _DRAWS, tick))
        if not (finer := refined(posterior, grid_errors(posterior, draws))):
            break
        posterior = finer
    return posterior


def grid_errors(posterior: Posterior, draws: Mapping[str, Array]) -> dict[str, float]:
    """Of each gridded observable. Where both grids miss δ's wiggles, it is 1 or more."""
    errors = {}
    for name, own in posterior.likelihoods.items():
        if isinstance(own, Gridded):
            theta, values = posterior.arguments(name, draws)
            rows = np.linspace(0, len(theta) - 1, min(_DRAWS, len(theta))).astype(int)
            with np.errstate(all="ignore"):
                errors[name] = _error(posterior.dataset, own, theta[rows], values[rows])
    return errors


def _error(dataset: Dataset, own: Gridded, theta: Array, values: Array) -> float:
    grid = Grid(own.observed.inputs, dataset.observables[own.name].resolution + 1)
    pair = [Gridded(dataset, own.name, own.source, each) for each in (own.grid, grid)]

    def densities(row: int) -> list[float]:
        with np.errstate(all="ignore"):
            return [each(theta[None, row], values[None, row], False)[0].item() for each in pair]

    coarse, fine = np.transpose(map_threads(densities, range(len(theta))))
    if not (usable := np.isfinite(coarse + fine)).any():
        return 1.0
    best = [np.where(usable, coarse, -np.inf).argmax()]
    parts, variances = own.moments(theta[best], values[best]), own.noise.variances
    whole = own.compressed(
        own.covariance((p.covariance for p in parts), values[best]), values[best]
    )
    left = whole.weighted(own.misses_of(parts).reshape(1, 1, -1)).ravel()
    pulls = left * np.sqrt(variances(own.own(own.noise, values[best]))[0])
    # By quantiles, since a draw from a mode's normal may be far from any of the posterior's.
    spread = np.ptp(np.quantile((coarse - fine)[usable], [0.16, 0.84])) / 2
    wiggles = max(likeness(own.site, pulls), bunching(own.site, pulls))
    return max(float(spread), float(wiggles > _UNRESOLVED))


def refined(posterior: Posterior, errors: Mapping[str, float]) -> Posterior | None:
    """None if no grid needs to be finer, or can be. Past the finest, the covariance is dense."""
    dataset = posterior.dataset
    for name in (name for name, error in errors.items() if error > MOST_GRID_ERROR):
        data = dataset.observables[name]
        own = {name: replace(data, resolution=data.resolution + 1)}
        finer = replace(dataset, observables=dataset.observables | own)
        if not grid_of(finer, name):
            own = {name: replace(data, resolution=DENSE)}
            finer = replace(dataset, observables=dataset.observables | own)
        dataset = finer if is_affordable(finer) else dataset
    return None if dataset is posterior.dataset else Posterior(dataset, posterior.sources)
