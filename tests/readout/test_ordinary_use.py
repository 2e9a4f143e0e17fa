"""Batches, labels and sites that are unlike a benchmark's."""

import numpy as np
import pandas as pd
import pytest
from banks import accounts, bank, federate, right

import umbel


def embedding(rng, fraud):
    return {f"e{k}": rng.normal(1.3 * fraud * (k < 10)) for k in range(80)}


def notes(rng, fraud):
    words = [np.r_[rng.zipf(1.3, 25) % 3000, rng.integers(20, size=3) + 5000 + 15 * kind] for kind in fraud]
    return {"text": [" ".join(f"w{word}" for word in note) for note in words]}


def as_matrix(nodes, edges=None):
    matrix = np.c_[np.log(nodes.amount) - 6, nodes.months / 20 - 2, nodes.logins / 6 - 2, np.ones(len(nodes))]
    return nodes[["id", "label"]].reset_index(drop=True), edges, matrix


def as_table(nodes, edges=None):
    return nodes, edges


KINDS = {
    "numbers": (accounts, as_table),
    "embedding": (embedding, as_table),
    "notes": (notes, as_table),
    "matrix": (accounts, as_matrix),
}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("kind", KINDS)
def test_rare_cases_are_found_in_any_batch(kind, rng):
    columns, form = KINDS[kind]
    model = federate(*(form(*bank(rng, labelled=300, share=0.1, columns=columns)[0]) for _ in range(3)))
    (nodes, _), truth = bank(rng, labelled=0, share=0.1, columns=columns)
    cases, others = nodes[truth == "fraud"], nodes[truth == "clean"]

    def flagged(rows):
        return umbel.predict(model, form(rows)).columns["prediction"] == "fraud"

    assert flagged(nodes)[truth == "fraud"].mean() > 0.7
    assert flagged(cases).mean() > 0.9
    assert flagged(others[:40]).mean() < 0.1
    assert np.mean([flagged(cases[first : first + 3]) for first in range(0, 18, 3)]) > 0.7


@pytest.mark.parametrize("kind", ["numbers", "matrix"])
@pytest.mark.parametrize(("cases", "controls"), [(30, 0), (30, 1), (30, 30)])
def test_labels_that_are_no_fair_sample_do_no_harm(kind, cases, controls, rng):
    form, known = KINDS[kind][1], cases + controls
    data, truth = bank(rng, labelled=known, fraud=np.r_[np.arange(known) < cases, rng.random(500) < 0.05])
    model = federate(form(*bank(rng)[0]), form(*bank(rng)[0]), form(*data))
    assert right(model, form(*data), truth, known) > 0.92
    gain = umbel.predict(model, form(*data)).gain
    assert not gain.is_fair_sample if controls else gain is None


ODD = {
    "'amount' has another size": lambda nodes: nodes.assign(amount=nodes.amount * 100),
    "'amount' is empty": lambda nodes: nodes.assign(amount=np.nan),
    "'branch' has other words": lambda nodes: nodes.assign(branch=nodes.branch + "side"),
    "'branch' is empty": lambda nodes: nodes.assign(branch=np.nan),
}


@pytest.mark.parametrize("odd", ODD)
def test_one_odd_site_is_named_and_spoils_nothing(odd, rng, caplog):
    (nodes, edges), _ = bank(rng, share=0.2)
    model = federate(bank(rng)[0], bank(rng)[0], (ODD[odd](nodes), edges))
    remarks = [message for message in caplog.messages if "unlike at its peers" in message]
    assert len(remarks) == 1 and remarks[0].startswith("At 's2'") and odd in remarks[0]
    assert right(model, *bank(rng, labelled=0)) > 0.9


@pytest.mark.parametrize("alike", [0, 0.7])
def test_sites_with_one_class_each_still_teach_the_difference(alike, rng, caplog):
    model = federate(*(bank(rng, share=share)[0] for share in (0, 0, 1)))
    assert any("Only one site sent 'fraud' (from 's2')" in message for message in caplog.messages)
    assert right(model, *bank(rng, labelled=0, alike=alike)) > 0.9


def test_a_site_with_no_labels_and_an_offset_is_not_too_sure(rng):
    def faint(offset):
        return lambda rng, fraud: {
            name: np.exp(rng.normal(4 + offset[k] + 0.4 * fraud)) for k, name in enumerate("abcd")
        }

    model = federate(*(bank(rng, 600, 300, columns=faint(rng.normal(0, 0.5, 4)))[0] for _ in range(4)))
    gaps = []
    for _ in range(6):
        data, truth = bank(rng, 1000, 0, columns=faint(rng.normal(0, 0.5, 4)))
        columns = umbel.predict(model, data).columns
        gaps.append(columns["confidence"].mean() - np.mean(columns["prediction"] == truth))
    assert -0.15 < np.mean(gaps) < 0.05


@pytest.mark.parametrize("count", [15, 16, 64, 65, 200])
def test_idle_columns_make_no_cliff(count, rng):
    units = 10.0 ** rng.integers(5, size=count)

    def columns(rng, fraud):
        idle = {f"test{k}": unit * rng.lognormal(0, 0.7, len(fraud)) for k, unit in enumerate(units)}
        return idle | {"test0": rng.normal(37 + 1.6 * fraud, 0.4), "test1": rng.normal(140 - 10 * fraud, 3)}

    (data, truth), (other, _) = (bank(rng, 400, 150, columns=columns, degree=1, alike=0) for _ in range(2))
    assert right(federate(data, other), data, truth, 150) > 0.92


@pytest.mark.parametrize(
    "cell",
    [
        lambda rng, fraud: f"{2020 + rng.integers(4)}-{3 + 6 * fraud:02}-{rng.integers(1, 28):02}",
        lambda rng, fraud: str(
            np.datetime64("2024-01-01")
            + np.timedelta64(7 * rng.integers(50) + 3 * fraud + rng.integers(2), "D")
        ),
        lambda rng, fraud: f"2024-05-{rng.integers(1, 28):02} {rng.integers(4) + 10 * (not fraud):02}:15",
        lambda rng, fraud: "the payment was {}, and not {} at all".format(
            *["usual", "odd"][:: 1 - 2 * fraud]
        ),
    ],
    ids=["month", "weekday", "hour", "negation"],
)
def test_plain_signals_are_kept(cell, rng):
    data, truth = bank(
        rng, columns=lambda rng, fraud: {"x": [cell(rng, int(kind)) for kind in fraud]}, alike=0
    )
    assert right(federate(data), data, truth, 100) > 0.97


@pytest.mark.parametrize("labels", [30, 200])
def test_a_site_uses_a_column_that_only_it_has(labels, rng, caplog):
    def faint(rng, fraud):
        return {"age": rng.normal(40 + 2 * fraud, 10), "town": rng.choice(["a", "b"], len(fraud))}

    own, truth = bank(
        rng, 600, labels, columns=lambda r, f: faint(r, f) | {"score": r.normal(5 * f)}, alike=0
    )
    model = federate(own, *(bank(rng, columns=faint, alike=0)[0] for _ in range(2)))
    assert dict(model.protocol.space.columns).keys() == {"age", "town"}
    assert any("'score' (not at 's1', 's2')" in message for message in caplog.messages)
    assert right(model, own, truth, 200) > 0.93


def test_dates_at_one_site_and_numbers_at_another_are_refused_by_name(rng):
    (nodes, edges), _ = bank(rng)
    with pytest.raises(umbel.UmbelError, match="'months' holds dates"):
        federate(bank(rng)[0], bank(rng)[0], (nodes.assign(months="2024-03-01"), edges))


def test_many_classes_with_few_labels_each_do_not_make_a_site_sure(rng):
    """Each site varies in few of the directions in which the federation's class means, all noise, differ."""

    def site(scale):
        columns = {name: np.exp(rng.normal(scale, 0.05 if name < "c" else 1, 120)) for name in "abcd"}
        return pd.DataFrame(
            columns | {"label": np.where(np.arange(120) < 40, rng.integers(8, size=120) + 4 * scale, "")}
        )

    sites = [site(scale) for scale in range(6)]
    prediction = umbel.predict(federate(*sites), sites[2])
    assert prediction.confidence[40:].mean() < 0.5


@pytest.mark.parametrize("degree", [0, 8])
def test_a_site_with_far_fewer_cases_is_not_taken_for_one_with_an_offset(degree, rng):
    def faint(rng, fraud):
        return {name: rng.normal(50 + 8 * fraud, 10) for name in "abc"}

    model = federate(*(bank(rng, labelled=200, share=0.5, columns=faint, degree=8)[0] for _ in range(3)))
    (nodes, edges), truth = bank(rng, 600, labelled=0, share=0.05, columns=faint, degree=8)
    assert right(model, (nodes, edges) if degree else nodes, truth) > 0.88


def test_class_shares_alone_make_no_site_odd(rng, caplog):
    federate(*(bank(rng, share=share)[0] for share in (0.05, 0.05, 0.95)))
    assert not any("unlike at its peers" in message for message in caplog.messages)
