"""The reference: one GCN, trained on the pooled graph with every edge."""

from pydantic import PositiveFloat, PositiveInt

from umbel.baselines.fedavg import FedAvg
from umbel.baselines.gcn import Optimizer
from umbel.settings import Settings


class Centralised(FedAvg):
    name = "gcn"
    rounds: PositiveInt = 1
    epochs: PositiveInt = 200
    optimizer: Optimizer = "adam"
    rate: PositiveFloat = 0.01

    def simulated(self, settings: Settings) -> Settings:
        """One site holds everything. The split depends on the seed alone, so it is that of the other methods."""
        return super().simulated(settings).model_copy(update={"sites": 1, "partition": "random", "quorum": 1})
