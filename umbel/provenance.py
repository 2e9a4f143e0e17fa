"""What a result records so that it can be repeated: versions, and a hash of the data."""

import hashlib
import platform
import sys

import numpy as np

from umbel.about import VERSION
from umbel.graph import Graph

LIBRARIES = ("numpy", "scipy", "sknetwork", "flwr", "torch", "torch_geometric", "transformers")


def versions() -> dict[str, str]:
    """Our version, Python's, and those of the numerical libraries that this process has used."""
    used = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    return {"umbel": VERSION, "python": platform.python_version(), **used}


def data_hash(graph: Graph) -> str:
    """SHA-256 of the features, edges, labels and split."""
    digest = hashlib.sha256(repr((graph.features.shape, graph.classes)).encode())
    for part in (graph.features, graph.adjacency, graph.labels, graph.split):
        for array in [part] if isinstance(part, np.ndarray) else [part.indptr, part.indices, part.data]:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
