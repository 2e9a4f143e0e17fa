"""SPEAR as a Flower strategy: one upload from each site, then the model goes back."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import cast

from flwr.app import ArrayRecord, ConfigRecord, Message, MessageType, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy

from umbel.errors import RunError, UploadError
from umbel.exchange.codec import encode
from umbel.exchange.outcome import Outcome
from umbel.exchange.server import Server, reasons
from umbel.exchange.upload import Model
from umbel.flower.dispatcher import Dispatcher
from umbel.flower.messages import arrays_of, as_arrays, config_of, content, failure_of, from_arrays
from umbel.graph.classes import class_key
from umbel.settings import Method
from umbel.strategies import find_rule

log = logging.getLogger(__name__)

TALLY = ("tested", "correct")


@dataclass(frozen=True)
class Address:
    """Where a site is: its Flower node and, in a simulation, the file that holds its part of the graph."""

    node: int
    part: str = ""


class Spear(Strategy):
    """Combines prototypes by reliability-adaptive shrinkage, or by the other rule that `method` names.

    Flower's train step carries the uploads. Its evaluate step carries the model to the sites, which
    label their own nodes and return a tally.
    """

    def __init__(self, method: Method, sites: Mapping[str, Address], quorum: int) -> None:
        self.method, self.sites, self.quorum = method, sites, quorum
        self.server = Server(find_rule(method))
        self.model: Model | None = None
        self._asked = list(sites)
        self._download_bytes = 0

    def exchange(self, grid: Grid, deadline: float) -> Outcome:
        """Run the one round. Each trip to the sites may take `deadline` seconds."""
        grid = Dispatcher(grid)
        if self.method.masked and not self.method.classes:
            self._agree_on_classes(grid, deadline)
        totals = self.start(grid, ArrayRecord(), num_rounds=1, timeout=deadline).evaluate_metrics_clientapp[1]
        assert self.model
        tested, correct = (cast(int, totals[key]) for key in TALLY)
        return self.server.outcome(self.model, self._download_bytes, tested, correct)

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        return self._requests(MessageType.TRAIN)

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord, MetricRecord]:
        for site, reply in self._answers(replies, self.server.left_out):
            try:
                self.server.receive(site, from_arrays(arrays_of(reply)))
            except UploadError as error:
                self.server.left_out[site] = str(error)
            if self.sites[site].part:
                self.server.stopwatch.seconds["summarize"] += config_of(reply)["seconds"]
        self.model = self.server.finish(self.quorum)
        return as_arrays(encode(self.model)), MetricRecord({"sites": len(self.model.sites)})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        # A simulation labels every node. A deployment shares the model only with those who made it.
        self._asked = [
            site for site in self._asked if self.sites[site].part or site not in self.server.left_out
        ]
        self._download_bytes = len(from_arrays(arrays)) * len(self._asked)
        return self._requests(MessageType.EVALUATE, arrays)

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> MetricRecord:
        failed: dict[str, str] = {}
        tested = correct = 0
        for site, reply in self._answers(replies, failed):
            match [config_of(reply).get(key, 0) for key in TALLY]:
                case [int(asked), int(right)] if 0 <= right <= asked:
                    tested, correct = tested + asked, correct + right
                case _:
                    failed[site] = "its tally is impossible"
        simulated = any(address.part for address in self.sites.values())
        if failed and (simulated or len(self._asked) - len(failed) < self.quorum):
            raise RunError(f"Some sites did not label their nodes:{reasons(failed)}")
        self.server.left_out |= {site: f"it uploaded, but then {why}" for site, why in failed.items()}
        return MetricRecord({"tested": tested, "correct": correct})

    def summary(self) -> None:
        log.info(
            "'%s' over %d sites, of which %d are needed.", self.method.strategy, len(self.sites), self.quorum
        )

    def _agree_on_classes(self, grid: Grid, deadline: float) -> None:
        """Masked uploads must all have the same rows, so first ask for the names that a plain one would show."""
        failed: dict[str, str] = {}
        names: set[str] = set()
        replies = grid.send_and_receive(self._requests(MessageType.QUERY), timeout=deadline)
        for _, reply in self._answers(replies, failed):
            names.update(map(str, config_of(reply).get("classes", [])))
        if failed:
            raise RunError(f"Masks cancel only if every site takes part. Left out:{reasons(failed)}")
        if not names:
            raise RunError("No site has as many training labels of one class as its min-class-count.")
        classes = {class_key(name): name for name in sorted(names, reverse=True)}
        self.method = Method.parse(self.method.model_dump() | {"classes": list(classes.values())})
        self.server = Server(find_rule(self.method))

    def _requests(self, kind: str, arrays: ArrayRecord | None = None) -> list[Message]:
        method = self.method.model_dump_json()
        return [
            Message(
                content({"site": site, "method": method, "part": to.part}, arrays),
                to.node,
                kind,
                group_id=site,
            )
            for site in self._asked
            for to in [self.sites[site]]
        ]

    def _answers(self, replies: Iterable[Message], failed: dict[str, str]) -> Iterator[tuple[str, Message]]:
        """The replies that carry an answer. Every other site that was asked goes into `failed`, with the reason."""
        silent = set(self._asked)
        for reply in replies:
            site = reply.metadata.group_id
            silent.discard(site)
            if not self.sites[site].part:
                log.info("Site %r answered the %s request.", site, reply.metadata.message_type)
            if failure := failure_of(reply):
                failed[site] = failure
            else:
                yield site, reply
        failed |= dict.fromkeys(silent, "it did not answer before the deadline")
