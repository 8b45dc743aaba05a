"""What NumPyro and PyMC both do before they sample, timed once and charged to each.

That is the emulator's fit, the mode search and a Laplace fit, by L-BFGS on JAX's autodiff, which
is a backend of both. They get the strategy that kohlab uses: a quarter of the simulations first.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from benchmarks.peers.density import Density, Emulation, Held, Model, jax_backend
from benchmarks.peers.measures import CORES, GOALS, Clock, Job, Record, best_seconds, peak_megabytes
from benchmarks.peers.rows import ROWS
from scipy import optimize

from kohlab.parallel import single_threaded_blas

__all__ = ["Start", "assert_same", "run"]

Target = Callable[[np.ndarray], tuple[float, np.ndarray]]  # a log density and its gradient

_SMALL = 300
_WORTH_THREADS = 1e-3  # seconds per gradient


@dataclass(frozen=True)
class Start:
    held: list[Held | None]
    centre: np.ndarray
    scale: np.ndarray  # samplers move z, where scores = centre + scale z: a dense mass matrix
    value: float  # the log density at the centre
    gradient: np.ndarray
    seconds_per_gradient: float
    chains: int  # one on each core, or one alone with all the threads


def assert_same(theirs: tuple[Any, Any], ours: tuple[Any, Any]) -> None:
    """Of a log density and its gradient. A smooth emulator costs both half their digits."""
    message = "The peers' model is not kohlab's"
    np.testing.assert_allclose(theirs[0], ours[0], rtol=1e-6, atol=1e-4, err_msg=message)
    largest = np.abs(ours[1]).max()
    np.testing.assert_allclose(theirs[1], ours[1], rtol=0, atol=1e-4 * largest, err_msg=message)


def run(job: Job) -> Record:
    model: Model = job.load("model")
    points, values, gradients = job.load("check")
    density, numpy = Density(model, jax_backend()), Density.in_numpy(model)
    emulations = [None if model.integrated else term.emulation for term in model.terms]
    clock = Clock()

    held: list[Held | None] = []
    for emulation in emulations:
        held.append(emulation and numpy.hold(emulation, _fit_emulator(density, emulation)))
    emulator_seconds = clock()

    evaluate, on_device = jax.jit(jax.value_and_grad(density)), jax.device_put(held)
    evaluate(points[0], on_device)
    megabytes = peak_megabytes()
    with clock.paused():
        kohlabs = jax.device_put([e and numpy.hold(e, e.kohlab_scores) for e in emulations])
        for point, *ours in zip(points, values, gradients, strict=True):
            assert_same(evaluate(point, kohlabs), tuple(ours))
        chains, each = _split(job, lambda: jax.block_until_ready(evaluate(points[0], on_device)))

    target = _bound(evaluate, on_device)
    candidates = np.random.default_rng(0).normal(0, 0.7, (32, model.dimension))
    candidates[0] = 0
    best = np.argsort([-target(point)[0] for point in candidates])[:2]
    centre = _climb(target, candidates[best], np.eye(model.dimension), 0.02)
    scale = _laplace_scale(target, centre)
    value, gradient = evaluate(centre, on_device)
    seconds = clock()
    start = Start(held, centre, scale, float(value), np.array(gradient), each, chains)
    job.save("start", start)
    return {
        "seconds": seconds,
        "emulator_seconds": emulator_seconds,
        "seconds_per_gradient": each,
        "chains": chains,
        "megabytes": megabytes,
    }


def _split(job: Job, gradient: Callable[[], Any]) -> tuple[int, float]:
    """A pilot: the number of chains that would finish sooner, and its seconds per gradient."""
    each, row = {1: best_seconds(gradient)}, ROWS[job.row]
    if each[1] < _WORTH_THREADS:
        return CORES, each[1]
    with single_threaded_blas(), ThreadPoolExecutor(CORES) as pool:
        together = best_seconds(lambda: list(pool.map(lambda _: gradient(), range(CORES))))
    each[CORES] = min(together / CORES, each.get(CORES, np.inf))
    # Every chain must warm up, and a transition is worth about one effective draw.
    return min(each.items(), key=lambda split: (split[0] * row.warmup + GOALS[0]) * split[1])


def _fit_emulator(density: Density, emulation: Emulation) -> np.ndarray:
    """Scores for each part."""
    evaluate = jax.jit(jax.value_and_grad(partial(density.emulator_density, emulation.kernel)))
    size = emulation.kohlab_scores.shape[1]

    def fit(points: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, Target]:
        target, count = _bound(evaluate, points, z), len(points)
        if count <= _SMALL:
            starts = [np.r_[-np.ones(size - 2), 0, 0], np.r_[np.zeros(size - 1), 2.5]]
            return _climb(target, starts, np.eye(size), 0.02), target
        rows = np.random.default_rng(0).permutation(count)[: count // 4]
        start, smaller = fit(points[rows], z[:, rows])
        return _climb(target, [start], _laplace_scale(smaller, start) / 2, 0.1), target

    return np.array([fit(emulation.points, z)[0] for z in emulation.outputs])


def _bound(evaluate: Callable[..., Any], *data: Any) -> Target:
    def target(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = map(np.asarray, evaluate(point, *data))
        # A finite wall makes a line search step back from a matrix that is not positive definite.
        finite = np.isfinite(value) and np.isfinite(gradient).all()
        return (float(value), gradient) if finite else (-1e8, np.zeros_like(point))

    return target


def _climb(
    target: Target, starts: Iterable[np.ndarray], scale: np.ndarray, tolerance: float
) -> np.ndarray:
    """The highest point that L-BFGS reaches, moving in coordinates whitened by `scale`."""

    def loss(z: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = target(scale @ z)
        return -value, -gradient @ scale

    options = {"gtol": tolerance, "maxcor": 30, "maxfun": 400}
    descend = partial(optimize.minimize, loss, jac=True, method="L-BFGS-B", options=options)
    ends = [descend(np.linalg.solve(scale, start)) for start in starts]
    return scale @ min(ends, key=lambda end: end.fun).x


def _laplace_scale(target: Target, point: np.ndarray) -> np.ndarray:
    """From differences of the gradient, which is quicker than compiling a Hessian."""
    hessian = optimize.approx_fprime(point, lambda near: -target(near)[1], 1e-4)
    curvatures, axes = np.linalg.eigh(hessian + hessian.T)
    return axes / np.sqrt(np.maximum(curvatures / 2, 0.5))  # the prior alone has 1
