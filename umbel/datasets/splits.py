"""Which labels an experiment may learn from."""

from dataclasses import replace

import numpy as np

from umbel.graph import UNLABELLED, Graph, Split

TRAIN_SHARE = 0.2


def with_split(graph: Graph, seed: int, train_share: float = TRAIN_SHARE) -> Graph:
    """Give every labelled node a role: train, validation or test.

    With no marks at all, the labelled nodes get a seeded split: `train_share`, and half the rest each.
    Where training nodes are marked, as in public splits, unmarked labels are erased. Otherwise they train.
    """
    split, unmarked = graph.split.copy(), graph.split == Split.UNMARKED
    if (split == Split.TRAIN).any():
        return replace(graph, labels=np.where(unmarked, UNLABELLED, graph.labels))
    spare = np.flatnonzero(unmarked & (graph.labels != UNLABELLED))
    split[spare] = Split.TRAIN
    if unmarked.all():
        rng = np.random.default_rng(seed)
        spare = rng.permutation(spare)
        cuts = [round(share * len(spare)) for share in (train_share, (1 + train_share) / 2)]
        if _beyond_chance(graph.labels[spare], cuts[0]):  # The labels were generated from the same seed.
            spare = rng.permutation(spare)
        _, validation, test = np.split(spare, cuts)
        split[validation], split[test] = Split.VALIDATION, Split.TEST
    return replace(graph, split=split)


def _beyond_chance(labels: np.ndarray, first: int) -> bool:
    """Whether a class's count among the first labels is one that Hoeffding's bound puts under 1e-17."""
    expected = np.bincount(labels) * first / max(len(labels), 1)
    found = np.bincount(labels[:first], minlength=len(expected))
    return bool(np.any((found - expected) ** 2 > 20 * first))
