"""Progress of a long step, as occasional log lines."""

import logging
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
