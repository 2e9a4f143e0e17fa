"""Features for a graph that has none: each node's degree, and the mean degree of its neighbours."""

import numpy as np
from scipy import sparse

from umbel.graph import FeatureSpace, Matrix
from umbel.graph.encoding import encode, on_scale
from umbel.graph.features import STRUCTURE

COLUMNS = (("degree", STRUCTURE), ("neighbour degree", STRUCTURE))


def structure_features(
    adjacency: sparse.csr_array, like: FeatureSpace | None = None
) -> tuple[Matrix, FeatureSpace]:
    degree = np.diff(adjacency.indptr).astype(np.float32)
    columns = [degree, adjacency @ degree / np.maximum(adjacency.sum(axis=1), 1e-30)]
    if like and like.columns and like.encoding == 1:
        from umbel.datasets.tabular.encoding_v1 import encode_numbers

        features = encode_numbers(columns)
        return features, FeatureSpace(features.shape[1], COLUMNS)
    space = FeatureSpace.of_table(COLUMNS)
    return encode(space, list(map(on_scale, columns)), {}), space
