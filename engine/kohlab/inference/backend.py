"""TensorFlow Probability, imported quietly, and the bridge from its graphs to a NumPy density.

Each graph is traced once per process, for any number of chains and dimensions and any density.
"""

import os
import threading
from collections.abc import Callable
from contextvars import copy_context
from typing import Any

import numpy as np

from kohlab.arrays import Array

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import tensorflow as tf
import tensorflow_probability as tfp

__all__ = ["Density", "bridged", "differentiable", "graph", "run", "seed_from", "tf", "tfp"]

Density = Callable[[Array], tuple[Array, Array]]

# The density of each graph now running, by the id of the thread that runs it.
_densities: dict[int, Density] = {}


def graph(*ranks: int) -> Callable[[Callable[..., Any]], Any]:
    """Trace a function of a density's key, a seed, and float64 tensors of the given ranks."""
    signature = [tf.TensorSpec([], tf.int64), tf.TensorSpec([2], tf.int32)]
    signature += [tf.TensorSpec([None] * rank, tf.float64) for rank in ranks]
    return lambda function: tf.function(function, input_signature=signature, autograph=False)


def bridged(key: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
    """Inside a graph, the density that `run` was given."""
    return differentiable(lambda points, key: _densities[int(key)](points), key)


def differentiable(
    density: Callable[..., tuple[Array, Array]], *more: tf.Tensor
) -> Callable[[tf.Tensor], tf.Tensor]:
    """A NumPy density of points [batch, dimension] as a TensorFlow function with its gradient."""

    @tf.custom_gradient
    def log_density(points: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        values, gradients = tf.numpy_function(density, [points, *more], [tf.float64] * 2)
        values.set_shape(points.shape[:1])
        gradients.set_shape(points.shape)
        return values, lambda upstream: upstream[:, None] * gradients

    return log_density


def seed_from(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**31, size=2, dtype=np.int32)


def run(function: Any, density: Density | None, seed: np.ndarray, *arrays: Any) -> list[Array]:
    """Call a graph. An exception in the density comes out as itself, not wrapped by TensorFlow."""
    failures: list[BaseException] = []
    context = copy_context()  # the density runs on a thread of TensorFlow's, but for the caller

    def guarded(points: Array) -> tuple[Array, Array]:
        try:
            if density and not failures:
                return context.run(density, points)
        except BaseException as error:
            failures.append(error)
        return np.full(len(points), -np.inf), np.zeros_like(points)

    key = threading.get_ident()
    _densities[key] = guarded
    try:
        # TensorFlow's own threads would only spin while the density works, and take its cores.
        with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
            results = function(np.int64(key), seed, *(np.asarray(a, np.float64) for a in arrays))
    finally:
        del _densities[key]
    if failures:
        raise failures[0]
    return [result.numpy() for result in results]
