"""Each part of the readout against a slow and obvious version."""

import numpy as np
import pytest
from literal import dense, random_graph

from umbel.graph.neighbours import Neighbours
from umbel.graph.recurrence import whole
from umbel.readout import local
from umbel.site_effects import SITE_VARIANCE, class_effects, effect_terms


def mean_over_neighbours(graph):
    links = graph.adjacency.toarray() / np.sqrt(np.maximum(np.diff(graph.adjacency.indptr), 1))
    links += np.diag(links.sum(axis=1) == 0)
    return links / links.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("how", ["whole", "in blocks", "compiled"])
def test_every_way_along_the_edges_is_the_same_matrix(seed, how, monkeypatch):
    if how != "whole":
        for module in "threads", "recurrence":
            monkeypatch.setattr(f"umbel.graph.{module}.WORTH_A_THREAD", 1)
    if how == "compiled":
        for name in "LARGE", "WORTH_COMPILING":
            monkeypatch.setattr(f"umbel.graph.products.{name}", 0)
    graph, rng = random_graph(seed).subgraph(np.arange(50)), np.random.default_rng(seed)
    graph.adjacency.data[:] = (graph.adjacency.tocoo().row + graph.adjacency.indices) % 3 + 1
    neighbours, matrix, nodes = Neighbours(graph), mean_over_neighbours(graph), np.array([3, 7, 20, 41])
    terms = rng.normal(size=(3, 50, 5)).astype(np.float32)
    assert neighbours.mean(terms[0]) == pytest.approx(matrix @ terms[0], abs=1e-5)
    assert neighbours.mean_transposed(terms[0]) == pytest.approx(matrix.T @ terms[0], abs=1e-5)
    expected = (matrix @ matrix @ dense(graph.features))[nodes]
    assert dense(neighbours.rows(graph.features, nodes, 2)) == pytest.approx(expected, abs=1e-5)
    found = whole(neighbours.step, lambda hop, rows: terms[hop, rows].copy(), 2, 5)
    assert found == pytest.approx(terms[0] + matrix @ (terms[1] + matrix @ terms[2]), abs=1e-5)


@pytest.mark.parametrize("width", [5, 60])
def test_leaving_one_out_is_fitting_without_it(width):
    rng = np.random.default_rng(0)
    rows, targets = (
        rng.normal(1, size=(20, width)).astype(np.float32),
        rng.normal(size=(20, 2)).astype(np.float32),
    )
    targets -= targets.mean(axis=0)
    strength = 0.5 * ((rows - rows.mean(axis=0)) ** 2).sum() / 20

    def fitted(kept):
        centred = rows[kept] - rows[kept].mean(axis=0)
        weights = np.linalg.solve(centred.T @ centred + strength * np.eye(width), centred.T @ targets[kept])
        return (rows - rows[kept].mean(axis=0)) @ weights

    held_out, weights, bias = local.ridge(rows, targets, 0.5)
    assert rows @ weights + bias == pytest.approx(fitted(np.arange(20)), abs=1e-3)
    assert held_out == pytest.approx(np.array([fitted(np.arange(20) != k)[k] for k in range(20)]), abs=1e-3)


@pytest.mark.parametrize(("sites", "classes"), [(50, 4), (5, 60)])
def test_sums_give_least_squares_with_an_offset_for_each_site(sites, classes):
    rng, names = np.random.default_rng(0), [f"c{k}" for k in range(classes)]
    counts, means = 2 ** rng.integers(5, size=(sites, classes)), rng.normal(size=(sites, classes, 3))
    design = np.hstack([np.tile(np.eye(classes), (sites, 1)), np.eye(sites).repeat(classes, axis=0)])
    penalty = np.diag([0] * classes + [1 / SITE_VARIANCE] * sites)
    weighted = design.T * counts.ravel()
    expected = np.linalg.solve(weighted @ design + penalty, weighted @ means.reshape(-1, 3))[:classes]
    total = sum(effect_terms(names, *site) for site in zip(counts, means, strict=True))
    assert class_effects(names, total) == pytest.approx(expected, abs=1e-4)
