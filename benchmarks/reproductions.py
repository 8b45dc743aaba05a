"""The published studies again: logistic at three sizes, the spot weld, and the examples.

It prints the tables and draws the logistic contours into assets/logistic.png.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.study import Record, reference_data, run_study, show
from matplotlib.figure import Figure
from scipy import stats

import kohlab
from kohlab.analysis.reopen import reopen
from kohlab.rounding import with_error
from kohlab_examples.logistic import make as logistic

LOGISTIC_SIZES = {125: 250, 250: 500, 500: 1000}
VARIANTS = {
    "M": ("modular", "gp"),
    "M-delta": ("modular", "none"),
    "I": ("integrated", "gp"),
    "I-delta": ("integrated", "none"),
}
COLOURS = {"mcmc": "#0072B2", "vi": "#D55E00"}
CHART = Path(__file__).parents[1] / "assets" / "logistic.png"


def described(run: kohlab.Run) -> Record:
    summary = run.summary()
    first = next(iter(summary["observables"].values()))
    shown = {
        k: " ± ".join(with_error(p["mean"], p["sd"])) for k, p in summary["parameters"].items()
    }
    figures = {key: first[key] for key in ("test_rmse", "test_coverage_90")}
    return {"status": summary["status"], **shown, **figures, "seconds": summary["seconds"]}


def logistic_study(size: int, method: str, out: Path) -> Record:
    tables = logistic.tables(size, LOGISTIC_SIZES[size], test=1000)
    problem = kohlab.load_problem("logistic")
    problem.observables["y"] = problem.observables["y"].model_copy(update=tables)
    run = kohlab.fit(problem, out, scheme="integrated", method=method)
    predictions, draws = run.table("predictions").query("set == 'test'"), run.table("draws")
    theta = draws[list(logistic.RANGES)].to_numpy()
    # The emulator, conditioned on the simulations alone, misses the process by the bias: 1.
    seen, emulator = tables["observations"][["t", "x"]], reopen(run).sources["y"]
    emulated = emulator.scale.restore(emulator.at(seen)(theta.mean(0)[None], None, False).mean[0])
    misses = predictions["mean"].to_numpy() - logistic.truth(**tables["test"][["t", "x"]])
    return described(run) | {
        "process_rmse": float(np.sqrt(np.mean(misses**2))),
        "largest_gap": float(np.abs(emulated - logistic.truth(**seen)).max()),
        "draws": theta.round(5).tolist(),
    }


def spot_weld(problem: Path, out: Path) -> Record:
    run = kohlab.fit(problem, out)
    return described(run) | {"below_3": float((run.table("draws")["tuning"] < 3).mean())}


def draw_contours(results: pd.DataFrame) -> None:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    panels = dict(zip(LOGISTIC_SIZES, figure.subplots(1, 3, sharex=True, sharey=True), strict=True))
    grid = np.meshgrid(np.linspace(0.8, 1.3, 120), np.linspace(1.58, 1.92, 120))
    for (_, size, method), draws in zip(results["cell"], results["draws"], strict=True):
        density, axes = stats.gaussian_kde(np.transpose(draws), 0.5), panels[size]
        levels = np.quantile(density(np.transpose(draws)), [0.05, 0.32])
        heights = density(np.reshape(grid, (2, -1))).reshape(120, 120)
        axes.contour(*grid, heights, levels, colors=COLOURS[method])
        axes.plot([], [], color=COLOURS[method], label=method.upper())
    for size, axes in panels.items():
        axes.plot(*logistic.TRUE_PARAMETERS.values(), "k+", markersize=12, label="truth")
        axes.set(title=f"n = {size}, s = {LOGISTIC_SIZES[size]}", xlabel="θ₁")
    panels[125].set_ylabel("θ₂")
    panels[500].legend(frameon=False)
    figure.savefig(CHART, dpi=110)


def main() -> None:
    data = reference_data()
    cells = [("logistic", size, method) for size in LOGISTIC_SIZES for method in COLOURS]
    cells += [("spot-weld", "M", "mcmc")] if data else []
    cells += [("beta-decay", variant, method) for variant in VARIANTS for method in COLOURS]
    cells += [("beta-decay", "M-delta", "chi2")]
    cells += [("liquid-drop", "M", "mcmc"), ("liquid-drop", "M-delta", "chi2")]

    def measure(study: str, which: str | int, method: str) -> Record:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "run")
            if study == "logistic":
                return logistic_study(int(which), method, out)
            if study == "spot-weld":
                return spot_weld(data / "spot_weld" / "problem.toml", out)
            scheme, discrepancy = VARIANTS[str(which)]
            return described(
                kohlab.fit(study, out, scheme=scheme, discrepancy=discrepancy, method=method)
            )

    results = run_study("reproductions", cells, measure, __doc__)
    if "draws" in results:
        draw_contours(results.dropna(subset="draws"))
    show(results.drop(columns="draws", errors="ignore"))


if __name__ == "__main__":
    main()
