"""Real and synthetic campaigns with default settings: convergence, and the emulators' accuracy."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.study import Record, reference_data, run_study, show
from scipy.stats import qmc

import kohlab
from kohlab.data.load import load_data
from kohlab.formula import Formula
from kohlab.model.emulators.choice import choose_emulator
from kohlab.model.emulators.validation import Validation

FOLDS = 7
CLOSURE_CASES = {"jetscape_raa": 50, "al5083_flyer": 16}  # a case of the second takes minutes
NUCLEAR_RANGES = {"g0": (1.0, 2.2), "v0": (-1.6, -0.6), "gA": (0.7, 1.3)}
# Half-lives of a few milliseconds to years, which θ moves by a factor of a few.
NUCLEAR_FORMULA = "10^(7 - 0.17*(N - Z)) * exp(g0*Z/60 + v0*N/70 + 0.2*g0*v0*sin(Z)) / gA^2"


def from_the_command_line(problem: Path) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        command = [sys.executable, "-m", "kohlab", "fit", str(problem), "--out", str(out)]
        status = subprocess.run(command, capture_output=True, check=False).returncode
        summary = json.loads((out / "summary.json").read_text(encoding="utf-8"))
    parameters, (observable,) = summary["parameters"].values(), summary["observables"].values()
    return {
        "exit": status,
        "status": summary["status"],
        "seconds": summary["seconds"],
        "least_ess": min(p["ess_bulk"] for p in parameters),
        "worst_r_hat": max(p["r_hat"] for p in parameters),
        "emulator": observable["emulator"],
    }


def folded_validation(problem: Path, seed: int = 0) -> Validation:
    """Each fold of whole design points is predicted by an emulator chosen and fitted without it."""
    checked = kohlab.load_problem(problem)
    dataset = load_data(checked)
    ((name, data),) = dataset.observables.items()
    campaign, settings = data.simulations.campaign, checked.observables[name]
    table = pd.read_csv(settings.simulations)
    actual, predicted, sd = [], [], []
    for fold in np.array_split(
        np.random.default_rng(seed).permutation(len(campaign.design)), FOLDS
    ):
        held_out = np.isclose(table[data.parameters].to_numpy()[:, None], campaign.design[fold])
        rest = settings.model_copy(update={"simulations": table[~held_out.all(2).any(1)]})
        trained = load_data(checked.model_copy(update={"observables": {name: rest}}))
        assert len(trained.observables[name].simulations.campaign.design) == len(
            campaign.design
        ) - len(fold)
        emulator = choose_emulator(replace(trained, parameters=dataset.parameters), name).emulator
        moments = emulator.at(campaign.points)(campaign.design[fold], None, False)
        actual.append(campaign.output[fold])
        predicted.append(emulator.scale.restore(moments.mean))
        sd.append(emulator.scale.width * np.sqrt(np.einsum("bii->bi", moments.covariance)))
    actual, predicted, sd = (np.concatenate(part).ravel() for part in (actual, predicted, sd))
    design_point = np.arange(len(actual)) // len(campaign.points)
    return Validation(actual, predicted, sd, np.zeros_like(sd), design_point)


def nuclear_campaign(seed: int, transform: str) -> tuple[dict, dict]:
    """60 design points at 50 nuclei: the problem through its emulator, and through the formula."""
    rng, names = np.random.default_rng(seed), list(NUCLEAR_RANGES)
    formula = Formula(NUCLEAR_FORMULA, ["Z", "N", *names])
    protons = np.arange(20.0, 120.0, 2)
    nuclei = pd.DataFrame({"Z": protons, "N": protons + 2 * rng.integers(2, 28, 50)})
    truth = formula(
        {"Z": nuclei.Z.to_numpy(), "N": nuclei.N.to_numpy(), "g0": 1.6, "v0": -1.0, "gA": 1.0}
    )
    seen = nuclei.assign(T=truth * (1 + 0.1 * rng.standard_normal(50)), T_err=0.1 * truth)
    design = qmc.scale(
        qmc.LatinHypercube(3, rng=rng).random(60), *zip(*NUCLEAR_RANGES.values(), strict=True)
    )
    runs = pd.DataFrame(design, columns=names).merge(nuclei, how="cross")
    runs["T"] = formula({name: runs[name].to_numpy() for name in runs})
    priors = {k: {"prior": "uniform", "low": a, "high": b} for k, (a, b) in NUCLEAR_RANGES.items()}
    common = {"observations": seen, "inputs": ["Z", "N"], "output": "T", "error": "T_err"}
    emulated, exact = (
        {"parameters": priors, "observables": {"T": common | {"transform": transform} | source}}
        for source in ({"simulations": runs}, {"formula": NUCLEAR_FORMULA})
    )
    return emulated, exact


def against_the_exact_simulator(seed: int, transform: str) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        emulated, exact = (
            kohlab.fit(problem, Path(folder, str(number))).summary()
            for number, problem in enumerate(nuclear_campaign(seed, transform))
        )
    pairs = [(emulated["parameters"][name], exact["parameters"][name]) for name in NUCLEAR_RANGES]
    return {
        "converged": emulated["status"] == exact["status"] == "converged",
        "emulator": emulated["observables"]["T"]["emulator"],
        "shift_in_sd": max(abs(a["mean"] - b["mean"]) / b["sd"] for a, b in pairs),
        "sd_error": max(abs(a["sd"] / b["sd"] - 1) for a, b in pairs),
    }


def closure_test(problem: Path) -> Record:
    began, found = time.perf_counter(), kohlab.closure(problem, CLOSURE_CASES[problem.parent.name])
    cases = found.cases
    return {
        "seconds": time.perf_counter() - began,
        "verdict": found.verdict.level,
        "cases": cases["case"].nunique(),
        "converged": cases["converged"].mean(),
        "coverage_90": found.parameters["coverage_90"].mean(),
        "least_coverage_90": found.parameters["coverage_90"].min(),
        "worst_pull": cases["pull"].abs().max(),
    }


def main() -> None:
    data = reference_data()
    cells = [("nuclei", transform, seed) for transform in ("log10", "none") for seed in range(3)]
    if data:
        cells += [("folds", "jetscape_raa", seed) for seed in range(5)]
        cells += [("closure", name, 0) for name in CLOSURE_CASES]
        cells += [("fit", path.parent.name, 0) for path in sorted(data.glob("*/problem.toml"))]

    def measure(kind: str, name: str, seed: int) -> Record:
        if kind == "nuclei":
            return against_the_exact_simulator(seed, name)
        if kind == "closure":
            return closure_test(data / name / "problem.toml")
        if kind == "fit":
            return from_the_command_line(data / name / "problem.toml")
        check = folded_validation(data / name / "problem.toml", seed)
        return {"rmse": check.rmse, "coverage_90": check.coverage_90}

    show(run_study("campaigns", cells, measure, __doc__))


if __name__ == "__main__":
    main()
