"""FedProto (Tan et al., arXiv 2105.00243): sites keep their weights and share class means of the hidden layer.

A site's loss gains λ times the mean squared distance from its labelled nodes to their classes' global
prototypes. There is no global network, so there is no score on the full graph.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from umbel.baselines.fedavg import FedAvg, network, weights_in
from umbel.baselines.gcn import Optimizer, Tensor, torch
from umbel.errors import SettingsError
from umbel.graph import Graph
from umbel.readout.scores import Scores
from umbel.settings import Settings
from umbel.strategies.base import Arrays
from umbel.summary import Summary


class FedProto(FedAvg):
    """Sites send class sums and counts over their number of labels. FedAvg's mean of those gives the prototypes."""

    name = "fedproto"
    pull: NonNegativeFloat = 1.0  # λ
    optimizer: Optimizer = "adam"
    rate: PositiveFloat = 0.01
    has_global_model = False

    def initial(self, width: int, classes: int) -> Arrays:
        return {"sums": np.zeros((classes, self.hidden), np.float32), "shares": np.zeros(classes, np.float32)}

    def train(self, site: Graph, arrays: Arrays, config: Mapping[str, Any], memory: Arrays) -> Arrays:
        gcn, shares = network(site), arrays["shares"]
        targets = torch.from_numpy((arrays["sums"] / np.maximum(shares, 1e-12)[:, None])[gcn.labels])

        def pull(weights: Mapping[str, Tensor], hidden: Tensor) -> Tensor:
            return self.pull * torch.nn.functional.mse_loss(hidden[torch.from_numpy(gcn.nodes)], targets)

        weights = weights_in(memory) or super().initial(site.space.width, len(shares))
        memory |= self.fit(site, weights, memory, pull if shares.any() else None)
        members = np.eye(len(shares), dtype=np.float32)[gcn.labels] / max(len(gcn.labels), 1)
        return {
            "sums": members.T @ gcn.outputs(weights_in(memory))[0][gcn.nodes],
            "shares": members.sum(axis=0),
        }

    def predict(self, model: Summary, site: Graph) -> Scores:
        if not weights_in(model.extras):
            raise SettingsError("FedProto has no global network: only a site that trained can label nodes.")
        return super().predict(model, site)

    def simulated(self, settings: Settings) -> Settings:
        if settings.unseen:
            raise SettingsError("FedProto has no global network, so it cannot label --unseen nodes.")
        return super().simulated(settings)
