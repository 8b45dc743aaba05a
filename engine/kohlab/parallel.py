"""Use of several cores: threads over independent pieces, each with single-threaded BLAS.

The pieces never depend on the number of cores, so neither do the results.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

from kohlab.machine import cores

__all__ = ["map_threads", "single_threaded_blas", "ticking"]


# Below this many seconds of array work per call, threads only fight over the interpreter.
_WORTH_A_THREAD = 4e-4
_tick: ContextVar[Callable[[], None] | None] = ContextVar("tick", default=None)
# Work of the pool must never wait for the pool, whose threads may all be waiting likewise.
_in_pool = ContextVar("in_pool", default=False)


def single_threaded_blas() -> AbstractContextManager[Any]:
    return _controller().limit(limits=1, user_api="blas")


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], cost: float = 1.0
) -> list[Result]:
    """`map`, on threads where `cost`, the seconds of each array operation, makes that pay."""
    items = list(items)
    if tick := _tick.get():
        function = partial(_after_tick, tick, function)
    small = len(items) < 2 or cost < _WORTH_A_THREAD
    if small or _in_pool.get() or cores() == 1:
        return [function(item) for item in items]
    return list(_pool().map(function, items))


@contextmanager
def ticking(tick: Callable[[], None]) -> Iterator[None]:
    """Within this, `map_threads` calls `tick` before each piece, however deep it is nested."""
    token = _tick.set(tick)
    try:
        yield
    finally:
        _tick.reset(token)


def _after_tick[Item, Result](
    tick: Callable[[], None], function: Callable[[Item], Result], item: Item
) -> Result:
    tick()
    with ticking(tick):
        return function(item)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "kohlab-compute", _in_pool.set, (True,))


@cache
def _controller() -> ThreadpoolController:
    # Freeing one large block makes glibc keep, and not unmap, all smaller ones. Without it, page
    # faults on temporary matrices take a sixth of the time.
    np.empty(31 * 2**20, np.uint8)
    return ThreadpoolController()
