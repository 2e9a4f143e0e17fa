"""FedGTA (Li et al., arXiv 2401.11755): each site gets the mean of the sites that resemble it.

A site propagates its soft labels Ŷ along its edges. Moments of Ŷ say which sites are alike, and its
smoothing confidence, Σ degree · (1/e + Ŷ log Ŷ), weights it. α, hops and orders follow OpenFGL. For the
full graph, which no site holds, the model is the mean of all sites.
"""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp import strategy as flower
from pydantic import Field
from scipy import special

from umbel.baselines.fedavg import ANY_NUMBER, WEIGHTS, FedAvg, network
from umbel.flower.messages import as_record, from_record
from umbel.graph import Graph
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows
from umbel.strategies.base import Arrays

ALPHA, HOPS, ORDERS = 0.5, 5, 10


class FedGta(FedAvg):
    name = "fedgta"
    threshold: Annotated[float, Field(ge=-1, le=1)] = 0.1  # The cosine above which two sites are alike.
    personal: bool = True

    def strategy(self) -> flower.Strategy:
        return TopologyAware(self.threshold)

    def train(self, site: Graph, arrays: Arrays, config: Mapping[str, Any], memory: Arrays) -> Arrays:
        weights, gcn, walk = self.fit(site, arrays, memory), network(site), Walk(site)
        soft = walk.smooth(special.softmax(gcn.outputs(weights)[1], axis=1), ALPHA, HOPS).astype(float)
        soft[gcn.nodes] = np.eye(soft.shape[1])[gcn.labels]
        confidence = np.sum((walk.degree + 1) * (1 / np.e - special.entr(soft)))
        both = np.hstack([soft, soft - soft.mean(axis=0)])  # For raw and central moments.
        moments = np.cumprod(np.broadcast_to(both, (ORDERS, *both.shape)), axis=0).mean(axis=1)
        return weights | {"moments": moments.ravel().astype(np.float32), "confidence": np.array([confidence])}


class TopologyAware(flower.FedAvg):
    def __init__(self, threshold: float) -> None:
        super().__init__(**ANY_NUMBER)
        self.threshold = threshold
        self._own: dict[int, ArrayRecord] = {}  # By node.

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        for message in super().configure_train(server_round, arrays, config, grid):
            own = self._own.get(message.metadata.dst_node_id, arrays)
            message.content = RecordDict({"arrays": own, "config": config})
            yield message

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord, MetricRecord | None]:
        sent = {
            reply.metadata.src_node_id: from_record(reply.content.array_records["arrays"])
            for reply in replies
        }
        stacked = {
            name: np.stack([arrays[name] for arrays in sent.values()]) for name in next(iter(sent.values()))
        }
        directions = UnitRows(stacked["moments"]).rows()
        alike = (directions @ directions.T > self.threshold) | np.eye(len(sent), dtype=bool)
        shares = np.vstack([alike, np.ones(len(sent))]) * np.maximum(stacked["confidence"].T, 1e-9)
        shares = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
        means = {name: np.tensordot(shares, stacked[name], 1) for name in WEIGHTS}
        *own, everyone = (
            as_record({name: means[name][row] for name in WEIGHTS}) for row in range(len(shares))
        )
        self._own = dict(zip(sent, own, strict=True))
        return everyone, None
