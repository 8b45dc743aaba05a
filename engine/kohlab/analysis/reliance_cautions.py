"""What a verdict says of the things that an answer rests on."""

from kohlab.analysis.reliance import WIDENED
from kohlab.data.types import Dataset
from kohlab.phrases import listed
from kohlab.rounding import value_of
from kohlab.runs.summary import Findings, Reliance

__all__ = ["reliance_cautions"]

# A width that δ's prior alone adds errs on the safe side, and most exact simulators have some.
# From this factor on, it leaves nothing of what the data say.
_DROWNED = 100.0
_MOST_NAMED = 3


def reliance_cautions(summary: Findings, dataset: Dataset) -> tuple[list[str], list[str]]:
    """Those that keep a fit from being plainly good, and remarks that do not."""
    if not (found := summary["diagnostics"].get("reliance")):
        return [], []
    cautions = [*_misses(found, dataset)]
    for name, own in found["scatter"].items():
        worst = zip(own["worst"], own["pulls"], strict=True)
        points = "; ".join(f"{label} ({pull:+.1f} errors)" for label, pull in worst)
        cautions.append(
            f"The scatter of {name} is {_rounded(own['ratio'])} times its reported errors. "
            f"Check those, and the worst points: {points.replace('(-', '(−')}."
        )
    if names := [name for name in found["unfollowed"] if name in found["misses"]]:
        cautions.append(
            f"The discrepancy cannot follow the data of {listed(names)}, so this need not be "
            "the L2 projection. Spread the inputs evenly, as by their logarithm, and fit "
            "observables that prefer different parameters apart."
        )
    if names := found.get("open_size", []):
        cautions.append(
            f"The data leave the discrepancy's size open, so all errors rest on the prior of "
            f"{listed(names)}, and may be far too small. Give it the range that physics supports."
        )
    if names := found["unlearnt"]:
        what = "its prior" if len(names) == 1 else "their priors"
        cautions.append(f"The data taught nothing about {listed(names)}: you would quote {what}.")
    factors = {
        name: (summary["parameters"][name]["sd"] or 0) / own["sd"]
        for name, own in found["without_discrepancy"].items()
        if own["sd"]
    }
    widened = sorted((n for n in factors if factors[n] > WIDENED), key=lambda n: -factors[n])
    if not widened:
        return cautions, []
    plain = found["without_discrepancy"]
    results = (f"{n} = {value_of(plain[n]['mean'], plain[n]['sd'])}" for n in widened)
    most = factors[widened[0]]
    remark = (
        f"The data show no discrepancy, and its prior alone widens {listed(widened, _MOST_NAMED)} "
        f"{'up to ' * (len(widened) > 1)}{_rounded(most)} times. If the simulator is exact, "
        f"{listed(results, _MOST_NAMED)}."
    )
    return ([*cautions, remark], []) if most > _DROWNED else (cautions, [remark])


def _misses(found: Reliance, dataset: Dataset) -> list[str]:
    misses, best, problem = found["misses"], found["best_fit"], dataset.problem
    if not misses:
        return []
    reported = all(dataset.observables[name].observations.error.any() for name in misses)
    unit = "errors (rms)" if reported else "times the scatter"
    size = f"{'up to ' * (len(misses) > 1)}{_rounded(max(misses.values()))} {unit}"
    opening = f"The simulator misses {listed(misses, _MOST_NAMED)} by {size}"
    if not best:
        return [f"{opening}."]
    names, one = listed(best, _MOST_NAMED), len(best) == 1
    if all(
        problem.discrepancy_of(name) == "gp" and problem.observables[name].discrepancy_size
        for name in misses
    ):
        values = listed((f"{name} = {value:.3g}" for name, value in best.items()), _MOST_NAMED)
        return [
            f"{opening}, even at its best fit, {values}. So {names} rest{'s' * one} on the size "
            "that you gave the discrepancy. The robustness test shows how much."
        ]
    fits = "is the value that fits" if one else "are the values that fit"
    advice = "If you know where the simulator holds, give the discrepancy a size."
    if any(problem.discrepancy_of(name) == "none" for name in misses):
        advice = "Allow for a discrepancy."
    return [f"{opening}, so {names} {fits}, and need not be physical. {advice}"]


def _rounded(factor: float) -> str:
    return f"{float(f'{factor:.2g}'):,.10g}"
