from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from clinics import clinic, counts_of

import umbel
from umbel.errors import PolicyError, RunError
from umbel.exchange.privacy.census import Census
from umbel.exchange.privacy.keys import throwaway_keys
from umbel.exchange.privacy.policy import Policy
from umbel.exchange.site import Site
from umbel.settings import Method
from umbel.strategies import find_rule
from umbel.strategies.spear import weights_in


def is_pooled(counts, limits):
    entries = [Census.of(np.array([n]), k, np.empty((1, 0))) for n, k in zip(counts, limits, strict=True)]
    return Census(max(limits), sum(entry.table for entry in entries)).pooled[0]


def test_a_class_is_pooled_exactly_if_three_labels_remain_without_any_one_site():
    for counts in product(range(6), repeat=4):
        assert is_pooled(counts, [3] * 4) == (sum(counts) - max(counts) >= 3), counts


def test_under_mixed_policies_the_strictest_holds():
    rng, pooled = np.random.default_rng(0), 0
    for _ in range(2000):
        counts, limits = rng.integers(0, 9, 5), rng.integers(1, 9, 5)
        if is_pooled(counts, limits):
            pooled += 1
            assert counts.sum() - counts.max() >= limits.max()
    assert pooled > 500


def test_small_classes_count_on_the_total(federation):
    sites = federation(
        [
            {"common": 9, "spread": 2, "lopsided": 20, "rare": 1},
            {"common": 5, "spread": 2, "lopsided": 1, "rare": 1},
            {"common": 1, "spread": 2},
        ]
    )
    assert counts_of(sites.run(classes="common,spread,lopsided,rare")) == {
        "common": 15,
        "spread": 6,
        "lopsided": 20,
    }
    assert counts_of(sites.run()) == {"common": 15, "lopsided": 20}  # No site names a small class.


def test_a_stricter_site_keeps_its_class_and_the_rest_are_weighted_by_count(federation):
    sites = federation([{"flu": 8}, {"flu": 4}, {"flu": 6}], policies={"s2": {"min_class_count": 10}})
    plain = [umbel.summarize(sites.graphs[site], site=site) for site in ("s0", "s1")]
    model = sites.run()
    assert counts_of(model) == {"flu": 12}
    np.testing.assert_allclose(
        model.prototypes, umbel.aggregate(plain, strategy="pooled").summary.prototypes, atol=1e-6
    )


@pytest.mark.parametrize("masked", [False, True])
def test_the_model_is_one_sum_under_weights_that_each_site_can_work_out(masked, federation):
    sites = federation([{"flu": 3}, {"flu": 7}, {"flu": 40}], masked)
    model, uploads = sites.run(), [umbel.summarize(graph, site=site) for site, graph in sites.graphs.items()]
    weights = np.concatenate([weights_in(model, np.array([0]), upload.content.counts) for upload in uploads])
    means = np.vstack([upload.content.prototypes for upload in uploads])
    np.testing.assert_allclose(model.prototypes[0], weights @ means / 50, atol=1e-6)
    assert weights == pytest.approx([3.530, 6.997, 39.473], abs=0.2 if masked else 0.001)  # The paper's.


def test_the_masked_sums_do_not_single_out_the_sites_counts():
    def scalars(counts):
        graph = clinic(unlabelled=0, flu=sum(counts))
        graph = replace(
            graph, sites=np.repeat(["a", "b", "c"], counts).astype(object), split=graph.split * 0 + 1
        )
        model = umbel.simulate(graph, masked=True, compare=False).model.summary
        return model.counts.tolist(), model.extras["shrinkage"].tolist()

    assert scalars((10, 20, 40)) == scalars((14, 25, 31))


def flip_a_bit(record):
    record["s1"] = record["s1"][:20] + bytes([record["s1"][20] ^ 1]) + record["s1"][21:]


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        lambda record: record.pop("s1"),
        lambda record: record.update(s1=record["s2"]),
        lambda record: record.clear(),
    ],
)
def test_a_site_sends_nothing_on_a_census_that_was_altered_or_skipped(damage, federation):
    sites = federation([{"flu": 1}, {"flu": 5}, {"flu": 5}])
    sites.intercept = lambda site, message: (
        site == "s0" and "census" in message.content and damage(message.content["census"])
    )
    with pytest.raises(RunError, match=r"s0: The counts of 's\d' were lost or altered"):
        sites.run()


def test_a_site_whose_labels_changed_since_the_census_sends_nothing():
    rule, keys = find_rule(Method(masked=True, classes=("flu",), round="1")), throwaway_keys(["a", "b", "c"])
    sites = {name: Site(name, clinic(flu=2), Policy(), own) for name, own in keys.items()}
    received = {name: site.count(rule)["a"] for name, site in sites.items()}
    assert sites["a"].read_census(rule, received).pooled.all()
    with pytest.raises(PolicyError, match="its labels changed"):
        replace(sites["a"], graph=clinic(flu=1)).read_census(rule, received)


def test_summarize_says_what_it_withheld_and_what_would_keep_it(caplog):
    umbel.summarize(clinic(flu=9, hiv=2))
    assert "fewer than 3 labels: 'hiv' (2)" in caplog.text and "min-class-count" in caplog.text


@pytest.mark.parametrize("masked", [False, True])
def test_simulate_says_what_the_model_lacks(masked):
    graph = clinic(unlabelled=0, flu=12, spread=6, rare=3)
    graph = replace(graph, sites=np.tile(["a", "b", "c"], 7).astype(object), split=graph.split * 0 + 1)
    result = umbel.simulate(graph, masked=masked, compare=False)
    lacking = {"rare": 3} if masked else {"rare": 3, "spread": 6}
    assert result.record["withheld"] == {name: {"labels": n, "sites": 3} for name, n in lacking.items()}
    assert set(result.model.summary.classes) == {"flu", "spread", "rare"} - set(lacking)
    assert "'rare' (3)" in str(result) and ("--masked counts them" in str(result)) != masked
