"""Rounds of training: any Flower strategy, over a grid whose nodes are the sites."""

import logging
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from statistics import mode
from typing import Any
from uuid import uuid4

import numpy as np
from flwr.app import Message, MessageType, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy
from flwr.supercore.task_identity import TaskIdentity

from umbel.errors import RunError, SettingsError
from umbel.flower.messages import as_record, from_record
from umbel.strategies.base import Arrays, Federation


def run_rounds(strategy: Strategy, federation: Federation, first: Arrays, rounds: int, seed: int) -> Arrays:
    """The strategy's last arrays, or none if it never aggregated any."""
    needed = max(getattr(strategy, f"min_{kind}_nodes", 0) for kind in ("available", "train", "evaluate"))
    if needed > len(federation.sites):  # Flower's strategies would wait for ever.
        raise SettingsError(f"The strategy needs {needed} sites, and there are {len(federation.sites)}.")
    state = random.getstate()
    random.seed(seed)  # Flower samples nodes with the global generator.
    try:
        with task_identity():
            last = strategy.start(SiteGrid(federation), initial := as_record(first), rounds).arrays
            return {} if last is initial else from_record(last)
    finally:
        random.setstate(state)


@contextmanager
def task_identity() -> Iterator[None]:
    """Outside a Flower run, lend the process an identity, and mute the ten lines that Flower logs a round.

    Flower builds no message without one, and has no public way to give or withdraw it.
    """
    if TaskIdentity._run_id is not None:
        yield
        return
    log = logging.getLogger("flwr")
    level = log.level
    log.setLevel(logging.WARNING)
    TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 0
    try:
        yield
    finally:
        log.setLevel(level)
        TaskIdentity._run_id = TaskIdentity._node_id = TaskIdentity._task_id = None


class SiteGrid(Grid):
    """Numbers the sites from 1, and hands over sound replies in order of name.

    So a strategy gives the same result on every engine, however many Flower nodes host the sites.
    """

    def __init__(self, federation: Federation) -> None:
        self._federation, self._sites = federation, dict(enumerate(federation.sites, start=1))
        self._replies: list[Message] = []

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        """Hold the round at once. A request with no sound reply gets an empty id, so nobody waits for it."""
        requests = list(messages)
        for request in requests:
            request.metadata.__dict__["_message_id"] = uuid4().hex  # Flower has no public way to set it.
        replies = self.send_and_receive(requests)
        self._replies += replies
        answered = {reply.metadata.reply_to_message_id for reply in replies}
        ids = [request.metadata.message_id for request in requests]
        return [each if each in answered else "" for each in ids]

    def pull_messages(
        self, reply_to_message_ids: Iterable[str] | None = None, *, message_ids: Iterable[str] | None = None
    ) -> list[Message]:
        replies, self._replies = self._replies, []
        return replies

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> list[Message]:
        """Only training is delivered. Sites evaluate once, when the rounds are over."""
        asked = {
            self._sites[message.metadata.dst_node_id]: message
            for message in messages
            if message.metadata.message_type == MessageType.TRAIN
        }
        if not asked:
            return []
        replies = self._federation.ask({site: message.content for site, message in asked.items()})
        layouts = {site: _layout(reply) for site, reply in replies.items()}
        expected = mode([layout for layout in layouts.values() if layout] or [frozenset()])
        faults = {
            site: "has arrays unlike the other sites'" if layout else "is not finite arrays and a count"
            for site, layout in layouts.items()
            if layout != expected or not layout
        }
        sent = sum(_size(message.content) for message in asked.values())
        self._federation.end_round(sent, {site: _size(reply) for site, reply in replies.items()}, faults)
        return [Message(reply, reply_to=asked[site]) for site, reply in replies.items() if site not in faults]

    def get_node_ids(self) -> list[int]:
        remaining = set(self._federation.sites)
        return [node for node, site in self._sites.items() if site in remaining]

    def _unsupported(self, *arguments: Any, **options: Any) -> Any:
        raise RunError("This grid only lists the sites, and carries messages to them and back.")

    create_message = set_run = _unsupported
    run = property(_unsupported)


def _size(content: RecordDict) -> int:
    arrays, metrics = content.array_records.values(), content.metric_records.values()
    return sum(record.count_bytes() for record in arrays) + sum(record.count_bytes() for record in metrics)


def _layout(content: RecordDict) -> frozenset[object]:
    """The names, shapes and types of a reply's arrays; empty if it is no sound reply."""
    try:
        arrays, count = from_record(content.array_records["arrays"]), content["metrics"]["num-examples"]
        sound = isinstance(count, int) and count >= 0 and all(np.isfinite(a).all() for a in arrays.values())
    except KeyError, TypeError, ValueError, EOFError:
        return frozenset()
    return frozenset((name, a.shape, a.dtype) for name, a in arrays.items() if sound)
