"""Spread array work over the cores. NumPy and SciPy release the GIL, so threads are enough."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(CORES, int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or CORES))
WORTH_A_THREAD = 500_000  # Cells read. Below this, waking a thread costs more than it saves.
CELLS_IN_CACHE = 2**17
FEWEST_BLOCKS = 4

T = TypeVar("T")
_this_thread = threading.local()


def in_row_blocks[T](task: Callable[[slice], T], shape: tuple[int, ...], cells_read: int) -> list[T]:
    """`task`'s results on slices of the rows of a matrix, small enough to stay in cache, and run side by side.

    The slices do not depend on the number of cores, so neither does any rounding.
    """
    rows, columns = shape
    if cells_read < WORTH_A_THREAD or getattr(_this_thread, "in_a_block", False):
        return [task(slice(0, rows))]
    step = min(max(CELLS_IN_CACHE // columns, 256), -(-rows // FEWEST_BLOCKS))
    firsts, results = iter(range(0, rows, step)), {}

    def drain() -> None:
        _this_thread.in_a_block = True
        try:
            for first in firsts:  # The threads share one iterator, so a hub's slow block holds nobody up.
                results[first] = task(slice(first, first + step))
        finally:
            _this_thread.in_a_block = False

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(THREADS - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[first] for first in sorted(results)]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's threads spin while they wait. They starve ours, and on a busy machine they stall small products."""
    if getattr(_this_thread, "limited", False) or getattr(_this_thread, "in_a_block", False):
        yield
        return
    _this_thread.limited = True
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _this_thread.limited = False


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:  # One for each process: threads do not survive a fork.
    return ThreadPoolExecutor(THREADS)
