"""Which labels an experiment may learn from."""

from dataclasses import replace

import numpy as np

from umbel.graph import UNLABELLED, Graph, Split


def with_split(graph: Graph, seed: int) -> Graph:
    """Give every labelled node a role: train, validation or test.

    With no marks at all, the labelled nodes get a seeded 20/40/40 split. Where training nodes are
    marked, as in public splits, unmarked labels are erased. Otherwise they are the training set.
    """
    split, unmarked = graph.split.copy(), graph.split == Split.UNMARKED
    if (split == Split.TRAIN).any():
        return replace(graph, labels=np.where(unmarked, UNLABELLED, graph.labels))
    spare = np.flatnonzero(unmarked & (graph.labels != UNLABELLED))
    split[spare] = Split.TRAIN
    if unmarked.all():
        spare = np.random.default_rng(seed).permutation(spare)
        _, validation, test = np.split(spare, [round(0.2 * len(spare)), round(0.6 * len(spare))])
        split[validation], split[test] = Split.VALIDATION, Split.TEST
    return replace(graph, split=split)
