"""What the draws of one run say about its parameters."""

import numpy as np
import pandas as pd
from scipy import spatial, stats

from kohlab.analysis.predictions import thinned
from kohlab.analysis.reopen import saved_draws
from kohlab.analysis.scales import is_logarithmic, scaled
from kohlab.analysis.study import check_count, parameter_draws, result_of
from kohlab.arrays import Array
from kohlab.errors import InputError
from kohlab.methods import METHODS
from kohlab.priors.parameters import Parameters
from kohlab.runs.folder import RunFolder

__all__ = ["correlations", "mode", "narrowing", "rank_histograms"]


def correlations(run: RunFolder) -> pd.DataFrame:
    """Pearson's, between the free parameters. NaN for one whose draws do not vary."""
    table = _on_own_scales(run, parameter_draws(run, derived=True))
    return (table - table.median()).corr()


def rank_histograms(run: RunFolder, bins: int = 20) -> pd.DataFrame:
    """Each chain's histogram of the ranks among all draws, which is flat if the chains agree."""
    if not METHODS[result_of(run)["method"]].chains:
        raise InputError("Rank plots compare chains, and only MCMC and HMC have chains.")
    check_count("bins", bins, 200, least=2)
    rows = []
    for name, draws in parameter_draws(run, derived=True).items():
        shares = (stats.rankdata(draws).reshape(draws.shape) - 0.5) / draws.size
        for chain, own in enumerate(shares):
            counts, edges = np.histogram(own, bins, (0, 1))
            centres = (edges[1:] + edges[:-1]) / 2
            rows += [
                (name, chain, *pair, len(own) / bins) for pair in zip(centres, counts, strict=True)
            ]
    return pd.DataFrame(rows, columns=["parameter", "chain", "rank", "count", "expected"])


def narrowing(run: RunFolder) -> pd.DataFrame:
    """Each parameter's posterior beside its prior, as the constraints leave that."""
    posterior = result_of(run)["parameters"]
    priors = Parameters(run.dataset.parameters, run.problem.constraints)
    draws = priors.sample(2**14, np.random.default_rng(0), least=30)
    table = pd.DataFrame(
        {
            "parameter": list(priors.free),
            "prior_mean": draws.mean(0),
            "prior_sd": draws.std(0),
            "mean": np.array([posterior[name]["mean"] for name in priors.free], float),
            "sd": np.array([posterior[name]["sd"] for name in priors.free], float),
        }
    )
    before = _on_own_scales(run, dict(zip(priors.free, draws.T, strict=True)))
    after = _on_own_scales(run, parameter_draws(run))[list(priors.free)]
    width = before.std(ddof=0)
    table["sd_ratio"] = (after.std(ddof=0) / width).where(table["sd"].notna().to_numpy()).to_numpy()
    table["shift"] = ((after.mean() - before.mean()) / width).to_numpy()
    return table


def mode(run: RunFolder) -> dict[str, float]:
    """Where the draws lie densest or, for `map` and the classical methods, the estimate."""
    summary = result_of(run)
    names, (draws, estimate) = list(summary["parameters"]), saved_draws(run)
    if not names:
        return {}
    if estimate and not METHODS[summary["method"]].elbo:  # VI's mean can lie between two peaks
        return {name: float(estimate[name].item()) for name in names}
    kept = thinned(draws, 2000)
    points = np.unique(np.column_stack([kept[name] for name in names]), axis=0)
    best = points[0]
    if len(points) >= 20:
        whitened = np.linalg.svd(stats.zscore(points), full_matrices=False)[0]
        distances, neighbours = spatial.KDTree(whitened).query(whitened, len(points) // 5)
        densest = distances[:, -1].argmin()
        # The neighbours' mean is steadier than one draw, but a curved ridge could leave it outside.
        centre = whitened[neighbours[densest]].mean(0)
        best = points[((whitened - centre) ** 2).sum(1).argmin()]
    return dict(zip(names, best.tolist(), strict=True))


def _on_own_scales(run: RunFolder, draws: dict[str, Array]) -> pd.DataFrame:
    given = run.dataset.parameters
    return pd.DataFrame(
        {
            name: scaled(own.ravel(), name in given and is_logarithmic(given[name]))
            for name, own in draws.items()
        }
    )
