"""Any multi-round Flower strategy as a plug-in: umbel simulate --strategy examples/fedmedian.py"""

from flwr.serverapp.strategy import FedMedian, Strategy

from umbel.baselines.fedavg import FedAvg


class Median(FedAvg):
    """Sites train the same GCN as under FedAvg, and the server takes the median of each weight."""

    def strategy(self) -> Strategy:
        return FedMedian()
