"""One exchange as a Flower `Strategy`, for use in anyone's ServerApp."""

import logging
from collections.abc import Callable, Iterable
from typing import Unpack

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid, strategy
from pydantic import Field

from umbel.errors import RunError, SettingsError
from umbel.exchange.result import Result
from umbel.flower.dispatcher import wait_for_nodes
from umbel.flower.exchange import Address, Exchange
from umbel.flower.messages import as_arrays
from umbel.keywords import SpearKeywords
from umbel.plugins import require_importable
from umbel.settings import Method
from umbel.strategies import find_rule

log = logging.getLogger("flwr")

SETTLE_SECONDS = 1


class SpearOptions(Method):
    min_nodes: int = Field(2, ge=1, description="The fewest nodes to wait for.")
    quorum: int | None = Field(
        None, ge=1, description="The fewest sites that may make a model. By default, all."
    )


class Spear(strategy.Strategy):
    """Fetches one upload from each node that runs `umbel.site_app`, and sends the model back.

    Every node that is online takes part, once there are `min_nodes`. The other options are those of
    `umbel simulate` that shape the method, so `strategy=` can swap SPEAR for any rule of one exchange.
    After `start`, `result` holds the model and the sites' tally.
    """

    result: Result

    def __init__(self, **options: Unpack[SpearKeywords]) -> None:
        self.options = SpearOptions.parse(options)
        self.method = Method.split(dict(self.options))[0]
        require_importable(self.method.strategy)
        if not find_rule(self.method).one_shot:
            raise SettingsError(f"'{self.method.strategy}' takes many rounds, and Spear makes one exchange.")

    def start(
        self,
        grid: Grid,
        initial_arrays: ArrayRecord | None = None,
        num_rounds: int = 1,
        timeout: float = 600,
        train_config: ConfigRecord | None = None,
        evaluate_config: ConfigRecord | None = None,
        evaluate_fn: Callable[[int, ArrayRecord], MetricRecord | None] | None = None,
        should_stop: Callable[[int, strategy.Result], bool] | None = None,
    ) -> strategy.Result:
        """As Flower's, but it needs no initial arrays, sends no config, and holds one round."""
        if num_rounds != 1:
            log.warning("Spear holds one round, not %d: another would give the same model.", num_rounds)
        nodes = wait_for_nodes(grid, timeout, self.options.min_nodes, SETTLE_SECONDS)
        sites, quorum = {str(node): Address(node) for node in nodes}, self.options.quorum or len(nodes)
        self._exchange = Exchange(grid, self.method, sites, quorum, timeout)
        if self.method.masked:  # The roster names the sites.
            named = {str(answer.get("site")): sites[node] for node, answer in self._exchange.query().items()}
            if len(named) < len(sites):
                raise RunError("Two nodes hold the same site's masking key.")
            self._exchange.sites = named
        self._exchange.agree_on_classes()
        return super().start(
            self._exchange.grid,
            initial_arrays or ArrayRecord(),
            1,
            timeout,
            None,
            None,
            evaluate_fn,
            should_stop,
        )

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        return self._exchange.upload_requests()

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord, MetricRecord]:
        self._model = self._exchange.take_uploads(replies)
        return as_arrays(self._model.to_bytes()), MetricRecord({"sites": len(self._model.sites)})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        return self._exchange.model_requests(self._model)

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> MetricRecord:
        self.result = self._exchange.take_tallies(self._model, replies)
        return MetricRecord({key: self.result.record[key] for key in ("tested", "correct")})

    def summary(self) -> None:
        log.info("\t└──> '%s', in one exchange", self.method.strategy)
