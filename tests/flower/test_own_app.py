"""`umbel.Spear` and `umbel.site_app` in an app that is not umbel's."""

from pathlib import Path

import numpy as np
import pytest
from csv_rows import read_csv
from direct_grid import DirectGrid
from flwr.app import ArrayRecord, Context, RecordDict

import umbel
from umbel.flower.launch import submit
from umbel.flower.rounds import task_identity
from umbel.flower.superlink import CONNECTION, private_superlink

EXAMPLE = Path(__file__).parents[2] / "examples" / "own-flower-app"
SITES = ["north", "south", "west"]


@pytest.fixture
def grid(organisations, monkeypatch):
    """Builds a grid from a ClientApp for each site."""
    monkeypatch.setattr("umbel.flower.spear.SETTLE_SECONDS", 0)

    def build(app_of):
        contexts = {n: Context(1, n, {"name": site}, RecordDict(), {}) for n, site in enumerate(SITES, 7)}
        return DirectGrid(lambda message, at: app_of(at.node_config["name"])(message, at), contexts)

    with task_identity():
        yield build


def by_files(**options):
    return umbel.aggregate([umbel.summarize(site, **options) for site in SITES])


@pytest.mark.flower
def test_the_example_runs_under_flwr_run_and_matches_files(organisations):
    (organisations / "daemon").mkdir()
    with private_superlink(organisations / "daemon") as environment:
        arguments = ["-c", f"data='{organisations}'", "--federation-config", "num-supernodes=3"]
        submit(EXAMPLE, CONNECTION, environment, *arguments)
    model = by_files()
    assert np.array_equal(umbel.Model.read("global.model").summary.prototypes, model.summary.prototypes)
    for site in SITES:
        expected = umbel.predict(model, site).columns["prediction"].tolist()
        assert [row["prediction"] for row in read_csv(Path(f"{site}.csv"))] == expected


def test_flowers_usual_call_holds_one_round_and_every_site_predicts(grid):
    saved, strategy = {}, umbel.Spear(strategy="pooled")
    sites = grid(lambda site: umbel.site_app(lambda _: site, lambda _, found: saved.update({site: found})))
    result = strategy.start(grid=sites, initial_arrays=ArrayRecord(), num_rounds=3)
    assert dict(result.train_metrics_clientapp[1]) == {"sites": 3}
    assert list(result.evaluate_metrics_clientapp) == [1]
    assert strategy.result.record["tested"] == 150 and strategy.result.accuracy_at_sites > 0.8
    assert [len(saved[site].ids) for site in SITES] == [80] * 3


def test_masked_nodes_take_their_names_from_the_roster(grid):
    for site in SITES:
        umbel.keys(site, "keys")
    strategy = umbel.Spear(masked=True, strategy="pooled")
    strategy.start(
        grid(
            lambda site: umbel.site_app(
                lambda _: site, key=f"keys/{site}.key", roster="keys", strategies="pooled"
            )
        )
    )
    assert strategy.result.model.sites == tuple(SITES)
    plain = umbel.aggregate([umbel.summarize(site) for site in SITES], strategy="pooled")
    assert np.allclose(strategy.result.model.summary.prototypes, plain.summary.prototypes, atol=1e-6)


def test_what_a_users_load_raises_stays_at_its_site(grid):
    def load(context):
        raise ValueError("patient Smith")

    with pytest.raises(umbel.UmbelError, match="it raised ValueError") as caught:
        umbel.Spear().start(grid(lambda site: umbel.site_app(load)))
    assert "Smith" not in str(caught.value)


def test_too_few_nodes_end_the_wait(grid):
    with pytest.raises(umbel.UmbelError, match="3 of the 4 nodes"):
        umbel.Spear(min_nodes=4).start(grid(lambda site: None), timeout=0.01)
