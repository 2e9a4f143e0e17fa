"""FedProx (Li et al., arXiv 1812.06127): a site's loss gains μ/2 ‖w − w_global‖²."""

from collections.abc import Mapping
from typing import Any

from flwr.serverapp import strategy as flower
from pydantic import PositiveFloat

from umbel.baselines.fedavg import ANY_NUMBER, FedAvg
from umbel.baselines.gcn import Tensor, torch
from umbel.graph import Graph
from umbel.strategies.base import Arrays


class FedProx(FedAvg):
    name = "fedprox"
    mu: PositiveFloat = 0.01

    def strategy(self) -> flower.Strategy:
        return flower.FedProx(proximal_mu=self.mu, **ANY_NUMBER)

    def train(self, site: Graph, arrays: Arrays, config: Mapping[str, Any], memory: Arrays) -> Arrays:
        anchors = {name: torch.tensor(values) for name, values in arrays.items()}

        def proximal(weights: Mapping[str, Tensor], hidden: Tensor) -> Tensor:
            distance = torch.nn.functional.mse_loss
            return (
                config["proximal-mu"]
                / 2
                * sum(distance(weights[k], anchors[k], reduction="sum") for k in anchors)
            )

        return self.fit(site, arrays, memory, proximal)
