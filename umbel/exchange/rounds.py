"""The server's books for any rounds that a rule holds after the upload, whatever carries them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from umbel.errors import RunError
from umbel.exchange.server import Server, reasons
from umbel.exchange.upload import Model

# Takes each site's request to it, and yields the replies that come. Failures go into the server's `left_out`.
Courier = Callable[[Mapping[str, Any]], Iterable[tuple[str, Any]]]


class Rounds:
    """The `Federation` that a rule's `refine` is given."""

    def __init__(self, server: Server, model: Model, courier: Courier, quorum: int) -> None:
        self._server, self._model, self._courier, self._quorum = server, model, courier, quorum
        self.width, self.sites = model.protocol.space.width, list(model.sites)

    def run(self) -> Model:
        with self._server.stopwatch("train"):
            summary = self._server.rule.refine(self._model.summary, self)
        if not self._server.rounds:
            del self._server.stopwatch.seconds["train"]
        return replace(self._model, sites=tuple(self.sites), summary=summary)

    def ask(self, requests: Mapping[str, Any]) -> dict[str, Any]:
        replies = dict(self._courier(requests))
        return {site: replies[site] for site in sorted(replies)}

    def end_round(self, sent: int, received: Mapping[str, int], faults: Mapping[str, str]) -> None:
        server = self._server
        server.rounds += 1
        server.download_bytes += sent
        for site, size in received.items():
            server.upload_bytes[site] += size
        server.left_out |= {site: f"its reply in round {server.rounds} {why}" for site, why in faults.items()}
        self.sites = [site for site in self.sites if site not in server.left_out]
        if len(self.sites) < self._quorum:
            raise RunError(
                f"{self._quorum} sites are needed for every round. Left out:{reasons(server.left_out)}"
            )
