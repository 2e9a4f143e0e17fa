"""The server's trips to the sites over Flower: for their uploads, for any rounds, and with the model."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from flwr.app import ArrayRecord, Message, MessageType, RecordDict
from flwr.serverapp import Grid

from umbel.errors import RunError, UploadError
from umbel.exchange.result import Result
from umbel.exchange.rounds import Rounds
from umbel.exchange.server import Server, reasons
from umbel.exchange.upload import Model, Tally
from umbel.flower.dispatcher import Dispatcher
from umbel.flower.messages import (
    arrays_of,
    as_arrays,
    config_of,
    content,
    failure_of,
    from_arrays,
    sealed_of,
    with_sealed,
)
from umbel.graph.classes import class_key
from umbel.settings import Method
from umbel.strategies import find_rule

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Address:
    """Where a site is: its Flower node and, in a simulation, the file that holds its part of the graph."""

    node: int
    part: str = ""


class Exchange:
    """One run of any rule. Flower's train messages fetch the uploads, and its evaluate messages deliver the model.

    Each trip to the sites may take `deadline` seconds.
    """

    def __init__(
        self, grid: Grid, method: Method, sites: Mapping[str, Address], quorum: int, deadline: float
    ) -> None:
        if method.masked and not method.round:
            method = method.model_copy(update={"round": os.urandom(16).hex()})
        self.grid, self.method, self.sites = Dispatcher(grid), method, sites
        self.quorum, self.deadline = quorum, deadline
        self.server = Server(find_rule(method))
        self._simulated = any(address.part for address in sites.values())

    def run(self) -> Result:
        self.agree_on_classes()
        model = self.take_uploads(self._send(self.upload_requests()))
        model = Rounds(self.server, model, partial(self._round, model), self.quorum).run()
        return self.take_tallies(model, self._send(self.model_requests(model)))

    def agree_on_classes(self) -> None:
        """Masked uploads must all have the same rows, so first ask for the names that a plain one would show."""
        if not self.method.masked or self.method.classes:
            return
        names = {str(name) for answer in self.query().values() for name in answer.get("classes", [])}
        if not names:
            raise RunError("No site has as many training labels of one class as its min-class-count.")
        classes = {class_key(name): name for name in sorted(names, reverse=True)}
        self.method = Method.parse(self.method.model_dump() | {"classes": list(classes.values())})
        self.server = Server(find_rule(self.method))
        self.server.earlier_trips.append("classes")

    def query(self) -> dict[str, Mapping[str, Any]]:
        """Before a masked upload: each site's name on the roster, and the classes that it offers."""
        return {site: config_of(reply) for site, reply in self._ask_all(MessageType.QUERY).items()}

    def upload_requests(self) -> list[Message]:
        """Under masks this first takes the census, and each request brings a site the others' sealed counts."""
        if not self.method.takes_census:
            return self._requests(MessageType.TRAIN, self.sites)
        replies = self._ask_all(f"{MessageType.QUERY}.census")
        sealed = self.server.relay({site: sealed_of(reply) for site, reply in replies.items()})
        requests = self._requests(MessageType.TRAIN, self.sites)
        for site, request in zip(self.sites, requests, strict=True):
            with_sealed(request.content, sealed[site])
        return requests

    def take_uploads(self, replies: Iterable[Message]) -> Model:
        for site, reply in self._answers(self.sites, replies, self.server.left_out):
            try:
                self.server.receive(site, from_arrays(arrays_of(reply)))
            except UploadError as error:
                self.server.left_out[site] = str(error)
            if self._simulated:
                self.server.stopwatch.seconds["summarize"] += config_of(reply)["seconds"]
        return self.server.finish(self.quorum)

    def model_requests(self, model: Model) -> list[Message]:
        data, recipients = model.to_bytes(), self._recipients()
        self.server.download_bytes += len(data) * len(recipients)
        return self._requests(MessageType.EVALUATE, recipients, as_arrays(data))

    def take_tallies(self, model: Model, replies: Iterable[Message]) -> Result:
        failed: dict[str, str] = {}
        tallies, recipients = [], self._recipients()
        for site, reply in self._answers(recipients, replies, failed):
            match [config_of(reply).get(key, 0) for key in ("tested", "correct")]:
                case [int(tested), int(correct)] if 0 <= correct <= tested:
                    tallies.append(Tally(tested, correct))
                case _:
                    failed[site] = "its tally is impossible"
        if failed and (self._simulated or len(recipients) - len(failed) < self.quorum):
            raise RunError(f"Some sites did not label their nodes:{reasons(failed)}")
        self.server.left_out |= {site: f"it uploaded, but then {why}" for site, why in failed.items()}
        return self.server.result(model, tallies)

    def _ask_all(self, kind: str) -> dict[str, Message]:
        failed: dict[str, str] = {}
        replies = dict(self._answers(self.sites, self._send(self._requests(kind, self.sites)), failed))
        if failed:
            raise RunError(f"Masks cancel only if every site takes part. Left out:{reasons(failed)}")
        return replies

    def _recipients(self) -> list[str]:
        """A simulation labels every node. A deployment shares the model only with those who made it."""
        return [site for site in self.sites if self._simulated or site not in self.server.left_out]

    def _round(self, model: Model, requests: Mapping[str, RecordDict]) -> Iterator[tuple[str, RecordDict]]:
        messages = self._requests(f"{MessageType.TRAIN}.round", requests)
        for message, request in zip(messages, requests.values(), strict=True):
            message.content.config_records["config"]["classes"] = list(model.summary.classes)
            message.content.update({f"strategy/{name}": record for name, record in request.items()})
        for site, reply in self._answers(requests, self._send(messages), self.server.left_out):
            yield site, reply.content

    def _send(self, requests: Iterable[Message]) -> Iterator[Message]:
        return self.grid.send_and_receive(requests, timeout=self.deadline)

    def _requests(self, kind: str, sites: Iterable[str], arrays: ArrayRecord | None = None) -> list[Message]:
        method = self.method.model_dump_json()
        return [
            Message(
                content({"site": site, "method": method, "part": to.part}, arrays),
                to.node,
                kind,
                group_id=site,
            )
            for site in sites
            for to in [self.sites[site]]
        ]

    def _answers(
        self, asked: Iterable[str], replies: Iterable[Message], failed: dict[str, str]
    ) -> Iterator[tuple[str, Message]]:
        """The replies that carry an answer. Every other site that was asked goes into `failed`, with the reason."""
        silent = set(asked)
        for reply in replies:
            site = reply.metadata.group_id
            silent.discard(site)
            if not self._simulated:
                log.info("Site %r answered the %s request.", site, reply.metadata.message_type)
            if failure := failure_of(reply):
                failed[site] = failure
            else:
                yield site, reply
        failed |= dict.fromkeys(silent, "it did not answer before the deadline")
