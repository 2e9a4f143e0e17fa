"""Say that a slow step is still at work. A quick one says nothing."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

FIRST_WORD, LONGEST_SILENCE = 3.0, 30.0  # Seconds.


@contextmanager
def step(doing: str) -> Iterator[None]:
    if not log.isEnabledFor(logging.INFO):
        yield
        return
    start, done = time.monotonic(), threading.Event()

    def report() -> None:
        while not done.wait(min(max(time.monotonic() - start, FIRST_WORD), LONGEST_SILENCE)):
            log.info("%s… %.0f s", doing, time.monotonic() - start)

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()
