"""SPEAR word for word, slowly and in float64, and the small random graphs that it is compared on."""

import numpy as np
from scipy import sparse

from umbel.datasets.arrays import from_arrays
from umbel.datasets.synthetic import synthetic_arrays


def dense(matrix):
    return (matrix.toarray() if sparse.issparse(matrix) else matrix).astype(float)


def unit(rows):
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def smoothed(graph, alpha=0.15, hops=2):
    looped = graph.adjacency.astype(float) + sparse.eye_array(graph.num_nodes)
    walk, start = sparse.diags_array(1 / looped.sum(axis=1)) @ looped, unit(dense(graph.features))
    rows = start
    for _ in range(hops):
        rows = (1 - alpha) * start + alpha * (walk @ rows)
    return rows


def shrunk(means, counts, gamma=0.5):
    """One class's global prototype."""
    total = 0
    for site, (mean, count) in enumerate(zip(means, counts, strict=True)):
        peers = [other for index, other in enumerate(means) if index != site] or [mean]
        weight = 1 / (1 + gamma * count)
        total += count * ((1 - weight) * mean + weight * np.mean(peers, axis=0))
    return total / sum(counts)


def cosines(sites, graph, alpha=0.15, hops=2, gamma=0.5):
    """The classes that some site holds, and each node's cosine with their prototypes."""
    held = {}
    for site in sites:
        rows = smoothed(site, alpha, hops)
        for label in set(site.labels.tolist()) - {-1}:
            members = rows[site.labels == label]
            held.setdefault(site.classes[label], []).append((members.mean(axis=0), len(members)))
    prototypes = [shrunk(*zip(*pairs, strict=True), gamma) for pairs in held.values()]
    return np.array(list(held)), unit(smoothed(graph, alpha, hops)) @ unit(np.array(prototypes)).T


def random_graph(seed, nodes=120, features=30, classes=4):
    """By turns dense and sparse, undirected and as stored, with empty rows, loops and repeated edges."""
    rng = np.random.default_rng(seed)
    arrays = synthetic_arrays(nodes, 3 * nodes, features, classes, signal=3, seed=seed)
    if seed % 2:
        arrays["x"] *= rng.random(arrays["x"].shape) < 0.1
    arrays["x"][rng.integers(nodes, size=2)] = 0
    edges = arrays["edge_index"]
    arrays["edge_index"] = np.hstack([edges, edges[:, :9], edges[[0, 0], :5]])
    return from_arrays(arrays, f"random {seed}", as_stored=seed % 4 > 1)
