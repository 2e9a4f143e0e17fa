import numpy as np
import pytest
from literal import dense, random_graph, smoothed, unit
from scipy import sparse

import umbel
from umbel.graph import threads
from umbel.graph.products import add_product, product, squared_lengths, transposed_product
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows
from umbel.summary import smoothed_prototypes


def test_one_step_on_a_path_of_three():
    graph = umbel.load((sparse.csr_array(np.eye(3, k=1)), np.eye(3), np.arange(3)))
    step = Walk(graph).smooth(np.eye(3, dtype=np.float32), alpha=0.6, hops=1)
    assert step == pytest.approx(np.array([[0.7, 0.3, 0], [0.2, 0.6, 0.2], [0, 0.3, 0.7]]))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("threshold", [1, threads.WORTH_A_THREAD], ids=["in blocks", "whole"])
def test_thin_products_equal_the_smoothed_features(seed, threshold, monkeypatch):
    monkeypatch.setattr(threads, "WORTH_A_THREAD", threshold)
    rng, graph = np.random.default_rng(seed), random_graph(seed)
    alpha, hops, weights = rng.random(), seed % 5, rng.standard_normal((30, 3), np.float32)
    rows = smoothed(graph, alpha, hops)
    scores = Walk(graph).smooth(UnitRows(graph.features).times(weights), alpha, hops)
    assert scores == pytest.approx(rows @ weights, abs=1e-5)
    means = [rows[graph.labels == label].mean(axis=0) for label in range(4)]
    assert smoothed_prototypes(graph, alpha, hops).prototypes == pytest.approx(np.array(means), abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_labels_in_a_large_graph(seed):
    graph = random_graph(seed, nodes=3000, features=200)
    graph.labels[20:] = -1
    means = [smoothed(graph)[graph.labels == label].mean(axis=0) for label in np.unique(graph.labels[:20])]
    assert smoothed_prototypes(graph, 0.15, 2).prototypes == pytest.approx(np.array(means), abs=1e-6)


@pytest.mark.parametrize("columns", [1, 3, 9])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_scipys_loops_do_what_its_operators_do(columns, dtype, index):
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((3000, 900), density=0.2, format="csr", dtype=np.float32, rng=rng)
    matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    right, left = (rng.random((columns, size)).astype(dtype).T for size in (900, 3000))  # Not contiguous.
    np.testing.assert_allclose(product(matrix, right), matrix @ right, rtol=1e-4)
    np.testing.assert_allclose(transposed_product(matrix, left), matrix.T @ left, rtol=1e-4)
    np.testing.assert_allclose(squared_lengths(matrix), (matrix * matrix).sum(axis=1), rtol=1e-4)
    with pytest.raises(ValueError, match="does not fit"):
        add_product(matrix, right, np.zeros((3000, columns), dtype), first_row=1)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e25])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_rows_of_any_scale_become_unit(scale, form):
    rows = np.array([[3, 4], [0, 0], [0, -2], [0, 0]], np.float32)
    assert dense(UnitRows(form(rows * np.float32(scale))).rows()) == pytest.approx(unit(rows))
