"""A site that cannot take its own part out of a model loses little by that."""

from dataclasses import replace

import numpy as np
import pytest

import umbel


@pytest.mark.parametrize(("strategy", "first"), [("spear", 0), ("spear", 1), ("robust", 0)])
def test_no_labels_are_subtracted_that_the_model_never_held(
    strategy, first, real_data, tmp_path, monkeypatch
):
    """The first site has too few labels of some classes to send them, or takes no part."""
    graph, rng = umbel.load(real_data / "graphs" / "cora.npz"), np.random.default_rng(0)
    parts, known = rng.integers(5, size=graph.num_nodes), rng.random(graph.num_nodes) < 0.03
    hidden = replace(graph, labels=np.where(known, graph.labels, -1), split=0 * graph.split)
    sites = [hidden.subgraph(np.flatnonzero(parts == part)) for part in range(5)]

    def accuracy(model):
        found = umbel.predict(model, sites[0]).columns["prediction"]
        return np.mean(found == np.array(graph.classes)[graph.labels[parts == 0]])

    monkeypatch.setenv("UMBEL_HOME", str(tmp_path / "with records"))
    uploads = [umbel.summarize(site, site=str(number)) for number, site in enumerate(sites)][first:]
    usual = accuracy(umbel.aggregate(uploads))
    monkeypatch.setenv("UMBEL_HOME", str(tmp_path / "without"))
    assert accuracy(umbel.aggregate(uploads, strategy=strategy)) > usual - 0.06 > 0.4
