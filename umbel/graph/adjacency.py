"""From an edge list to the adjacency matrix that every kernel reads."""

import numpy as np
from scipy import sparse


def adjacency_from_edges(
    source: np.ndarray,
    target: np.ndarray,
    num_nodes: int,
    *,
    as_stored: bool = False,
    weights: np.ndarray | None = None,
) -> sparse.csr_array:
    """Row i lists the nodes that i listens to, as float32 ones or their `weights`.

    Edges are undirected, and duplicates and self-loops are dropped. With `as_stored`, as in the
    SPEAR paper, a source listens to its targets only, and self-loops and duplicates count.
    The weights of duplicates add up, and an undirected edge has that of its heavier direction.
    """
    ends = (source.astype(np.int32, copy=False), target.astype(np.int32, copy=False))
    shape = (num_nodes, num_nodes)
    if weights is not None:
        kept = weights if as_stored else np.where(ends[0] == ends[1], 0, weights)
        weighted = sparse.csr_array((kept.astype(np.float32), ends), shape=shape)
        weighted.eliminate_zeros()
        return weighted if as_stored else weighted.maximum(weighted.T)
    if as_stored:
        return sparse.csr_array((np.ones(len(source), np.float32), ends), shape=shape)
    pattern = sparse.csr_array((ends[0] != ends[1], ends), shape=shape)
    pattern = pattern + pattern.T  # A sum keeps no False entry, so the self-loops go.
    return sparse.csr_array((np.ones(pattern.nnz, np.float32), pattern.indices, pattern.indptr), shape=shape)
