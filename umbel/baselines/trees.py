"""Boosted trees on a node's features, their means over one and two hops, and its degree.

On graphs with tabular features this is the method to beat (Tang et al., GADBench, arXiv 2306.12251).
"""

import lightgbm
import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from umbel.baselines.learners import Learner
from umbel.graph import Graph, Matrix, Split
from umbel.graph.encoding import off_scale, sizes_in
from umbel.graph.features import as_dense
from umbel.graph.propagation import Walk
from umbel.readout.scores import Scores
from umbel.settings import Settings

UNSTOPPED_TREES = 100  # With no validation label to stop on.


class BoostedTrees(Learner):
    leaves: int = Field(8, ge=2)
    rate: PositiveFloat = 0.05
    trees: PositiveInt = 1000
    patience: PositiveInt = 30
    columns: PositiveInt = (
        64  # Of a wider matrix, or a text's words, only those that the most nodes have are used.
    )

    def scores(self, graph: Graph, settings: Settings) -> Scores:
        train, validation = graph.labelled(Split.TRAIN), graph.labelled(Split.VALIDATION)
        held = np.unique(graph.labels[train])
        classes = tuple(graph.classes[label] for label in held)
        if len(held) == 1:
            return Scores(classes, np.zeros((graph.num_nodes, 1)))
        validation = validation[np.isin(graph.labels[validation], held)]
        table, labels = self._table(graph), held.searchsorted(graph.labels)
        objective = (
            {"objective": "binary"} if len(held) == 2 else {"objective": "multiclass", "num_class": len(held)}
        )
        params = objective | {
            "num_leaves": self.leaves,
            "learning_rate": self.rate,
            "min_data_in_leaf": int(np.clip(len(train) // 10, 2, 20)),
            "feature_fraction": 0.6,
            "lambda_l2": 5,
            "seed": settings.seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(table[train], labels[train])
        if len(validation):
            check = data.create_valid(table[validation], labels[validation])
            stop = lightgbm.early_stopping(self.patience, verbose=False)
            booster = lightgbm.train(params, data, self.trees, [check], callbacks=[stop])
        else:
            booster = lightgbm.train(params, data, min(self.trees, UNSTOPPED_TREES))
        logits = np.asarray(booster.predict(table, raw_score=True))
        return Scores(classes, logits if len(held) > 2 else np.column_stack([np.zeros_like(logits), logits]))

    def _table(self, graph: Graph) -> np.ndarray:
        own, walk = self._own_columns(graph), Walk(graph)
        near = walk.neighbour_mean(np.ascontiguousarray(np.nan_to_num(own), np.float32))
        return np.hstack([own, near, walk.neighbour_mean(near), walk.degree])

    def _own_columns(self, graph: Graph) -> np.ndarray:
        """A table's numbers as they were written, and whether each common word occurs; or a matrix's columns."""
        space, features = graph.space, graph.features
        if not space.blocks:
            return self._commonest(features)
        words = [self._commonest(features[:, block]) != 0 for block in space.texts().values()]
        return np.hstack([off_scale(sizes_in(features, space)), *words])

    def _commonest(self, features: Matrix) -> np.ndarray:
        counts = (features != 0).sum(axis=0)
        kept = np.argsort(-counts, kind="stable")[: min(self.columns, np.count_nonzero(counts))]
        return as_dense(features[:, kept])
