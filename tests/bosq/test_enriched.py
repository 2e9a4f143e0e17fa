from dataclasses import replace

import numpy as np
import pytest

import umbel
from umbel.datasets.arrays import from_arrays, write_npz
from umbel.datasets.synthetic import synthetic_arrays
from umbel.errors import DataError


@pytest.mark.parametrize("labels", [[-1] * 6, [2, -1, 2, -1, -1, 0]])
def test_verdicts_and_classes_with_no_label_are_stored(tmp_path, labels):
    graph = from_arrays(synthetic_arrays(6, 9, 4, 2), "g", as_stored=False)
    verdicts = np.random.default_rng(0).dirichlet(np.ones(4), 6)[:, :3].astype(np.float32)
    graph = replace(graph, labels=np.array(labels, np.int32), classes=("a", "b", "c"), verdicts=verdicts)
    write_npz(path := tmp_path / "g.npz", graph)
    found = umbel.load(path)
    assert (found.classes, found.labels.tolist()) == (graph.classes, labels)
    assert np.array_equal(found.subgraph(np.array([4, 1])).verdicts, verdicts[[4, 1]])
    write_npz(path, replace(graph, verdicts=verdicts * 9))
    with pytest.raises(DataError, match="sum to 1 at most"):
        umbel.load(path)
