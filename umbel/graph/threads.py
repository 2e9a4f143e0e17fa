"""Spread array work over the cores. NumPy and SciPy release the GIL, so threads are enough."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(CORES, int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or CORES))
WORTH_A_THREAD = 1_000_000  # Multiply-adds. Below this, waking a thread costs more than it saves.


@cache
def _pool(process: int) -> ThreadPoolExecutor:  # One for each process: threads do not survive a fork.
    return ThreadPoolExecutor(THREADS)


def run_blocks(task: Callable[[int], None], blocks: int, work: int) -> None:
    """Call `task(0)` to `task(blocks - 1)`, side by side if `work` is large enough to pay for it."""
    threaded = THREADS > 1 and blocks > 1 and work > WORTH_A_THREAD
    list((_pool(os.getpid()).map if threaded else map)(task, range(blocks)))
