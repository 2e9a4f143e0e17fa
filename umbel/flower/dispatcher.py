"""A Grid that hands over each reply as it arrives, and knows which site sent it."""

import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from flwr.app import Message
from flwr.serverapp import Grid

from umbel.errors import RunError

POLL_SECONDS = 0.05
MOST_IN_FLIGHT = 128  # Bounds the memory that queued models and uploads take.


class Dispatcher(Grid):
    """Wraps a run's Grid. Each request's `group_id` names its site, and its reply is given the same."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterator[Message]:
        """Send each request once its node is online, and yield replies until the time is up."""
        deadline = time.monotonic() + (timeout or float("inf"))
        waiting, in_flight = list(messages), dict[str, str]()
        while (waiting or in_flight) and time.monotonic() < deadline:
            if waiting and len(in_flight) <= MOST_IN_FLIGHT // 2:
                online = set(self.get_node_ids())
                ready = (message for message in waiting if message.metadata.dst_node_id in online)
                if batch := list(islice(ready, MOST_IN_FLIGHT - len(in_flight))):
                    sites = [message.metadata.group_id for message in batch]
                    in_flight |= zip(self.push_messages(batch), sites, strict=True)
                    sent = set(sites)
                    waiting = [message for message in waiting if message.metadata.group_id not in sent]
            replies = list(self.pull_messages(list(in_flight))) if in_flight else []
            for reply in replies:
                if (site := in_flight.pop(reply.metadata.reply_to_message_id, None)) is not None:
                    reply.metadata.group_id = site  # From our own record, so no site can pose as another.
                    yield reply
            if not replies:
                time.sleep(POLL_SECONDS)

    def get_node_ids(self) -> Iterable[int]:
        return self._grid.get_node_ids()

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        return self._grid.push_messages(messages)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        return self._grid.pull_messages(message_ids)

    def create_message(self, *arguments: Any, **options: Any) -> Message:
        return self._grid.create_message(*arguments, **options)

    def set_run(self, run: Any) -> None:
        self._grid.set_run(run)

    @property
    def run(self) -> Any:
        return self._grid.run


def wait_for_nodes(grid: Grid, timeout: float, fewest: int = 1, settle: float = POLL_SECONDS) -> list[int]:
    """The nodes, once none has come or gone for `settle` seconds. Some register after a ServerApp starts."""
    deadline, seen = time.monotonic() + timeout, sorted(grid.get_node_ids())
    while True:
        time.sleep(settle)
        nodes, late = sorted(grid.get_node_ids()), time.monotonic() > deadline
        if len(nodes) >= fewest and (nodes == seen or late):
            return nodes
        if late:
            raise RunError(f"Flower had {len(nodes)} of the {fewest} nodes needed after {timeout:g} seconds.")
        seen = nodes
