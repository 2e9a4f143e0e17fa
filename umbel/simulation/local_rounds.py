"""Rounds of training in this process. The strategy and the records are Flower's; only delivery is direct."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from flwr.app import RecordDict
from flwr.supercore.task_identity import TaskIdentity

from umbel.errors import describe
from umbel.exchange.server import Server
from umbel.exchange.upload import Model
from umbel.flower.rounds import Rounds
from umbel.flower.trained import Arrays, TrainedRule
from umbel.flower.training import train_once
from umbel.simulation.scenario import Scenario


def train_locally(
    scenario: Scenario, server: Server, model: Model, rule: TrainedRule
) -> tuple[Model, Rounds, dict[str, Arrays]]:
    """The trained model, the rounds that made it, and each site's memory."""
    graphs = {site.name: site.for_rounds(rule, model.summary.classes) for site in scenario.sites()}
    memories: dict[str, Arrays] = defaultdict(dict)

    def courier(requests: Mapping[str, RecordDict]) -> Iterator[tuple[str, RecordDict]]:
        for site, request in requests.items():
            try:
                yield site, train_once(rule, graphs[site], request, memories[site])
            except Exception as error:  # As over Flower, one site's failure is not the run's.
                server.left_out[site] = describe(error)

    rounds = Rounds(server, model, courier, scenario.quorum)
    with _outside_a_run():
        return rounds.train(), rounds, memories


@contextmanager
def _outside_a_run() -> Iterator[None]:
    """Flower builds no message in a process without an identity, and logs ten lines a round."""
    log, names = logging.getLogger("flwr"), ("_run_id", "_node_id", "_task_id")
    level, identity = log.level, {name: getattr(TaskIdentity, name) for name in names}
    log.setLevel(logging.WARNING)
    for name, value in identity.items():
        setattr(TaskIdentity, name, value or 0)
    try:
        yield
    finally:
        log.setLevel(level)
        for name, value in identity.items():
            setattr(TaskIdentity, name, value)
