"""Seconds spent, by stage."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter


class Stopwatch:
    def __init__(self, clock: Callable[[], float] = perf_counter) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._clock, self._started = clock, clock()

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        """Add the block's time to `stage`."""
        started = self._clock()
        try:
            yield
        finally:
            self.seconds[stage] += self._clock() - started

    @property
    def total(self) -> float:
        return self._clock() - self._started
