"""The default for relational tables: boosted trees, and a GNN that starts from their prediction.

The trees see an entity's columns, its neighbours' means and its text's leading components. The GNN
learns what they leave over, from the whole neighbourhood and from any explanations. Its correction is
used only if it is clearly better on the validation labels, so the model never falls behind its trees.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import lightgbm
import numpy as np

from umbel.bosq.learner import Evidence
from umbel.bosq.network import Network
from umbel.bosq.objectives import Number
from umbel.bosq.options import ExplainOptions
from umbel.bosq.task import Task
from umbel.bosq.training import GnnFit, GnnLearner, clearly_positive, validation_nodes
from umbel.llm_service.progress import heartbeat

TREES = {  # Chosen on MovieLens's training and validation cut-offs, each forecast from the earlier ones.
    "objective": "l1",
    "learning_rate": 0.05,
    "num_leaves": 8,
    "min_data_in_leaf": 5,
    "extra_trees": True,
    "feature_fraction": 0.8,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
MOST_ROUNDS, PATIENCE = 1000, 50
FEWEST_ROUNDS = 60  # A small validation cut-off often stops the trees by chance.
TEXT_COMPONENTS = 16


class BoostedLearner:
    def __init__(self, task: Task, network: Network, labels: Evidence, options: ExplainOptions) -> None:
        assert isinstance(task.objective, Number)
        self.objective = objective = task.objective
        held_out = validation_nodes(task, options.seed)
        features = _features(task, network, labels.nodes)
        targets = (task.targets - objective.median) / objective.spread
        self.start, self.final = _boosted(features, targets, labels.nodes, held_out, options.seed)
        residuals = task.targets - objective.spread * self.start
        self.gnn = GnnLearner(replace(task, targets=residuals), network, "sage", options)

    def fit(self, evidence: Evidence) -> BoostedFit:
        return BoostedFit(
            self, self.gnn.fit(replace(evidence, targets=self.residuals(evidence.nodes, evidence.targets)))
        )

    def residuals(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return targets - self.objective.spread * self.start[nodes]


@dataclass(frozen=True, eq=False)
class BoostedFit:
    learner: BoostedLearner
    correction: GnnFit

    @cached_property
    def outputs(self) -> np.ndarray:
        learner, correction = self.learner, self.correction.outputs
        nodes, objective = learner.gnn.validation, learner.objective
        truth = learner.gnn.task.targets[nodes] + objective.spread * learner.start[nodes]
        before, after = (
            objective.errors(truth, objective.predict(learner.start[nodes, None] + added))
            for added in (0, correction[nodes])
        )
        return learner.final[:, None] + clearly_positive(before - after) * correction

    def weight_hypergradient(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.correction.weight_hypergradient(nodes, self.learner.residuals(nodes, targets))


def _features(task: Task, network: Network, labelled: np.ndarray) -> np.ndarray:
    own, parts = task.columns[task.entity], []
    for (speaker, _, listener), links in task.links.items():
        if listener == task.entity:
            parts.append(links @ task.columns[speaker] / links.sum(axis=1).clip(1)[:, None])
    if width := network.features[task.entity].shape[1] - own.shape[1]:
        text = network.features[task.entity][:, :width]
        variances, directions = np.linalg.eigh(np.cov(text[labelled].T, bias=True))
        parts.append(text @ directions[:, variances > 1e-6][:, -TEXT_COMPONENTS:].astype(np.float32))
    return np.hstack([own, *parts])


@heartbeat("Boosting trees")
def _boosted(
    features: np.ndarray, targets: np.ndarray, labelled: np.ndarray, held_out: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The outputs of trees that stop early on `held_out`, and of trees that learn from it too."""
    if not len(held_out):
        return np.zeros(len(features)), np.zeros(len(features))
    settings, training = {**TREES, "seed": seed}, np.setdiff1d(labelled, held_out)

    def rows(nodes: np.ndarray) -> lightgbm.Dataset:
        return lightgbm.Dataset(features[nodes], targets[nodes])

    stopping = lightgbm.early_stopping(PATIENCE, verbose=False)
    first = lightgbm.train(settings, rows(training), MOST_ROUNDS, [rows(held_out)], callbacks=[stopping])
    final = lightgbm.train(settings, rows(labelled), max(first.best_iteration, FEWEST_ROUNDS))
    return np.asarray(first.predict(features)), np.asarray(final.predict(features))
