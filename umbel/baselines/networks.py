"""The baselines' network, trained on one graph and stopped early on its validation labels."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import sparse, special

from umbel.baselines.gcn import Arrays, Gcn, Schedule, initial_weights
from umbel.baselines.learners import Learner
from umbel.graph import Graph, Split
from umbel.readout.scores import Scores
from umbel.settings import Settings

STRIDE = 5  # Epochs between two looks at the validation labels.


class StoppedGcn(Learner):
    """Keeps the weights with the best validation accuracy or, of two classes, the best validation loss."""

    epochs: PositiveInt = 1000
    patience: PositiveInt = 100
    hidden: PositiveInt = 64
    rate: PositiveFloat = 0.01
    decay: NonNegativeFloat = 5e-4
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5

    def scores(self, graph: Graph, settings: Settings) -> Scores:
        network, validation = Gcn(graph.for_training()), graph.labelled(Split.VALIDATION)
        schedule = Schedule(STRIDE, self.rate, self.decay, self.dropout, "adam")
        rng = np.random.default_rng(settings.seed)
        weights = initial_weights(graph.features.shape[1], self.hidden, len(graph.classes), settings.seed)
        moments: Arrays = {}
        best, best_epoch = -np.inf, 0
        for epoch in range(0, self.epochs, STRIDE):
            weights = network.fit(weights, schedule, rng, moments)
            logits = network.outputs(weights)[1]
            merit = _merit(logits[validation], graph.labels[validation]) if len(validation) else epoch
            if merit > best:
                best, best_epoch, kept = merit, epoch, logits
            elif epoch - best_epoch >= self.patience:
                break
        return Scores(graph.classes, kept)


class Mlp(StoppedGcn):
    """The same two layers with no edges, which shows what a node's own features are worth."""

    def scores(self, graph: Graph, settings: Settings) -> Scores:
        empty = sparse.csr_array(graph.adjacency.shape, dtype=np.float32)
        return super().scores(replace(graph, adjacency=empty), settings)


def _merit(logits: np.ndarray, labels: np.ndarray) -> float:
    """Accuracy hardly moves while a rare class is being learnt, so two classes are judged by likelihood."""
    if logits.shape[1] == 2:
        return float(special.log_softmax(logits, axis=1)[np.arange(len(labels)), labels].mean())
    return float(np.mean(logits.argmax(axis=1) == labels))
