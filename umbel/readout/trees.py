"""A site's own boosted trees, on a node's columns and their means over one and two hops (as in GADBench).

They never leave the site, and may use columns that only it has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from umbel.graph import Graph, Matrix
from umbel.graph.features import EMPTY, SIZE, as_dense
from umbel.graph.neighbours import Neighbours
from umbel.graph.threads import THREADS
from umbel.readout.evidence import Evidence
from umbel.readout.sample import FOLDS, MOST_NODES, Sample

FEWEST_LABELS, MOST_CLASSES = 40, 10
MOST_NUMBERS, MOST_WORDS = 200, 50
MANY_LABELS = 8000  # With more, two folds are as good as four, and far quicker.
ROUNDS, RATE, LABELS_PER_LEAF, MOST_LEAVES = 100, 0.08, 60, 16
SETTINGS = {
    "extra_trees": True,
    "feature_fraction": 0.4,
    "lambda_l2": 10,
    "min_data_in_leaf": 10,
    "max_bin": 63,
}
MANY_ROWS = 20_000  # Fewer are quicker on one thread.


@dataclass(frozen=True, eq=False)
class Trees:
    slots: np.ndarray  # The features that they read.
    ensembles: Sequence[str] = ()  # In LightGBM's text format. Their scores are averaged,
    weight: float = 1  # and multiplied by this.

    def inputs(self, features: Matrix, neighbours: Neighbours, nodes: np.ndarray | None = None) -> np.ndarray:
        own = np.ascontiguousarray(as_dense(features[:, self.slots]))
        if nodes is None:
            hops = [own, near := neighbours.mean(own), neighbours.mean(near), neighbours.degree]
        else:
            hops = [*(neighbours.rows(own, nodes, hop) for hop in range(3)), neighbours.degree[nodes]]
        return np.column_stack(hops).astype(np.float32)

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """(n, C), or (n, 1) for the second of two classes."""
        return self._mean(inputs, raw_score=True).reshape(len(inputs), -1)

    def contributions(self, inputs: np.ndarray) -> np.ndarray:
        """(n, C or 1, inputs): each input's Shapley value."""
        return self._mean(inputs, pred_contrib=True).reshape(len(inputs), -1, inputs.shape[1] + 1)[..., :-1]

    def _mean(self, inputs: np.ndarray, **options: Any) -> np.ndarray:
        threads = THREADS if len(inputs) > MANY_ROWS else 1
        total = sum(booster.predict(inputs, num_threads=threads, **options) for booster in self._boosters)
        return self.weight / len(self.ensembles) * np.asarray(total)

    @cached_property
    def _boosters(self) -> list[Any]:
        from lightgbm import Booster

        return [Booster(model_str=text) for text in self.ensembles]


def plant(graph: Graph, sample: Sample, classes: int) -> Trees | None:
    """The trees' inputs, if trees could earn their time here."""
    space = graph.space
    if len(sample.labels) < FEWEST_LABELS or classes > MOST_CLASSES or not sample.folds:
        return None
    if not space.blocks:
        is_narrow = space.width <= MOST_NUMBERS
        is_table = is_narrow and not _is_embedding(as_dense(graph.features[sample.nodes[:MOST_NODES]]))
        return Trees(np.arange(space.width)) if is_table else None
    filled = (graph.features[sample.nodes] != 0).sum(axis=0)
    numbers = np.array([block.start + slot for _, block in space.numbers() for slot in (SIZE, EMPTY)], int)
    words = np.array(
        [slot for block in space.texts().values() for slot in range(block.start, block.stop)], int
    )
    commonest = (
        slots[np.argsort(-filled[slots], kind="stable")[:most]]
        for slots, most in ((numbers, MOST_NUMBERS), (words, MOST_WORDS))
    )
    slots = np.sort(np.concatenate(list(commonest)))
    return Trees(slots[filled[slots] > 0]) if filled[slots].any() else None


def _is_embedding(rows: np.ndarray) -> bool:
    """Whether a matrix's columns are bell-shaped and alike in scale. On those, trees gain nothing."""
    squares = np.square(rows - rows.mean(axis=0), dtype=float)
    variance = squares.mean(axis=0) + 1e-30
    kurtosis = np.square(squares / variance).mean(axis=0)
    return bool(np.mean(abs(kurtosis - 3) > 1) < 0.2 and variance.max() < 25 * np.median(variance))


def grow(trees: Trees, graph: Graph, sample: Sample, classes: int) -> Evidence:
    """An ensemble for each fold. Together they are the site's trees, so none is trained twice."""
    import lightgbm

    inputs = trees.inputs(graph.features, sample.neighbours, None if sample.is_whole else sample.nodes)
    rows, labels = inputs[sample.labelled], sample.labels
    settings = SETTINGS | {
        "learning_rate": RATE,
        "num_leaves": int(np.clip(len(labels) // LABELS_PER_LEAF, 4, MOST_LEAVES)),
        "boost_from_average": False,
        "deterministic": True,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "num_threads": THREADS if len(labels) > MANY_ROWS else 1,
        "verbose": -1,
        **({"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}),
    }
    # They start from the class shares, and so learn only how a node differs from those.
    start = np.log(np.bincount(labels, minlength=classes) + 0.5)
    start = start[1:] - start[0] if classes == 2 else start
    count = FOLDS if len(labels) < MANY_LABELS else 2
    folds = (sample.fold if sample.folds > 1 else np.arange(len(labels))) % count
    held_out, unlabelled, ensembles = (
        np.zeros((len(labels), classes)),
        np.zeros((len(sample.unlabelled), classes)),
        [],
    )
    for fold in range(count):
        kept = folds != fold
        data = lightgbm.Dataset(
            rows[kept], labels[kept], init_score=np.tile(start, (kept.sum(), 1)).squeeze()
        )
        ensembles.append(lightgbm.train(settings | {"seed": fold}, data, ROUNDS).model_to_string())
        held_out[~kept, -len(start) :] = replace(trees, ensembles=ensembles[-1:]).scores(rows[~kept])
    if len(unlabelled):
        unlabelled[:, -len(start) :] = replace(trees, ensembles=ensembles).scores(inputs[sample.unlabelled])
    return Evidence("trees", held_out, unlabelled, trees=ensembles)
