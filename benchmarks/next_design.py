"""Do proposed design points beat as many space-filling ones?

A damped oscillation with three parameters is simulated on a first design and fitted. The same
number of design points is then added in each of two ways: as `kohlab design RUN` proposes, and
where the design has its largest gaps. The score is the Kullback-Leibler divergence of the emulated
posterior from the exact one, which calls the formula itself.

    python benchmarks/next_design.py [--seeds 12]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import spatial, special

import kohlab
from kohlab.analysis.reopen import reopen
from kohlab.formula import Formula
from kohlab.inference.modes import mixture_of
from kohlab.model.starts import find_modes
from kohlab.planning import first_design, next_design
from kohlab.problem.file import as_problem

RESULTS = Path(__file__).parent / "results" / "next_design.csv"
RANGES = {"amplitude": (0.5, 2.0), "damping": (0.2, 3.0), "frequency": (3.0, 10.0)}
FORMULA = "amplitude * exp(-damping * t) * cos(frequency * t)"
TIMES, ERROR = np.linspace(0.05, 1, 12), 0.03
FIRST_POINTS, SCATTERED_SIMULATIONS, ADDED_POINTS = 20, 120, 8
LOW, HIGH = np.array(list(RANGES.values())).T


def problem_with(observations: pd.DataFrame, seed: int, **simulator: object) -> kohlab.Problem:
    observable = {"observations": observations, "inputs": ["t"], "output": "y", "error": "error"}
    return as_problem(
        {
            "parameters": {
                name: {"prior": "uniform", "low": low, "high": high}
                for name, (low, high) in RANGES.items()
            },
            "observables": {"y": observable | {"extra_noise": False} | simulator},
            "fit": {"method": "map", "discrepancy": "none", "seed": seed},
        }
    )


def simulate(rows: pd.DataFrame) -> pd.DataFrame:
    """At every observed time, unless the rows have times of their own."""
    if "t" not in rows:
        rows = rows.merge(pd.DataFrame({"t": TIMES}), how="cross")
    return rows.assign(y=Formula(FORMULA, [*RANGES, "t"])(dict(rows.items())))


def in_the_gaps(design: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Each new point is the one farthest from all before it."""
    points, candidates = ((design - LOW) / (HIGH - LOW)).to_numpy(), rng.random((2000, len(LOW)))
    for _ in range(count):
        farthest = spatial.KDTree(points).query(candidates)[0].argmax()
        points = np.vstack([points, candidates[farthest]])
    return pd.DataFrame(LOW + (HIGH - LOW) * points[-count:], columns=list(RANGES))


def divergence(exact: kohlab.Run, emulated: kohlab.Run, rng: np.random.Generator) -> float:
    """By importance sampling from the prior and from both posteriors' widened Laplace fits."""
    models, each = [reopen(exact), reopen(emulated)], 2000
    normals = [(np.zeros(len(LOW)), np.eye(len(LOW)))]
    for model in models:
        mixture = mixture_of(find_modes(model, 0).modes)
        normals.append((mixture.means[0], 1.5 * mixture.scales[0]))
    scores = np.vstack([c + rng.standard_normal((each, len(c))) @ s.T for c, s in normals])
    densities = [
        -0.5 * (np.linalg.solve(s, (scores - c).T) ** 2).sum(0) - np.linalg.slogdet(s)[1]
        for c, s in normals
    ]
    proposal = special.logsumexp(densities, axis=0)
    p, q = (special.log_softmax(model.target().values(scores) - proposal) for model in models)
    return float(np.exp(p) @ (p - q))


def trial(layout: str, seed: int, folder: Path) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    truth = pd.DataFrame([rng.uniform(LOW, HIGH)], columns=list(RANGES))
    observed = simulate(truth)["y"] + rng.normal(0, ERROR, len(TIMES))
    observations = pd.DataFrame({"t": TIMES, "y": observed, "error": ERROR})
    direct = problem_with(observations, seed, formula=FORMULA)
    exact = kohlab.fit(direct, folder / "exact")

    def fitted(name: str, *tables: pd.DataFrame) -> kohlab.Run:
        simulations = pd.concat(map(simulate, tables), ignore_index=True)
        return kohlab.fit(problem_with(observations, seed, simulations=simulations), folder / name)

    if layout == "aligned":
        design = first_design(direct, FIRST_POINTS)
    else:
        design = first_design(direct, SCATTERED_SIMULATIONS)
        design["t"] = rng.permutation(np.linspace(0, 1, len(design)))
    runs = {"before": fitted("before", design)}
    additions = {
        "space_filling": in_the_gaps(design[list(RANGES)], ADDED_POINTS, rng),
        "proposed": next_design(runs["before"], ADDED_POINTS),
    }
    runs |= {name: fitted(name, design, added) for name, added in additions.items()}
    return {name: divergence(exact, run, rng) for name, run in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=12)
    RESULTS.parent.mkdir(exist_ok=True)
    rows = []
    for seed in range(parser.parse_args().seeds):
        for layout in ("aligned", "scattered"):
            with tempfile.TemporaryDirectory() as folder:
                rows.append({"layout": layout, "seed": seed} | trial(layout, seed, Path(folder)))
            pd.DataFrame(rows).to_csv(RESULTS, index=False, float_format="%.4g")
    for layout, table in pd.DataFrame(rows).groupby("layout"):
        medians = table[["before", "space_filling", "proposed"]].median()
        wins = (table["proposed"] < table["space_filling"]).sum()
        shown = ", ".join(f"{name} {value:.3g}" for name, value in medians.items())
        print(f"{layout}: median divergence {shown}; proposed wins {wins} of {len(table)}")


if __name__ == "__main__":
    main()
