"""The results as Markdown tables, and the headline as a bar chart."""

from importlib.metadata import version
from pathlib import Path
from statistics import median

import numpy as np
from benchmarks.peers.measures import ELBO_TOLERANCE, Record, hardware, markdown
from benchmarks.peers.results import LEAST_ESS, OUTPACED, Results, Score
from benchmarks.peers.rows import ROWS, Row

__all__ = ["draw", "tables"]

_NAMES = {"kohlab": "kohlab", "numpyro": "NumPyro", "pymc": "PyMC + nutpie", "surmise": "surmise"}
_MARKS = {"measured": "", "extended": " †", "borrowed": " ‡", "credited": " §", "unfinished": " §"}
_MOST_SHIFT, _MOST_RATIO = 0.3, 1.5  # wide enough for the few effective draws of a capped peer
_NOTES = f"""\
Figures are medians over seeds, with ranges in brackets. A peer samples until it has kohlab's ESS.
VI is timed until it first comes within {ELBO_TOLERANCE} of kohlab's final ELBO. A peer agrees if
every mean is within {_MOST_SHIFT} sd of kohlab's and every sd within a factor {_MOST_RATIO}; the
worst are shown, and its speed counts either way. NumPyro and PyMC are handed kohlab's scaled tables
and its choice of emulator at no cost. surmise fits its own model. Its chains swap places at every
step, which inflates the usual ESS, so its ESS is taken from their average. Memory includes imports.

- † Extrapolated: its sampling or emulator fit was stopped at the cap, and extended at its own rate.
- ‡ Extrapolated: under {LEAST_ESS} effective draws fit within the cap. Set-up and seconds per
  gradient are measured on this problem, and the count of gradients on the easier one named. Where
  not even the warm-up could end, its mode search is free.
- § Stopped short, and credited with {LEAST_ESS} effective draws or with the ELBO, so it is slower
  than shown."""


def tables(results: Results) -> str:
    headline, details = [], []
    for row in ROWS.values():
        if fastest := _fastest(results, row):
            peer, ratio, mark = fastest
            complete = all(results.seeds(row.name, name) for name in row.peers)
            met = "no" if ratio < row.aim else "yes" if complete else "a peer is missing"
            figures = [f"{ratio:.1f}×{mark}", f"{row.aim}×", met, _agreement(results, row, peer)[0]]
            headline.append([row.title, _NAMES[peer], *figures])
        else:
            headline.append([row.title, f"not run: {row.skipped or 'no results'}", *[""] * 4])
        if (row.name, "kohlab", 0) in results.records:
            details += [_detail(results, row, name) for name in ("kohlab", *row.peers)]
    caps = {r["cap"] for r in results.records.values() if r["contestant"] != "kohlab"}
    libraries = ("tensorflow-probability", "jax", "numpyro", "pymc", "nutpie", "surmise")
    columns = ["Work", "Library", "Seeds", "Seconds", "ESS", "ESS/s", "Peak MB"]
    return "\n\n".join(
        [
            markdown(
                ["Work", "Fastest peer", "kohlab is faster by", "Aim", "Met", "Agrees"], headline
            ),
            markdown([*columns, "Agrees", "Δ mean / sd", "sd ratio", "Note"], details),
            _NOTES,
            f"{hardware()}; {', '.join(f'{name} {version(name)}' for name in libraries)}. "
            f"Cap: {' or '.join(f'{cap:g} s' for cap in sorted(caps)) or 'none'}.",
        ]
    )


def draw(results: Results, path: Path) -> bool:
    """Whether there was anything to draw."""
    from matplotlib.figure import Figure

    bars = [(row, *best) for row in ROWS.values() if (best := _fastest(results, row))]
    if not bars:
        return False
    bars.sort(key=lambda bar: bar[2])
    figure = Figure(figsize=(8, 1.5 + 0.38 * len(bars)), dpi=160, layout="constrained")
    figure.get_layout_engine().set(w_pad=0.15, h_pad=0.08)
    axes, longest = figure.subplots(), max(bars[-1][2], 1.0)
    for position, (row, peer, ratio, mark) in enumerate(bars):
        axes.barh(position, ratio, 0.66, color="#56B4E9" if mark else "#0072B2")
        label = f"{ratio:.1f}× {_NAMES[peer]}{' *' if mark else ''}"
        label += ", whose posterior differs" * (_agreement(results, row, peer)[0] == "no")
        axes.text(max(ratio, 1) + 0.012 * longest, position, label, va="center", fontsize=9.5)
    axes.axvline(1, color="#1D2733", linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(bars)), [bar[0].title for bar in bars])
    axes.set_xlim(0, 1.5 * longest)
    axes.set_xlabel("Times faster: effective draws per second, or time to the same ELBO")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    figure.suptitle("kohlab against the fastest peer", weight="bold")
    note = "* The peer's time is extrapolated from a shorter run.  " * any(bar[3] for bar in bars)
    figure.supxlabel(f"{note}{hardware()}.", fontsize=8, color="#5B6573")
    figure.savefig(path)
    return True


def _scores(results: Results, row: Row, contestant: str) -> list[Score]:
    scores = (results.score(row, contestant, seed) for seed in results.seeds(row.name, contestant))
    return [score for score in scores if score]


def _mark(scores: list[Score]) -> str:
    return "".join(sorted({_MARKS[score.how] for score in scores}))


def _fastest(results: Results, row: Row) -> tuple[str, float, str] | None:
    """The peer, kohlab's speed as a multiple of its, and how that was got."""
    scores = {name: _scores(results, row, name) for name in ("kohlab", *row.peers)}
    speeds = {name: median(s.speed for s in some) for name, some in scores.items() if some}
    ours = speeds.pop("kohlab", None)
    if ours is None or not speeds:
        return None
    peer = max(speeds, key=speeds.__getitem__)
    return peer, ours / speeds[peer], _mark(scores[peer])


def _detail(results: Results, row: Row, name: str) -> list[str]:
    first, scores = [row.title * (name == "kohlab"), _NAMES[name]], _scores(results, row, name)
    if not scores:
        return [
            *first,
            *[""] * 8,
            "failed" if (row.name, name, 0) in results.records else "not run",
        ]
    records = results.finished(row.name, name)
    notes = sorted({f"gradients as in {score.lender}" for score in scores if score.lender})
    if name == "kohlab" and row.method == "vi":
        notes.append(f"whole fit {median(record['seconds'] for record in records):.1f} s")
    elif name == "kohlab":
        notes += sorted({record["status"].replace("_", " ") for record in records} - {"converged"})
    elif len(scores) == 1 and results.outpaced(row, name):
        notes.append(f"one seed: over {OUTPACED} times slower than the fastest peer")
    if name == "surmise":
        apparent = median(record["apparent_ess"] / record["seconds"] for record in records)
        notes.append(f"{apparent:.3g} a second by the usual ESS")
    memory = [max(r["megabytes"], r.get("preparation", r)["megabytes"]) for r in records]
    sampled = [f"{median(score.ess for score in scores):,.0f}", _spread([s.speed for s in scores])]
    return [
        *first,
        str(len(scores)),
        _spread([score.seconds for score in scores]) + _mark(scores),
        *(["", ""] if row.method == "vi" else sampled),
        f"{median(memory):,.0f}",
        *([""] * 3 if name == "kohlab" else _agreement(results, row, name)),
        "; ".join(notes),
    ]


def _agreement(results: Results, row: Row, peer: str) -> list[str]:
    """A verdict, the worst shift of a mean, and the worst ratio of sds."""
    theirs = [record for record in results.finished(row.name, peer) if "means" in record]
    if sum(record.get("ess", np.inf) for record in theirs) < LEAST_ESS:
        return ["too few draws", "", ""]
    (our_mean, our_sd), (mean, sd) = _pooled(results.finished(row.name, "kohlab")), _pooled(theirs)
    shift = np.abs((mean - our_mean) / our_sd).max()
    ratio = max(sd / our_sd, key=lambda ratio: abs(np.log(ratio)))
    agrees = shift <= _MOST_SHIFT and 1 / _MOST_RATIO <= ratio <= _MOST_RATIO
    verdict = "its own model" if peer == "surmise" else "yes" if agrees else "no"
    return [verdict, f"{shift:.2f}", f"{ratio:.2f}"]


def _pooled(records: list[Record]) -> tuple[np.ndarray, np.ndarray]:
    """Means and sds over all seeds, which may have found different modes."""
    means, sds = (np.array([record[key] for record in records]) for key in ("means", "sds"))
    return means.mean(0), np.sqrt((sds**2).mean(0) + means.var(0))


def _spread(values: list[float]) -> str:
    low, middle, high = (
        f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        for value in (min(values), median(values), max(values))
    )
    return f"{middle} ({low}–{high})" if len(values) > 1 else middle
