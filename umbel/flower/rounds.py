"""Rounds of training: any Flower strategy, over a grid whose nodes are the sites."""

import random
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from statistics import mode
from typing import Any

import numpy as np
from flwr.app import Message, MessageType, RecordDict
from flwr.serverapp import Grid

from umbel.errors import RunError, SettingsError
from umbel.exchange.outcome import Outcome
from umbel.exchange.server import Server, reasons
from umbel.exchange.upload import Model
from umbel.flower.trained import TrainedRule
from umbel.flower.training import as_record, from_record

# Takes each site's request to it, and yields the replies that come.
Courier = Callable[[Mapping[str, RecordDict]], Iterable[tuple[str, RecordDict]]]


class Rounds(Grid):
    """Numbers the sites from 1, counts the bytes both ways, and hands over sound replies in order of name.

    So a strategy gives the same result on every engine, however many Flower nodes host the sites.
    """

    def __init__(self, server: Server, model: Model, courier: Courier, quorum: int) -> None:
        self._server, self._model, self._courier, self._quorum = server, model, courier, quorum
        self._sites = dict(enumerate(model.sites, start=1))
        self._download_bytes = self._rounds = 0

    def train(self) -> Model:
        """The model, with the strategy's last arrays as its extras."""
        rule, model = self._server.rule, self._model
        assert isinstance(rule, TrainedRule)
        strategy = rule.strategy()
        needed = max(getattr(strategy, f"min_{kind}_nodes", 0) for kind in ("available", "train", "evaluate"))
        if needed > len(self._sites):  # Flower's strategies would wait for ever.
            raise SettingsError(f"The strategy needs {needed} sites, and there are {len(self._sites)}.")
        first = as_record(rule.initial(model.protocol.space.width, len(model.summary.classes)))
        state = random.getstate()
        random.seed(rule.seed)  # Flower samples nodes with the global generator.
        try:
            with self._server.stopwatch("train"):
                last = strategy.start(self, first, rule.rounds).arrays
        finally:
            random.setstate(state)
        if not last:
            raise RunError(f"'{rule.method.strategy}' made no model: its strategy aggregated no arrays.")
        summary = replace(model.summary, extras=from_record(last))
        return replace(model, sites=tuple(self._sites.values()), summary=summary)

    def added_to(self, outcome: Outcome) -> Outcome:
        return replace(
            outcome, download_bytes=outcome.download_bytes + self._download_bytes, rounds=self._rounds
        )

    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> list[Message]:
        """Only training is delivered. Sites evaluate once, when the rounds are over."""
        asked = {
            self._sites[message.metadata.dst_node_id]: message
            for message in messages
            if message.metadata.message_type == MessageType.TRAIN
        }
        if not asked:
            return []
        self._rounds += 1
        self._download_bytes += sum(_size(message.content) for message in asked.values())
        left_out, replies = self._server.left_out, {}
        for site, content in self._courier({site: message.content for site, message in asked.items()}):
            self._server.upload_bytes[site] += _size(content)
            replies[site] = content
        layouts = {site: _layout(replies[site]) for site in sorted(replies)}
        usual = mode([layout for layout in layouts.values() if layout] or [frozenset()])
        for site, layout in layouts.items():
            if layout != usual or not layout:
                fault = "has arrays unlike the other sites'" if layout else "is not finite arrays and a count"
                left_out[site] = f"its reply in round {self._rounds} {fault}"
        self._sites = {node: site for node, site in self._sites.items() if site not in left_out}
        if len(self._sites) < self._quorum:
            raise RunError(f"{self._quorum} sites are needed for every round. Left out:{reasons(left_out)}")
        return [Message(replies[site], reply_to=asked[site]) for site in layouts if site not in left_out]

    def get_node_ids(self) -> list[int]:
        return list(self._sites)

    def _unsupported(self, *arguments: Any, **options: Any) -> Any:
        raise RunError("A strategy must reach the sites through its grid's send_and_receive.")

    push_messages = pull_messages = create_message = set_run = _unsupported
    run = property(_unsupported)


def _size(content: RecordDict) -> int:
    arrays, metrics = content.array_records.values(), content.metric_records.values()
    return sum(record.count_bytes() for record in arrays) + sum(record.count_bytes() for record in metrics)


def _layout(content: RecordDict) -> frozenset[object]:
    """The names, shapes and types of a reply's arrays; empty if it is no sound reply."""
    try:
        arrays, count = from_record(content.array_records["arrays"]), content["metrics"]["num-examples"]
        sound = isinstance(count, int) and count >= 0 and all(np.isfinite(a).all() for a in arrays.values())
    except (KeyError, TypeError, ValueError, EOFError):
        return frozenset()
    return frozenset((name, a.shape, a.dtype) for name, a in arrays.items() if sound)
