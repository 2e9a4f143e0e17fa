import numpy as np
import pytest
from scipy import sparse


@pytest.fixture
def folder(tmp_path_factory):
    """Write files into a new folder: `folder(nodes_csv="…")` makes nodes.csv. Bytes are written as they are,
    and a function is given the path."""

    def write(files=(), **named):
        path = tmp_path_factory.mktemp("site")
        for name, content in {**dict(files), **{n.replace("_", "."): c for n, c in named.items()}}.items():
            (file := path / name).parent.mkdir(parents=True, exist_ok=True)
            if callable(content):
                content(file)
            else:
                file.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def contents():
    """Everything in a graph, as plain values that compare with ==."""

    def describe(graph):
        features = graph.features.toarray() if sparse.issparse(graph.features) else graph.features
        ids = [str(node) for node in graph.ids]
        return {
            "ids": ids,
            "labels": [graph.classes[label] if label >= 0 else None for label in graph.labels],
            "split": graph.split.tolist(),
            "edges": sorted((ids[i], ids[j]) for i, j in zip(*graph.adjacency.nonzero(), strict=True)),
            "space": graph.space,
            "features": [{j: round(float(row[j]), 5) for j in np.flatnonzero(row)} for row in features],
        }

    return describe
