"""The results as Markdown tables, and the headline as a bar chart."""

from pathlib import Path

import numpy as np
from benchmarks.peers.measures import GOALS, hardware, markdown
from benchmarks.peers.results import NUTS_PEERS, PEERS, Results, Time
from benchmarks.peers.rows import ROWS

__all__ = ["draw", "ratio", "tables"]

_NAMES = dict(zip(PEERS, ["PyMC", "NumPyro", "emcee", "nautilus", "pocoMC"], strict=True))
_COLOURS = "#0072B2", "#56B4E9"


def tables(results: Results) -> str:
    parts = []
    for goal in GOALS:
        entries = [f"kohlab-{goal}", *PEERS]
        lines = [
            [
                row.title,
                *(_seconds(results.time(name, entry, goal)) for entry in entries),
                ratio(results, name, goal)[1],
            ]
            for name, row in ROWS.items()
        ]
        parts.append(markdown([f"To {goal:,}", "kohlab", *_NAMES.values(), "Ratio"], lines))
    lines = [
        [row.title, _seconds(ours), _seconds(theirs[1])]
        for name, row in ROWS.items()
        if (ours := results.time(name, "kohlab-hmc", GOALS[0]))
        and (theirs := results.fastest(name, GOALS[0], NUTS_PEERS))
    ]
    parts.append(markdown([f"NUTS to {GOALS[0]}", "kohlab's hmc", "The faster peer"], lines))
    lines = [[row.title, *(_gap(results, name, p) for p in PEERS)] for name, row in ROWS.items()]
    parts.append(markdown(["Worst gap of a mean or an sd, in sds", *_NAMES.values()], lines))
    return "\n\n".join([*parts, hardware()])


def draw(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    rows = {name: row for name, row in ROWS.items() if results.fastest(name, GOALS[0])}
    figure = Figure(figsize=(8, 1.5 + 0.55 * len(rows)), dpi=160, layout="constrained")
    axes = figure.subplots()
    for side, (goal, colour) in enumerate(zip(GOALS, _COLOURS, strict=True)):
        ratios, labels = zip(*(ratio(results, name, goal) for name in rows), strict=True)
        places = np.arange(len(rows)) + 0.4 * side - 0.2
        bars = axes.barh(places, ratios, 0.38, color=colour, label=f"to {goal:,} effective draws")
        axes.bar_label(bars, labels, padding=4, fontsize=9)
    axes.axvline(1, color="#1D2733", linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(rows)), [row.title for row in rows.values()])
    axes.invert_yaxis()
    axes.margins(x=0.25)
    axes.set_xlabel("The fastest peer's time, over kohlab's")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    note = f"“Over”: no peer had ended when it was stopped. {hardware()}."
    figure.supxlabel(note, fontsize=8, color="#5B6573")
    figure.savefig(path)


def _seconds(time: Time | None) -> str:
    return (
        f"{'' if time.reached else '> '}{time.seconds:.{int(time.seconds < 10)}f}" if time else ""
    )


def ratio(results: Results, row: str, goal: int) -> tuple[float, str]:
    ours, best = results.time(row, f"kohlab-{goal}", goal), results.fastest(row, goal)
    if not (ours and ours.reached and best):
        return 0.0, ""
    times = best[1].seconds / ours.seconds
    if best[1].reached:
        return times, f"{times:.1f}× {_NAMES[best[0]]}"
    return times, f"over {np.floor(10 * times) / 10:.1f}×"


def _gap(results: Results, row: str, peer: str) -> str:
    ours = results.of(row, f"kohlab-{GOALS[-1]}")
    theirs = [record for record in results.of(row, peer) if record["reached"]]
    if not (ours and theirs):
        return ""
    gaps = [np.subtract(their[key], ours[0][key]) for their in theirs for key in ("means", "sds")]
    return f"{np.abs(np.divide(gaps, ours[0]['sds'])).max():.2f}"
