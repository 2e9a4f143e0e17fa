"""A Grid that hands over each reply as it arrives, and knows which site sent it."""

import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from flwr.app import Error, Message, Metadata, RecordDict
from flwr.app.message import make_message
from flwr.common.constant import ErrorCode
from flwr.serverapp import Grid

from umbel.errors import RunError

POLL_SECONDS = 0.1
MOST_IN_FLIGHT = 128  # Bounds the memory that queued models and uploads take.


class Dispatcher(Grid):
    """Wraps a run's Grid. Each request's `group_id` names its site, and its reply is given the same."""

    def __init__(self, grid: Grid) -> None:
        self._grid, self._asked = grid, dict[str, Metadata]()

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterator[Message]:
        """Send each request once its node is online, and yield replies until the time is up."""
        deadline = time.monotonic() + (timeout or float("inf"))
        waiting, self._asked = list(messages), {}
        while (waiting or self._asked) and time.monotonic() < deadline:
            online = set(self.get_node_ids())
            if len(self._asked) <= MOST_IN_FLIGHT // 2:
                ready = (message for message in waiting if message.metadata.dst_node_id in online)
                if batch := list(islice(ready, MOST_IN_FLIGHT - len(self._asked))):
                    self.push_messages(batch)
                    sent = {message.metadata.group_id for message in batch}
                    waiting = [message for message in waiting if message.metadata.group_id not in sent]
            replies = [*self.pull_messages(), *self._give_up_on_all_but(online)]
            yield from replies
            if not replies:
                time.sleep(POLL_SECONDS)

    def _give_up_on_all_but(self, online: set[int]) -> Iterator[Message]:
        """Flower marks a node offline after two missed heartbeats, and leaves its requests unanswered."""
        for request in [id for id, asked in self._asked.items() if asked.dst_node_id not in online]:
            empty = make_message(self._asked.pop(request), RecordDict())
            yield Message(Error(ErrorCode.NODE_UNAVAILABLE), reply_to=empty)

    def get_node_ids(self) -> Iterable[int]:
        return self._grid.get_node_ids()

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        """The requests' ids. That of a request which Flower turned down is empty."""
        requests = list(messages)
        ids = list(self._grid.push_messages(requests))
        self._asked |= {id: request.metadata for id, request in zip(ids, requests, strict=True) if id}
        return ids

    def pull_messages(
        self, reply_to_message_ids: Iterable[str] | None = None, *, message_ids: Iterable[str] | None = None
    ) -> list[Message]:
        """The first reply to each request, if it is from the node that was asked. Flower checks neither."""
        replies, wanted = [], list(reply_to_message_ids or message_ids or self._asked)
        for reply in self._grid.pull_messages(wanted) if wanted else []:
            asked = self._asked.get(request := reply.metadata.reply_to_message_id)
            if asked and asked.dst_node_id == reply.metadata.src_node_id:
                reply.metadata.group_id = self._asked.pop(
                    request
                ).group_id  # Our record, not the site's word.
                replies.append(reply)
        return replies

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
