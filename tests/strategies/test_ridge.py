import numpy as np
import pytest
from banks import bank, federate
from literal import dense, random_graph, unit

import umbel
from umbel.readout.ranking import auc
from umbel.strategies.ridge import site_moments, solve_ridge


@pytest.mark.parametrize("seed", [0, 1])
def test_ridge_from_moments_is_ridge_on_the_rows(seed):
    graph = random_graph(seed)
    own = unit(dense(graph.features))
    rows = np.hstack([own, 2 * (graph.adjacency @ own) / np.maximum(graph.adjacency.sum(axis=1), 1)[:, None]])
    centred, targets = rows - rows.mean(axis=0), np.eye(4)[graph.labels]
    scatter = centred.T @ centred
    expected = np.linalg.solve(scatter + scatter.trace() / len(rows) * np.eye(60), centred.T @ targets)
    weights = solve_ridge(np.bincount(graph.labels), *site_moments(graph))
    assert weights[:-1] == pytest.approx(expected, abs=1e-4)


def test_ridge_bounds_its_upload_for_wide_features():
    graph = random_graph(1, nodes=60, features=6805, classes=15)
    upload = umbel.summarize(graph, strategy="ridge", share_extras=True, min_class_count=1)
    assert umbel.inspect(upload).size < 16_000_000


def test_ridge_finds_a_class_in_columns_that_cancel():
    """The class lies in the small difference of two columns that move together."""

    def columns(rng, fraud):
        common = rng.normal(0, 1, len(fraud))
        return {"in": np.exp(5 + common + rng.normal(0.3 * fraud, 0.2)), "out": np.exp(5 + common)}

    rng = np.random.default_rng(0)
    sites = [bank(rng, labelled=400, columns=columns, alike=0)[0] for _ in range(3)]
    data, truth = bank(rng, labelled=0, columns=columns, alike=0)
    prediction = umbel.predict(federate(*sites, strategy="ridge", share_extras=True), data)
    assert auc(truth == "fraud", prediction.probabilities[:, 1]) > 0.8


def test_sites_with_one_class_each_teach_a_table_regression_nothing():
    rng = np.random.default_rng(0)
    model = federate(*(bank(rng, share=share)[0] for share in (0, 1)), strategy="ridge", share_extras=True)
    assert model.summary.extras["fit"][0] == 0
    data, truth = bank(rng, labelled=0)
    assert np.mean(umbel.predict(model, data).columns["prediction"] == truth) > 0.9
