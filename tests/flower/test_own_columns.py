"""A deployed site whose table has a column that no other site has."""

import numpy as np
import pandas as pd
import pytest
from direct_grid import DirectGrid
from flwr.app import Context, RecordDict

import umbel
from umbel.client_app import app
from umbel.errors import SettingsError
from umbel.flower.exchange import Address, Exchange
from umbel.flower.node import NodeConfig
from umbel.flower.rounds import task_identity
from umbel.settings import Method

SITES = {"north": 1, "south": 2, "west": 3}


@pytest.fixture
def flu(tmp_path, monkeypatch):
    """Who has it at the site north. Only north's own column `fever` tells."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UMBEL_HOME", str(tmp_path / "home"))
    rng, size = np.random.default_rng(0), 600
    ill = rng.random(size) < 0.5
    for site in SITES:
        label = np.where(np.arange(size) < 400, np.where(ill, "flu", "well"), "")
        nodes = pd.DataFrame({"id": range(size), "label": label, "age": rng.normal(50, 9, size).round(1)})
        if site == "north":
            nodes["fever"] = rng.normal(37 + 2 * ill, 0.3).round(1)
        (folder := tmp_path / site).mkdir()
        nodes.to_csv(folder / "nodes.csv", index=False)
        edges = pd.DataFrame(rng.integers(size, size=(size, 2)), columns=["source", "target"])
        edges.to_csv(folder / "edges.csv", index=False)
    return ill


@pytest.mark.parametrize("masked", [False, True])
def test_the_site_model_uses_it_and_the_global_model_does_not(flu, masked):
    configs = {site: {"data": site, "out": f"{site}-out", "ledger": f"{site}.ledger"} for site in SITES}
    if masked:
        for site, config in configs.items():
            config |= {"key": str(umbel.keys(site, "keys")[0]), "roster": "keys"}
        configs["north"] |= {"features": "age", "own-features": "fever"}
    grid = DirectGrid(
        app, {node: Context(1, node, configs[site], RecordDict(), {}) for site, node in SITES.items()}
    )
    with task_identity():
        sites = {site: Address(node) for site, node in SITES.items()}
        Exchange(grid, Method.parse({"masked": masked}), sites, len(SITES), 60).run()
    assert list(umbel.Model.read("north-out/global.model").protocol.space.blocks) == ["age"]
    written = pd.read_csv("north-out/predictions.csv")["prediction"]
    assert np.mean((written == "flu")[400:] == flu[400:]) > 0.95
    assert umbel.predict("north-out/site.model", "north").columns["prediction"].tolist() == written.tolist()


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({}, "list under `features`"),
        ({"features": "age, Fever"}, "would upload"),
        ({"features": "age", "text": "fever"}, "would upload"),
    ],
)
def test_own_features_that_would_be_uploaded_are_refused(given, advice):
    with pytest.raises(SettingsError, match=advice):
        NodeConfig.of({"data": "data", "out": "out", "own-features": "fever", **given})
