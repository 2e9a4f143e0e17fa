"""The ClientApp with a deployed site's node config, answering the real strategy in this process."""

from dataclasses import replace

import numpy as np
import pytest
from direct_grid import DirectGrid
from flwr.app import Context, Message, RecordDict

import umbel
from umbel.client_app import app
from umbel.datasets.arrays import from_arrays, write_npz
from umbel.datasets.splits import with_split
from umbel.datasets.synthetic import synthetic_arrays
from umbel.errors import RunError
from umbel.flower.exchange import Address, Exchange
from umbel.flower.messages import content, failure_of
from umbel.flower.rounds import task_identity
from umbel.settings import Method


@pytest.fixture
def graph():
    return with_split(from_arrays(synthetic_arrays(400, 1600, 20, 3, signal=2), "small", as_stored=False), 0)


@pytest.fixture
def contexts(graph, tmp_path):
    def build(**policy):
        built = {}
        for node, nodes in enumerate(np.split(np.arange(400), 2), start=1):
            write_npz(tmp_path / f"{node}.npz", graph.subgraph(nodes))
            config = {"data": str(tmp_path / f"{node}.npz"), "out": str(tmp_path / str(node)), **policy}
            built[node] = Context(1, node, config, RecordDict(), {})
        return built

    with task_identity():
        yield build


def exchange(contexts, strategy):
    method = Method.parse({"strategy": strategy, "params": "rounds=4, seed=0"})
    return Exchange(DirectGrid(app, contexts), method, {"a": Address(1), "b": Address(2)}, 2, 60).run()


def test_a_site_refuses_to_train_unless_it_has_opted_in(contexts):
    with pytest.raises(RunError, match=r"a, b: .*share-extras"):
        exchange(contexts(), "fedavg")


@pytest.mark.parametrize(
    ("strategy", "policy", "refusal"),
    [
        ("fedavg", {}, "share-extras"),
        ("fedavg", {"share-extras": True, "epsilon-limit": 1.0}, "epsilon-limit"),
        ("spear", {"share-extras": True}, "no rounds"),
    ],
)
def test_a_round_that_comes_with_no_upload_before_it_meets_the_policy_too(
    contexts, strategy, policy, refusal
):
    method = Method.parse({"strategy": strategy}).model_dump_json()
    request = content({"site": "a", "method": method, "part": "", "classes": ["0", "1", "2"]})
    reply = app(Message(request, 1, "train.round"), contexts(**policy)[1])
    assert refusal in failure_of(reply) and not reply.content.array_records


def test_sites_that_opt_in_keep_their_memory_and_match_a_simulation(contexts, graph, tmp_path):
    deployed = exchange(contexts(**{"share-extras": True}), "fedproto")
    graph = replace(graph, sites=np.repeat(np.array(["a", "b"], object), 200))
    simulated = umbel.simulate(graph, strategy="fedproto", params="rounds=4, seed=0", compare=False)
    assert deployed.accuracy_at_sites == simulated.accuracy_at_sites > 0.7
    assert (tmp_path / "1" / "predictions.csv").exists()
