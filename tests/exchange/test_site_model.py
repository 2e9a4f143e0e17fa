"""Adapting once, and scoring any number of times."""

import stat

import numpy as np
import pandas as pd
import pytest
from banks import bank, federate
from csv_rows import read_csv

import umbel
from umbel.datasets.arrays import from_arrays
from umbel.datasets.synthetic import synthetic_arrays
from umbel.readout import sample


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    own, truth = bank(rng, 500, 200, share=0.15)
    model = federate(own, bank(rng)[0])
    return own, truth, model, umbel.adapt(model, own)


def test_a_saved_site_model_is_private_and_scores_as_the_global_model_did(fitted, tmp_path):
    own, _, model, _ = fitted
    made = umbel.adapt(model, own, tmp_path / "site.model")
    assert made.scorer.trees and stat.S_IMODE((tmp_path / "site.model").stat().st_mode) == 0o600
    saved, direct = (umbel.predict(each, own) for each in (tmp_path / "site.model", model))
    assert saved.probabilities == pytest.approx(direct.probabilities, abs=1e-6)
    assert saved.gain == direct.gain == umbel.SiteModel.from_bytes(made.to_bytes()).gain
    with pytest.raises(umbel.UmbelError, match="it is a site model"):
        umbel.aggregate([tmp_path / "site.model"])


@pytest.mark.parametrize("node", [0, 250, 499])
def test_a_score_depends_only_on_the_neighbourhood(fitted, node):
    (nodes, edges), _, _, site_model = fitted
    near = {node}
    for _ in range(3):  # Two hops, and a third for the degrees of those nodes.
        links = edges[edges.source.isin(near) | edges.target.isin(near)]
        near |= {*links.source, *links.target}
    part = umbel.predict(site_model, (nodes[nodes.id.isin(near)], links))
    whole = umbel.predict(site_model, (nodes, edges))
    assert len(near) < 300
    assert part.probabilities[part.ids == node][0] == pytest.approx(whole.probabilities[node], abs=1e-4)


def test_alerts_are_ranked_marked_and_explained(fitted):
    own, truth, _, site_model = fitted
    alerts = pd.DataFrame(umbel.predict(site_model, own, rank="Fraud", top=30, reasons=2).columns)
    assert list(alerts) == [
        "id",
        "prediction",
        "confidence",
        "known_label",
        "rank",
        "p_fraud",
        "reason_1",
        "reason_2",
    ]
    assert alerts.p_fraud.is_monotonic_decreasing and (truth[alerts.id] == "fraud").all()
    merged = alerts.merge(own[0], on="id")
    assert (merged.known_label == merged.label).all() and len(merged) == 30
    own_amount = merged[merged.reason_1.str.startswith("amount = ")]
    assert len(own_amount) and set(merged.reason_1) - set(own_amount.reason_1) <= {"neighbours' amount"}
    assert own_amount.reason_1.str[9:].astype(float).to_numpy() == pytest.approx(own_amount.amount, rel=1e-5)


def test_a_reason_names_the_word():
    rng = np.random.default_rng(0)
    data, truth = bank(
        rng, columns=lambda _, fraud: {"memo": np.where(fraud, "sent offshore", "sent home")}, alike=0
    )
    columns = umbel.predict(federate(data), data, reasons=3).columns
    found = {columns[f"reason_{k}"][truth == "fraud"][0] for k in (1, 2, 3)}
    assert "memo has 'offshore'" in found


def test_tables_are_written_as_csv_or_parquet(fitted, tmp_path):
    own, _, _, site_model = fitted
    for name in "p.csv", "p.parquet":
        prediction = umbel.predict(site_model, own, tmp_path / name, probabilities=True)
    table = pd.read_parquet(tmp_path / "p.parquet")
    assert list(table) == list(read_csv(tmp_path / "p.csv")[0]) and table.id.dtype == own[0].id.dtype
    assert table[["p_clean", "p_fraud"]].to_numpy() == pytest.approx(prediction.probabilities)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 3}, "needs --rank"),
        ({"rank": "theft"}, "no class 'theft'"),
        ({"readout": "cosine"}, "already fitted"),
    ],
)
def test_options_that_cannot_apply_are_refused(fitted, options, message):
    with pytest.raises(umbel.UmbelError, match=message):
        umbel.predict(fitted[3], fitted[0], **options)


def test_the_order_of_day_and_month_is_remembered():
    rng = np.random.default_rng(0)

    def opened(rng, fraud):
        return {"opened": [f"{rng.integers(1, 28):02}/{9 if kind else 2:02}/2024" for kind in fraud]}

    data, _ = bank(rng, columns=opened, alike=0)
    arrivals = pd.DataFrame({"id": [1, 2], "opened": ["02/09/2024", "09/02/2024"]})
    site_model = umbel.SiteModel.from_bytes(umbel.adapt(federate(data), data).to_bytes())
    assert list(umbel.predict(site_model, arrivals).columns["prediction"]) == ["fraud", "clean"]


def test_the_label_column_is_the_one_that_was_summarized(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    (nodes, edges), _ = bank(rng)
    data = nodes.rename(columns={"label": "outcome"}).assign(label=rng.choice(["gold", "tin"], 400)), edges
    model = federate(data, label="outcome")
    assert umbel.predict(model, data).classes == ("clean", "fraud")
    monkeypatch.setenv("UMBEL_HOME", str(tmp_path))
    with pytest.raises(umbel.UmbelError, match=r"'label' holds 'gold'.*--label"):
        umbel.predict(model, data)


def test_a_sample_gives_nearly_what_the_whole_graph_does(monkeypatch):
    graph = from_arrays(synthetic_arrays(6000, 30_000, 80, 12, signal=2), "g", as_stored=False)
    found = [umbel.simulate(graph, sites=1, compare=False).accuracy_at_sites]
    monkeypatch.setattr(sample, "WHOLE_NODES", 0)
    monkeypatch.setattr(sample, "SAMPLE_CELLS", 6000)
    found.append(umbel.simulate(graph, sites=1, compare=False).accuracy_at_sites)
    assert found[1] > found[0] - 0.02 > 0.9


def test_many_classes_are_scored_in_blocks_with_the_same_result(monkeypatch):
    graph = from_arrays(synthetic_arrays(1500, 3000, 20, 150, signal=6), "g", as_stored=False)
    site_model = umbel.adapt(model := federate(graph), graph)
    at_once = site_model.predict(graph)
    monkeypatch.setattr("umbel.summary.CELLS_AT_ONCE", 1)
    in_blocks = site_model.predict(graph)
    assert federate(graph).summary.prototypes == pytest.approx(model.summary.prototypes, abs=1e-6)
    assert np.array_equal(in_blocks.ranking(100)[:20], at_once.ranking(100)[:20])
    assert np.array_equal(in_blocks.winners, at_once.winners)
    assert in_blocks.confidence == pytest.approx(in_blocks.probabilities.max(axis=1), abs=1e-4)


def test_names_and_weights_given_to_summarize_hold_afterwards():
    rng = np.random.default_rng(0)
    (nodes, edges), truth = bank(rng)
    data = (
        nodes.rename(columns={"amount": "sum"}).replace({"label": {"fraud": "theft"}}),
        edges.assign(w=edges.source % 2),
    )
    options = {"rename": "sum=amount,theft=fraud", "weight": "w"}
    model = umbel.aggregate(
        [umbel.summarize(data, site="a", **options), umbel.summarize(bank(rng)[0], site="b")]
    )
    told, untold = umbel.predict(model, data, **options), umbel.predict(umbel.adapt(model, data), data)
    assert untold.classes == ("clean", "fraud") and np.mean(untold.columns["prediction"] == truth) > 0.9
    assert untold.probabilities == pytest.approx(told.probabilities)
