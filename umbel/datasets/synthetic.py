"""A seeded graph that needs no download, for the demo and for tests."""

import numpy as np

from umbel.datasets.arrays import from_arrays
from umbel.graph import Graph


def synthetic_arrays(
    nodes: int = 3000,
    edges: int = 9000,
    features: int = 200,
    classes: int = 6,
    *,
    homophily: float = 0.7,
    signal: float = 1.7,
    seed: int = 0,
) -> dict[str, np.ndarray]:
    """A contextual block model, as the arrays of a `.npz`.

    A share `homophily` of the edges joins nodes of one class, and the rest fall anywhere. Features
    are unit Gaussian noise around class centres that lie about `signal` from the origin.
    """
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=nodes)
    x = rng.standard_normal((nodes, features), np.float32)
    centres = rng.normal(scale=signal / np.sqrt(features), size=(classes, features)).astype(np.float32)
    x += centres[y]
    source, target = rng.integers(nodes, size=(2, edges))
    alike = np.flatnonzero(rng.random(edges) < homophily)
    sizes, own = np.bincount(y, minlength=classes), y[source[alike]]
    target[alike] = np.argsort(y, kind="stable")[(np.cumsum(sizes) - sizes)[own] + rng.integers(sizes[own])]
    return {"x": x, "edge_index": np.stack([source, target]), "y": y}


def synthetic_graph(*, as_stored: bool = False) -> Graph:
    return from_arrays(synthetic_arrays(), "synthetic", as_stored=as_stored)
