"""FedAvg (McMahan et al., arXiv 1602.05629) on a GCN, and the base of the other baselines."""

from collections.abc import Mapping
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import numpy as np
from flwr.serverapp import strategy as flower
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from umbel.baselines.gcn import Gcn, Optimizer, Penalty, Schedule, initial_weights
from umbel.flower.trained import TrainedRule
from umbel.graph import Graph
from umbel.readout.scores import Scores
from umbel.strategies.base import Arrays
from umbel.summary import Summary

WEIGHTS = ("weight1", "bias1", "weight2", "bias2")
ANY_NUMBER: dict[str, Any] = {"min_train_nodes": 1, "min_evaluate_nodes": 1, "min_available_nodes": 1}

_networks: WeakKeyDictionary[Graph, Gcn] = WeakKeyDictionary()  # So that a site normalises its graph once.


class FedAvg(TrainedRule):
    """Each site keeps its optimizer's state between rounds. Override `strategy` to use another of Flower's."""

    name = "fedavg"
    epochs: PositiveInt = 3
    hidden: PositiveInt = 64
    optimizer: Optimizer = "sgd"
    rate: PositiveFloat = 0.3
    decay: NonNegativeFloat = 5e-4
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    personal: bool = False  # Whether a site labels its nodes with the weights that it last trained.

    def strategy(self) -> flower.Strategy:
        return flower.FedAvg(**ANY_NUMBER)

    def initial(self, width: int, classes: int) -> Arrays:
        return initial_weights(width, self.hidden, classes, self.seed)

    def train(self, site: Graph, arrays: Arrays, config: Mapping[str, Any], memory: Arrays) -> Arrays:
        return self.fit(site, arrays, memory)

    def fit(self, site: Graph, weights: Arrays, memory: Arrays, penalty: Penalty | None = None) -> Arrays:
        """One round's epochs, from these weights."""
        memory["rounds"] = memory.get("rounds", np.zeros(1, int)) + 1
        rng = np.random.default_rng([self.seed, *memory["rounds"], site.num_nodes])
        schedule = Schedule(self.epochs, self.rate, self.decay, self.dropout, self.optimizer)
        weights = network(site).fit(weights, schedule, rng, memory, penalty)
        if self.personal:
            memory |= weights
        return weights

    def personal_arrays(self, memory: Arrays) -> Arrays:
        return weights_in(memory)

    def predict(self, model: Summary, site: Graph) -> Scores:
        return Scores(model.classes, Gcn(site).outputs(weights_in(model.extras))[1])


def network(site: Graph) -> Gcn:
    if site not in _networks:
        _networks[site] = Gcn(site)
    return _networks[site]


def weights_in(arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {name: arrays[name] for name in WEIGHTS if name in arrays}
