"""NumPyro's entry: NUTS."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from benchmarks.peers.chains import Chain, follow, limit_threads
from benchmarks.peers.density import Density, jax_backend
from benchmarks.peers.measures import Clock, Job, Record
from benchmarks.peers.rows import ROWS
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo

__all__ = ["run"]


def run(job: Job) -> Record:
    """The kernel is driven directly, so that warm-up and sampling share one compilation."""
    density, start = Density(job.load("model"), jax_backend()), job.load("start")
    limit_threads(start)
    row, clock = ROWS[job.row], Clock()
    held, batch = jax.device_put(start.held), 50 if start.seconds_per_gradient < 5e-4 else 1
    initialise, transition = hmc(
        potential_fn_gen=lambda held: lambda z: -density(start.centre + start.scale @ z, held)
    )

    @jax.jit
    def begin(seed: Any, held: Any) -> Any:
        # The density at the mode is known, which spares compiling it once more.
        mode = np.zeros_like(start.centre), np.float64(-start.value), -start.gradient @ start.scale
        return initialise(
            ParamInfo(*map(jnp.asarray, mode)),
            row.warmup,
            step_size=0.5,
            dense_mass=row.adapt_mass,
            adapt_mass_matrix=row.adapt_mass,
            trajectory_length=None,
            model_args=(held,),
            rng_key=jax.random.PRNGKey(seed),
        )

    def advance(state: Any, held: Any) -> Any:
        def step(state: Any, _: None) -> Any:
            state = transition(state, model_args=(held,))
            return state, state.z

        return jax.lax.scan(step, state, length=batch)

    rng = np.random.default_rng(job.seed)
    states = [begin(rng.integers(2**31), held) for _ in range(start.chains)]
    compiled = jax.jit(advance).lower(states[0], held).compile()
    batches: list[list[Any]] = [[] for _ in states]
    stopping = threading.Event()

    def work(state: Any, done: list[Any]) -> None:
        while not stopping.is_set():
            state, made = compiled(state, held)
            done.append(np.array(made))

    def peek() -> list[Chain]:
        return [np.concatenate(list(done)) for done in batches] if all(batches) else []

    with ThreadPoolExecutor(start.chains) as pool:
        running = pool.map(work, states, batches)

        def stop() -> None:
            stopping.set()
            list(running)

        try:
            return follow(job, density.model, start, clock, peek, stop)
        finally:
            stopping.set()
