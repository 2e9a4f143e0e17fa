import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from literal import random_graph

import umbel
from umbel.errors import RunError
from umbel.exchange.server import Server
from umbel.settings import Method
from umbel.strategies import find_rule


@pytest.fixture(scope="module")
def uploads():
    graph = random_graph(0, nodes=600)
    return [umbel.summarize(graph.subgraph(np.arange(first, 600, 6)), site=str(first)) for first in range(6)]


def served(uploads, quorum=1, **method):
    server = Server(find_rule(Method.parse(method)))
    for upload in uploads:
        server.receive(upload.site, upload.to_bytes())
    return server, server.finish(quorum)


def altered(upload, **changes):
    content = upload.content
    return replace(
        upload, content=replace(content, **{k: f(getattr(content, k)) for k, f in changes.items()})
    )


@pytest.mark.parametrize("strategy", ["spear", "pooled", "robust"])
def test_the_order_of_replies_changes_no_byte(strategy, uploads):
    orders = [np.random.default_rng(seed).permutation(uploads) for seed in range(5)]
    assert len({served(order, strategy=strategy)[1].to_bytes() for order in orders}) == 1


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"prototypes": lambda p: p * np.nan}, "finite"),
        ({"prototypes": lambda p: p * 10}, "cannot exceed 1"),
        ({"prototypes": lambda p: p[:, 1:]}, "29 features, not 30"),
        ({"prototypes": lambda p: p[1:]}, "shape"),
        ({"counts": lambda n: -n}, "whole numbers"),
        ({"counts": lambda n: n + 0.5}, "whole numbers"),
        ({"counts": lambda n: n * 10**9}, "whole numbers"),
        ({"classes": lambda c: (c[0], *c[:-1])}, "listed twice"),
        ({"extras": lambda _: {"more": np.ones(3)}}, "extra arrays"),
    ],
)
def test_an_impossible_upload_is_named_and_left_out(changes, reason, uploads):
    sent = [altered(uploads[0], **changes), *uploads[1:]]
    server, model = served(sent)
    assert reason in server.left_out["0"]
    assert model.to_bytes() == served(uploads[1:])[1].to_bytes()
    with pytest.raises(RunError, match=r"6 valid uploads are needed, and there are 5.*\n  0: "):
        served(sent, quorum=6)


def test_a_site_with_swapped_classes_is_flagged(uploads):
    assert served(uploads)[0].flagged == []
    assert served([*uploads[:5], altered(uploads[5], classes=lambda c: c[::-1])])[0].flagged == ["5"]


@pytest.mark.parametrize("attack", ["flip,inflate", "random,inflate"])
def test_robust_withstands_three_liars_of_ten(attack):
    def accuracy(**options):
        return umbel.simulate(partition="random", compare=False, **options).accuracy_full_graph

    honest = accuracy()
    assert accuracy(strategy="robust") > honest - 0.01
    assert accuracy(strategy="robust", attack=attack) > honest - 0.03
    assert accuracy(attack=attack) < honest - 0.3


def test_robust_bounds_a_count_even_where_too_few_sites_can_judge(uploads):
    inflated = altered(uploads[2], counts=lambda n: n * 1000)
    honest = served(uploads[:3])[1].summary.counts.sum()
    assert served([*uploads[:2], inflated], strategy="robust")[1].summary.counts.sum() <= honest


def test_the_server_keeps_little_for_each_site_and_still_flags_one_of_many():
    graph, peaks = random_graph(0, nodes=8000, features=1000), []
    usual = umbel.summarize(graph.subgraph(np.arange(4000)))
    odd = altered(
        umbel.summarize(graph.subgraph(np.arange(4000, 8000)), site="odd"), classes=lambda c: c[::-1]
    )
    for sites in (120, 480):
        tracemalloc.start()
        server, _ = served([odd, *(replace(usual, site=str(number)) for number in range(sites))])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert server.flagged == ["odd"]
    assert peaks[1] < 1.5 * peaks[0]
