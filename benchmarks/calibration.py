"""Simulation-based calibration: do 90% intervals hold the truth 90% of the time?

Each problem draws θ, the simulator, δ, σ and the noise from the default priors, and is fitted with
default settings. It has 30 simulations, 10 observations and 5 further points to predict.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.study import Record, run_study, show
from scipy.spatial import distance
from scipy.stats import qmc

import kohlab

PROBLEMS, SIMULATIONS, FITTED, NEW = 200, 30, 10, 5
SCHEMES, METHODS = ("modular", "integrated"), ("mcmc", "vi")


def gaussian_process(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A Matérn 5/2 draw of unit variance, with length scales from LogNormal(0, 1)."""
    scaled = points / rng.lognormal(size=points.shape[1])
    z = np.sqrt(5) * distance.cdist(scaled, scaled)
    covariance = (1 + z + z**2 / 3) * np.exp(-z) + 1e-12 * np.eye(len(z))
    return np.linalg.cholesky(covariance) @ rng.standard_normal(len(z))


def draw_problem(rng: np.random.Generator) -> tuple[dict, float, pd.DataFrame]:
    """The problem, the true θ, and the new inputs with the true process."""
    theta, x = rng.uniform(), rng.uniform(size=FITTED + NEW)
    design = qmc.LatinHypercube(2, rng=rng).random(SIMULATIONS)
    f = gaussian_process(np.vstack([design, np.column_stack([x, np.full_like(x, theta)])]), rng)
    # The priors of δ and σ are in units of the simulations' spread.
    discrepancy_sd, noise_sd = f[:SIMULATIONS].std() * np.abs(rng.normal(0, 0.5, 2))
    process = f[SIMULATIONS:] + discrepancy_sd * gaussian_process(x[:, None], rng)
    points = pd.DataFrame({"x": x, "y": rng.normal(process, noise_sd), "process": process})
    observable = {
        "observations": points[["x", "y"]][:FITTED],
        "test": points[["x", "y"]][FITTED:],
        "simulations": pd.DataFrame(design, columns=["x", "theta"]).assign(y=f[:SIMULATIONS]),
        "inputs": ["x"],
        "output": "y",
    }
    parameters = {"theta": {"prior": "uniform", "low": 0, "high": 1}}
    return {"parameters": parameters, "observables": {"y": observable}}, theta, points[FITTED:]


def measure(scheme: str, method: str, number: int) -> Record:
    problem, theta, new = draw_problem(np.random.default_rng([SCHEMES.index(scheme), number]))
    with tempfile.TemporaryDirectory() as folder:
        run = kohlab.fit(problem, Path(folder, "run"), scheme=scheme, method=method, seed=number)
        draws = run.posterior()["posterior"]["theta"].to_numpy()
        summary, predicted = run.summary(), run.predict(new[["x"]])
    found, process = summary["parameters"]["theta"], new["process"].to_numpy()
    return {
        "scheme": scheme,
        "method": method,
        "converged": summary["status"] == "converged",
        "theta": bool(found["q05"] <= theta <= found["q95"]),
        "process": float(np.mean((predicted["q05"] <= process) & (process <= predicted["q95"]))),
        "measurement": summary["observables"]["y"]["test_coverage_90"],
        "theta_rank": float((np.sum(draws < theta) + 0.5) / (draws.size + 1)),
        "theta_sd": found["sd"],
    }


def main() -> None:
    cells = [(s, m, number) for number in range(PROBLEMS) for s in SCHEMES for m in METHODS]
    groups = run_study("calibration", cells, measure, __doc__).groupby(["scheme", "method"])
    shares = groups[["converged", "theta", "process", "measurement", "theta_sd"]].mean()
    show(shares.assign(problems=groups.size()).reset_index())


if __name__ == "__main__":
    main()
