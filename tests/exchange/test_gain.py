"""A site takes exactly what it sent out of the model, or reports no gain."""

import numpy as np
import pandas as pd
import pytest
from banks import bank, federate

import umbel


def noise(rng, fraud):
    return {f"n{k}": rng.normal(size=len(fraud)) for k in range(100)}


CHANGES = {
    "none": lambda nodes: nodes,
    "more nodes": lambda nodes: pd.concat([nodes, nodes[:9].assign(id=nodes.id + 500, n0=0.5, label="")]),
    "other order": lambda nodes: nodes[::-1],
    "other ids": lambda nodes: nodes.assign(id=nodes.id + 1000),
    "fewer labels": lambda nodes: nodes.assign(label=nodes.label.where(nodes.id % 3 > 0, "")),
    "every value": lambda nodes: nodes.assign(n0=nodes.n0 * 1.01),
}


@pytest.mark.parametrize("change", CHANGES)
def test_noise_gains_nothing_however_the_data_changed(change):
    rng = np.random.default_rng(0)
    (nodes, _), _ = bank(rng, 90, 90, columns=noise)
    gain = umbel.predict(federate(nodes, bank(rng, 30, 30, columns=noise)[0][0]), CHANGES[change](nodes)).gain
    assert gain.low < 0 < gain.high
    assert gain.federated < gain.majority + 0.1


def test_a_small_site_gains_in_ranking_a_rare_class():
    def faint(rng, fraud):
        return {f"n{k}": rng.normal(0.25 * fraud) for k in range(40)}

    rng = np.random.default_rng(0)
    own, _ = bank(rng, 400, 120, share=0.06, columns=faint, alike=0)
    prediction = umbel.predict(federate(own, bank(rng, 2000, 2000, columns=faint, alike=0)[0]), own)
    ranking = prediction.gain.ranking
    assert ranking.of == "fraud" and ranking.auc > ranking.auc_alone + 0.05
    assert prediction.gain_note.index("AUC") < prediction.gain_note.index("majority class")


def test_no_gain_is_reported_where_it_cannot_be_told(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    (own, _), (other, _), (newcomer, _), (small, _) = (
        bank(rng, labelled=count) for count in (100, 100, 100, 8)
    )
    uploads = [umbel.summarize(data, site=name) for name, data in {"own": own, "other": other}.items()]
    model = umbel.aggregate(uploads)
    assert umbel.predict(model, newcomer).gain
    assert "too few" in umbel.predict(model, small).gain_note
    assert "cannot be taken out" in umbel.predict(umbel.aggregate(uploads, strategy="robust"), own).gain_note
    monkeypatch.setenv("UMBEL_HOME", str(tmp_path))
    for options in {}, {"site": "own"}:
        prediction = umbel.predict(model, own, **options)
        assert prediction.gain is None and "no record of what this site sent" in prediction.gain_note
    assert umbel.predict(model, newcomer, site="new").gain


def test_a_site_is_not_taken_for_an_outsider_when_its_name_ids_or_uploads_change():
    rng = np.random.default_rng(0)
    (nodes, _), _ = bank(rng, 90, 90, columns=noise)
    model = federate(nodes)
    assert umbel.predict(model, nodes.assign(id=nodes.id + 1000, n0=nodes.n0.round(1))).gain is None
    for prediction in (
        umbel.predict(model, nodes, site="S0"),
        umbel.predict(federate(nodes[:70], nodes), nodes[:70]),
    ):
        assert prediction.gain is None or prediction.gain.federated < prediction.gain.majority + 0.12
