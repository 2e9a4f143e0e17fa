from dataclasses import replace

import numpy as np
import pytest
from literal import random_graph
from scipy import stats

import umbel
from umbel.errors import PolicyError, SettingsError
from umbel.exchange import site as site_module
from umbel.exchange.privacy.noise import COUNT_WEIGHT, SENSITIVITY, noise_multiplier, noise_scale
from umbel.exchange.privacy.policy import Policy
from umbel.exchange.site import Site
from umbel.exchange.totals import ONE
from umbel.settings import Method
from umbel.strategies import find_rule

PRIVATE = {"epsilon": 4, "classes": "0,1,2,3"}


def released(graph, fewest=3):
    """The upload, with its counts at the weight that the accountant gives them."""
    table = (
        Site("a", graph, Policy(min_class_count=fewest))
        .summarize(find_rule(Method.parse(PRIVATE)))
        .content.table
        / ONE
    )
    table[:, 0] *= COUNT_WEIGHT
    return table


@pytest.mark.parametrize("seed", range(8))
def test_no_node_with_its_edges_moves_the_upload_by_more_than_the_sensitivity(seed, monkeypatch):
    monkeypatch.setattr(site_module, "add_noise", lambda totals, scale: totals)
    graph = random_graph(seed, nodes=16)  # So few that classes cross the minimum count, and vanish.
    graph = replace(graph, features=graph.features * np.float32(10.0 ** (seed - 3)))
    moves = [
        np.linalg.norm(released(graph) - released(graph.subgraph(np.delete(range(16), n)))) for n in range(16)
    ]
    assert 0.99 * SENSITIVITY < max(moves) <= SENSITIVITY


@pytest.mark.parametrize("seed", range(4))
def test_nor_where_small_classes_are_withheld(seed, monkeypatch):
    monkeypatch.setattr(site_module, "add_noise", lambda totals, scale: totals)
    graph = random_graph(seed, nodes=40)
    for fewest in range(4, 9):
        whole = released(graph, fewest)
        for node in range(40):
            without = released(graph.subgraph(np.delete(range(40), node)), fewest)
            assert np.linalg.norm(whole - without) <= SENSITIVITY
    assert 0 < released(graph, 4)[:, 0].sum() < released(graph)[:, 0].sum()


@pytest.mark.parametrize("epsilon", [1, 4, 8])
def test_the_multiplier_meets_the_gaussian_mechanisms_exact_bound(epsilon):
    sigma = noise_multiplier(epsilon, 1e-5)  # Balle and Wang 2018, theorem 8.
    upper, lower = (stats.norm.cdf(sign / (2 * sigma) - epsilon * sigma) for sign in (1, -1))
    assert upper - np.exp(epsilon) * lower == pytest.approx(1e-5, rel=1e-3)


def test_the_noise_is_fresh_and_gaussian_at_that_scale_on_sums_and_counts():
    graph, scale = random_graph(0, features=3), noise_scale(4, 1e-5)
    noise = np.array([released(graph) for _ in range(1000)])
    noise -= noise.mean(axis=0)
    assert noise.std(axis=(0, 1)) == pytest.approx(np.full(4, scale), rel=0.07)
    assert stats.kstest(noise.ravel() / scale, "norm").pvalue > 1e-9


@pytest.mark.parametrize(("masked", "draws"), [(False, 4), (True, 4 / 3)])
def test_under_masks_all_sites_but_one_add_enough_noise_and_the_seed_does_not_fix_it(masked, draws):
    graph = random_graph(0, nodes=400, features=2000)
    runs = [umbel.simulate(graph, sites=4, masked=masked, compare=False, **PRIVATE) for _ in range(2)]
    first, second = (run.model.summary for run in runs)
    difference = first.counts[:, None] * first.prototypes - second.counts[:, None] * second.prototypes
    assert first.noise == pytest.approx(noise_scale(4, 1e-5) * draws**0.5)
    assert difference.std() / 2**0.5 == pytest.approx(first.noise, rel=0.05)
    assert runs[0].record["tested"] == 0  # Tallies carry no noise, so they stay at the sites.


def test_the_ledger_stops_a_site_at_its_limit(tmp_path):
    graph, options = random_graph(0), {"site": "a", "ledger": tmp_path / "ledger", "epsilon_limit": 6.5}
    for _ in range(2):
        umbel.summarize(graph, **PRIVATE, **options)
    with pytest.raises(PolicyError, match=r"past its limit of 6\.5"):
        umbel.summarize(graph, tmp_path / "a.upload", **PRIVATE, **options)
    assert not (tmp_path / "a.upload").exists()
    with pytest.raises(PolicyError, match="only sends uploads made with --epsilon"):
        umbel.summarize(graph, **options)


def test_noise_needs_public_classes_and_a_linear_upload():
    with pytest.raises(SettingsError, match="--classes"):
        umbel.summarize(random_graph(0), epsilon=4)
    with pytest.raises(SettingsError, match="not 'ridge'"):
        umbel.summarize(random_graph(0), strategy="ridge", **PRIVATE)


def test_a_model_that_is_all_noise_leaves_a_site_as_it_was_alone():
    ours, _, alone = umbel.simulate(epsilon=0.1).record["methods"]
    assert ours["accuracy_at_sites"] == pytest.approx(alone["accuracy_at_sites"], abs=0.03)
