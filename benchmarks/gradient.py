"""One log density with its gradient, of variant I: `python -m benchmarks.gradient`.

kohlab is timed against JAX's autodiff of the same model, and against the LAPACK calls that no dense
gradient can avoid. At one point kohlab and LAPACK have one thread, and JAX the better of one or
all. At four points all three share the cores, LAPACK perfectly.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from benchmarks.peers.density import Density, jax_backend
from benchmarks.peers.export import model_of, posterior_of, typical_scores
from benchmarks.peers.measures import CORES, best_seconds, hardware, markdown
from benchmarks.peers.preparation import assert_same
from benchmarks.peers.rows import synthetic
from scipy.linalg import lapack

from kohlab.machine import cores
from kohlab.parallel import single_threaded_blas

SIZES = [
    ("ball-drop", 30, 200),
    ("logistic", 125, 250),
    ("logistic", 25, 1000),
    ("logistic", 500, 1000),
]
CHAINS = 4


def main() -> None:
    rows = [row for size in SIZES for row in _measure(*size)]
    header = ["Observations, simulations", "Points", "kohlab", "JAX", "LAPACK"]
    print(markdown([*header, "JAX / kohlab", "kohlab / LAPACK"], rows))
    print(f"\nMilliseconds per point, the best of at least 3. {hardware()}.")


def _measure(example: str, observations: int, simulations: int) -> list[list[str]]:
    with single_threaded_blas():
        posterior = posterior_of(synthetic(example, observations, simulations), scheme="integrated")
    model, target = model_of(posterior), posterior.target()
    points, density = typical_scores(model, CHAINS), Density(model, jax_backend())
    compiled = jax.jit(jax.value_and_grad(lambda scores: density(scores, [None])))

    def autodiff(point: np.ndarray = points[0]) -> Any:
        return jax.block_until_ready(compiled(point))

    threaded = best_seconds(autodiff)
    with single_threaded_blas(), ThreadPoolExecutor(CORES) as pool:
        for point, *ours in zip(points, *target.gradients(points), strict=True):
            assert_same(autodiff(point), tuple(ours))
        floor, alone = _floor(observations + simulations), min(threaded, best_seconds(autodiff))
        times = {
            1: (best_seconds(lambda: posterior.log_density(points[:1], True)), alone, floor),
            CHAINS: (
                best_seconds(lambda: target.gradients(points)) / CHAINS,
                min(alone, best_seconds(lambda: list(pool.map(autodiff, points))) / CHAINS),
                floor / min(CHAINS, cores()),
            ),
        }
    return [
        [
            f"{observations}, {simulations}",
            str(count),
            *(f"{1000 * value:.3g}" for value in (ours, theirs, least)),
            f"{theirs / ours:.1f}×",
            f"{ours / least:.2f}×",
        ]
        for count, (ours, theirs, least) in times.items()
    ]


def _floor(size: int) -> float:
    """potrf, potrs and potri of the joint matrix, in place."""
    matrix, work = np.eye(size, order="F") + 0.5, np.empty((size, size), order="F")

    def factorise() -> None:
        factor = lapack.dpotrf(work, clean=False, overwrite_a=True)[0]
        lapack.dpotrs(factor, np.ones(size))
        lapack.dpotri(factor, overwrite_c=True)

    return best_seconds(factorise, lambda: np.copyto(work, matrix))


if __name__ == "__main__":
    main()
