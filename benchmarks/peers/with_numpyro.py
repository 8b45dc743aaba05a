"""NumPyro's entries: NUTS, and SVI with a full-rank normal."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from benchmarks.peers.chains import Chain, follow, limit_threads, tree_depth
from benchmarks.peers.density import Density, jax_backend
from benchmarks.peers.measures import (
    ELBO_TOLERANCE,
    Clock,
    Job,
    Record,
    elbo,
    peak_megabytes,
)
from benchmarks.peers.preparation import Start
from benchmarks.peers.rows import ROWS
from numpyro import distributions
from numpyro.infer import SVI, Trace_ELBO, init_to_value
from numpyro.infer.autoguide import AutoMultivariateNormal
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo

__all__ = ["run"]

# From the Laplace fit, this reached the highest ELBO in 50 and in 200 steps of rates 0.01 to 0.05.
SVI_RATE, SVI_HALVING_STEPS = 0.01, 300


def run(job: Job) -> Record:
    density, start = Density(job.load("model"), jax_backend()), job.load("start")
    limit_threads(start)
    return (_svi if ROWS[job.row].method == "vi" else _nuts)(job, density, start)


def _nuts(job: Job, density: Density, start: Start) -> Record:
    """The kernel is driven directly, so that warm-up and sampling share one compilation."""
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
            max_tree_depth=tree_depth(start),
            trajectory_length=None,
            model_args=(held,),
            rng_key=jax.random.PRNGKey(seed),
        )

    def advance(state: Any, held: Any) -> Any:
        def step(state: Any, _: None) -> Any:
            state = transition(state, model_args=(held,))
            return state, (state.z, state.num_steps)

        return jax.lax.scan(step, state, length=batch)

    rng = np.random.default_rng(job.seed)
    states = [begin(rng.integers(2**31), held) for _ in range(start.chains)]
    compiled = jax.jit(advance).lower(states[0], held).compile()
    batches: list[list[Any]] = [[] for _ in states]
    stopping = threading.Event()

    def work(state: Any, done: list[Any]) -> None:
        while not stopping.is_set():
            state, made = compiled(state, held)
            done.append([np.array(array) for array in made])

    def peek() -> list[Chain]:
        made = [tuple(map(np.concatenate, zip(*list(done), strict=True))) for done in batches]
        return made if all(made) else []

    with ThreadPoolExecutor(start.chains) as pool:
        running = pool.map(work, states, batches)

        def stop() -> list[Chain]:
            stopping.set()
            list(running)
            return peek()

        try:
            return follow(job, density.model, start, clock, peek, stop)
        finally:
            stopping.set()


def _svi(job: Job, density: Density, start: Start) -> Record:
    """It starts from the Laplace fit, as kohlab does, and moves in that fit's coordinates."""
    clock, size = Clock(), len(start.centre)

    def model() -> None:
        z = numpyro.sample("z", distributions.Normal().expand([size]).to_event().mask(False))
        numpyro.factor("posterior", density(start.centre + start.scale @ z, start.held))

    guide = AutoMultivariateNormal(
        model, init_loc_fn=init_to_value(values={"z": jnp.zeros(size)}), init_scale=1.0
    )
    optimiser = numpyro.optim.Adam(lambda step: SVI_RATE / (1 + step / SVI_HALVING_STEPS))
    svi = SVI(model, guide, optimiser, Trace_ELBO())
    with clock.paused():
        # This compiles the gradient again, for which the mode search has already paid.
        state = jax.jit(svi.init)(jax.random.PRNGKey(job.seed))
    update, value = jax.jit(svi.update), jax.jit(lambda x: density(x, start.held))

    steps, elbos, megabytes = 0, [], 0.0
    while clock() < job.cap:
        for _ in range(max(20, steps // 3)):
            state, _ = update(state)
            steps += 1
        seconds, megabytes = clock(), megabytes or peak_megabytes()
        with clock.paused():
            q = guide.get_posterior(svi.get_params(state))
            mean = start.centre + start.scale @ np.array(q.loc)
            scale = start.scale @ np.array(q.scale_tril)
            height = elbo(lambda points: np.array([value(x) for x in points]), mean, scale)
        elbos.append((seconds, height))
        if height >= job.goal - ELBO_TOLERANCE:
            break
    count = len(density.model.names)
    scores = np.random.default_rng(0).multivariate_normal(mean, scale @ scale.T, 4000)
    draws = Density.in_numpy(density.model).theta(scores[:, :count])
    return {
        "seconds": seconds,
        "steps": steps,
        "elbos": elbos,
        "megabytes": megabytes,
        "means": draws.mean(0).tolist(),
        "sds": draws.std(0).tolist(),
    }
