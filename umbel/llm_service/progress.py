"""Progress of a long step, as occasional log lines."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from time import monotonic

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 5


class Progress:
    def __init__(self, step: str, total: int) -> None:
        self.step, self.total, self.done = step, total, 0
        self.started = self.logged = monotonic()

    def advance(self, amount: int = 1) -> None:
        self.done += amount
        if (now := monotonic()) - self.logged >= SECONDS_BETWEEN_LINES:
            self.logged = now
            log.info("%s: %d of %d after %.0f s", self.step, self.done, self.total, now - self.started)


@contextmanager
def heartbeat(step: str) -> Iterator[None]:
    """For a step that cannot be counted, being one call to a library. It also serves as a decorator."""
    done, started = Event(), monotonic()

    def beat() -> None:
        while not done.wait(SECONDS_BETWEEN_LINES):
            log.info("%s: %.0f s so far", step, monotonic() - started)

    Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
