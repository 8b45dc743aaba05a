"""The means and sds of the hard posteriors, by methods that share no code with kohlab.

`python -m benchmarks.hard.answers` writes those that answers.json lacks.
"""

import itertools
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from benchmarks.hard.problems import NAMES, Hard, hard
from scipy import special, stats

SAVED = Path(__file__).with_name("answers.json")
WALKERS = 400

Moments = tuple[np.ndarray, np.ndarray]


def covariances(own: Hard, length: np.ndarray, sd: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """Of the default δ and σ, which are given in scaled units."""
    gaps = np.abs(own.x[:, None] - own.x) / np.ptp(own.x)
    z, spread = np.sqrt(5) * gaps / length[:, None, None], np.std(own.y)
    unit = np.eye(len(own.x))
    scaled = sd[:, None, None] ** 2 * ((1 + z + z**2 / 3) * np.exp(-z) + 1e-10 * unit)
    return spread**2 * (scaled + scatter[:, None, None] ** 2 * unit) + own.error**2 * unit


def log_posterior(own: Hard, points: np.ndarray) -> np.ndarray:
    """Of θ followed, under the defaults, by ln ℓ and by δ's sd and σ, which may have any sign."""
    theta, (low, high) = points[:, : len(own.boxes)], np.transpose([*own.boxes.values()])
    misses = own.y - own.curves(theta)
    if own.defaults:
        log_length, sd, scatter = points[:, -3:].T
        lower = np.linalg.cholesky(covariances(own, np.exp(log_length.clip(-9, 9)), sd, scatter))
        whitened = np.linalg.solve(lower, misses[..., None])[..., 0]
        value = -0.5 * (whitened**2).sum(1) - np.log(np.diagonal(lower, 0, 1, 2)).sum(1)
        value -= 0.5 * (log_length**2 + (sd / 0.5) ** 2 + (scatter / 0.5) ** 2)
    else:
        value = -0.5 * ((misses / own.error) ** 2).sum(1)
    return np.where(((low < theta) & (theta < high)).all(1) & ~np.isnan(value), value, -np.inf)


def on_grid(own: Hard) -> Moments:
    """Two parameters. A posterior that fills a corner of the grid gets a finer one there."""
    edges = np.array([*own.boxes.values()], float)
    for _ in range(2):
        a, b = (np.linspace(*ends, 4001)[1::2] for ends in edges)
        heights = np.array([log_posterior(own, np.column_stack([0 * b + at, b])) for at in a])
        kept = np.nonzero(heights > heights.max() - 60)
        reached = [
            (axis[rows.min()] - 2 * np.diff(axis)[0], axis[rows.max()] + 2 * np.diff(axis)[0])
            for axis, rows in zip((a, b), kept, strict=True)
        ]
        edges = np.clip(reached, edges[:, :1], edges[:, 1:])
    points, weights = np.array([a[kept[0]], b[kept[1]]]), special.softmax(heights[kept])
    return (mean := points @ weights), np.sqrt((points - mean[:, None]) ** 2 @ weights)


def by_quadrature(own: Hard) -> Moments:
    """A linear model under a prior too wide to matter: normal, given δ's and σ's three numbers."""
    logs = np.linspace(-4, 5, 46), *[np.linspace(-22, 1, 93)] * 2
    length, sd, scatter = (np.exp(axis.ravel()) for axis in np.meshgrid(*logs))
    design = own.curves(np.eye(len(own.boxes))).T
    lower = np.linalg.cholesky(covariances(own, length, sd, scatter))
    whitened = np.linalg.solve(lower, np.column_stack([design, own.y - design @ own.truth])[None])
    upper = np.linalg.qr(whitened, mode="r")
    inverse = np.linalg.inv(upper[:, :-1, :-1])
    means = own.truth + np.matvec(inverse, upper[:, :-1, -1])
    value = -0.5 * upper[:, -1, -1] ** 2 - np.log(np.diagonal(lower, 0, 1, 2)).sum(1)
    value += np.log(np.abs(np.diagonal(inverse, 0, 1, 2))).sum(1) + stats.norm.logpdf(
        np.log(length)
    )
    weights = special.softmax(value + np.log(sd * scatter) - 2 * (sd**2 + scatter**2))
    mean = weights @ means
    return mean, np.sqrt(weights @ ((means - mean) ** 2 + (inverse**2).sum(2)))


def along_ridge(own: Hard) -> Moments:
    """Bennett5, whose ridge no ensemble travels. It is linear in b1, and b2 goes as 1 / b3."""
    b3 = np.repeat(np.linspace(0.8, 1.1, 201), 401)
    b2 = own.truth[1] - 57.24 * (1 - own.truth[2] / b3) + np.tile(np.linspace(-0.2, 0.2, 401), 201)
    shapes = own.curves(np.column_stack([np.ones_like(b2), b2, b3]))
    b1 = shapes @ own.y / (squares := np.vecdot(shapes, shapes))
    points = np.array([b1, b2, b3])
    weights = special.softmax(log_posterior(own, points.T) - np.log(squares) / 2)
    return (mean := points @ weights), np.sqrt((points - mean[:, None]) ** 2 @ weights)


def by_solving(own: Hard) -> Moments:
    """Rosenbrock's chain: each measurement gives one more parameter, with a constant Jacobian."""
    a, *gaps = np.random.default_rng(0).normal(own.y, own.error, (4_000_000, 4)).T
    b, c = a**2 + gaps[0] / 10, a**2 + gaps[1] / 10
    points = np.column_stack([a, b, c, a * b + gaps[2] / 10])
    points = points[np.isfinite(log_posterior(own, points))]
    return points.mean(0), points.std(0)


def over_periods(own: Hard) -> Moments:
    """ENSO, whose faint far modes widen an sd. Given its two periods it is linear."""
    rng, periods, linear = np.random.default_rng(0), [3, 6], [0, 1, 2, 4, 5, 7, 8]
    (low, high), points, heights = np.transpose([*own.boxes.values()]), [], []
    for pair in itertools.product(np.arange(35.125, 130, 0.25), np.arange(3.1, 35, 0.2)):
        theta = np.zeros((len(linear), len(low)))
        theta[:, periods], theta[:, linear] = pair, np.eye(len(linear))
        upper = np.linalg.qr(np.vstack([own.curves(theta), own.y]).T / own.error, mode="r")
        height = -(upper[-1, -1] ** 2) / 2 - np.log(np.abs(np.diag(upper)[:-1])).sum()
        theta = np.tile(theta[:1], (20, 1))
        noisy = upper[:-1, -1:] + rng.standard_normal((len(linear), len(theta)))
        theta[:, linear] = np.linalg.solve(upper[:-1, :-1], noisy).T
        points.append(theta[((low < theta) & (theta < high)).all(1)])
        heights.append(np.full(len(points[-1]), height))
    weights, kept = special.softmax(np.concatenate(heights)), np.vstack(points)
    return (mean := weights @ kept), np.sqrt(weights @ (kept - mean) ** 2)


def ensemble(density: Callable, start: np.ndarray, steps: int) -> np.ndarray:
    """Differential evolution (ter Braak 2006), with steps of all sizes. The later half is kept."""
    rng, half, kept = np.random.default_rng(0), WALKERS // 2, []
    points = start + 1e-7 * (np.abs(start) + 1e-3) * rng.standard_normal((WALKERS, len(start)))
    values = density(points)
    for step in range(2 * steps):
        own, others = np.roll(np.arange(WALKERS).reshape(2, half), step, 0)
        a, b = points[rng.choice(others, (2, half))]
        tried = points[own] + (a - b) * 10 ** rng.uniform(-2, 0, (half, 1))
        heights = density(tried)
        taken = heights - values[own] > -rng.exponential(size=half)
        points[own[taken]], values[own[taken]] = tried[taken], heights[taken]
        if step > steps and not step % 20:
            kept.append(points.copy())
    return np.array(kept)


def by_ensemble(own: Hard) -> Moments:
    """From the truth, whose mode with its mirror images has all the mass in these problems."""
    start = np.r_[own.truth, [0.0, 0.02, 0.02] * own.defaults]
    steps = 1500 if own.defaults else 20_000
    draws = ensemble(lambda points: log_posterior(own, points), start, steps)[..., : len(own.boxes)]
    early, late = (part.reshape(-1, len(own.boxes)) for part in np.array_split(draws, 2))
    drift = np.abs([early.mean(0) - late.mean(0), early.std(0) - late.std(0)]) / late.std(0)
    print(f"  its halves differ by {drift.max():.2f} sd")
    late = np.vstack([late[::10] @ matrix for matrix in own.symmetries] or [late])
    return late.mean(0), late.std(0)


def answer(name: str) -> dict[str, list[float]]:
    own = hard(name)
    own_ways = {"Bennett5": along_ridge, "rosenbrock": by_solving, "ENSO": over_periods}
    method = by_quadrature if own.linear else on_grid if len(own.boxes) == 2 else by_ensemble
    means, sds = own_ways.get(name, method)(own)
    return {"means": means.tolist(), "sds": sds.tolist()}


def saved() -> dict[str, dict[str, list[float]]]:
    return json.loads(SAVED.read_text(encoding="utf-8"))


if __name__ == "__main__":
    answers = saved()
    for name in (name for name in NAMES if name not in answers):
        print(name, flush=True)
        answers[name] = answer(name)
        rows = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in answers.items())
        SAVED.write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")
