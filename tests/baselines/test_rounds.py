import json
import textwrap
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import umbel
from umbel.datasets.arrays import from_arrays, write_npz
from umbel.datasets.splits import with_split
from umbel.datasets.synthetic import synthetic_arrays
from umbel.errors import RunError, SettingsError
from umbel.flower.launch import submit, write_app
from umbel.flower.superlink import CONNECTION, private_superlink
from umbel.graph import Split

MEDIAN = str(Path(__file__).parents[2] / "examples" / "fedmedian.py")
FEDERATED = ["fedavg", "fedprox", "fedproto", "fedgta"]


@pytest.fixture(scope="module")
def graph():
    return with_split(from_arrays(synthetic_arrays(600, 2400, 20, 3, signal=2), "small", as_stored=False), 0)


def run(graph, strategy, params="rounds=10", **options):
    return umbel.simulate(
        graph, **{"sites": 3, "compare": False, **options}, strategy=strategy, params=params
    )


def weights(result):
    return np.concatenate([values.ravel() for _, values in sorted(result.model.summary.extras.items())])


def plugin(folder, body):
    (folder / "mine.py").write_text(
        "import numpy as np\nfrom flwr.serverapp import strategy\nfrom umbel.baselines.fedavg import FedAvg\n"
        "class Mine(FedAvg):\n" + textwrap.indent(textwrap.dedent(body), "    ")
    )
    return str(folder / "mine.py")


@pytest.mark.parametrize("strategy", [*FEDERATED, "gcn", MEDIAN])
def test_it_learns_repeats_and_never_sees_held_out_labels(graph, strategy):
    params = "epochs=30" if strategy == "gcn" else "rounds=10"
    shifted = np.where(graph.split == Split.TRAIN, graph.labels, (graph.labels + 1) % 3)
    first, second = run(graph, strategy, params), run(replace(graph, labels=shifted), strategy, params)
    assert first.accuracy_at_sites > 0.75 > second.accuracy_at_sites
    assert np.array_equal(first.predictions["confidence"], second.predictions["confidence"])
    assert (first.accuracy_full_graph is None) == (strategy == "fedproto")


def test_fedavg_of_single_steps_is_gradient_descent_on_all_labels(graph):
    apart = replace(graph, adjacency=graph.adjacency * 0)  # So that cutting it up loses no edge.
    options = {"params": "rounds=5, epochs=1, dropout=0", "partition": "dirichlet", "beta": 1}
    federated, pooled = run(apart, "fedavg", **options), run(apart, "fedavg", **options, sites=1)
    np.testing.assert_allclose(weights(federated), weights(pooled), atol=1e-5)


def test_the_proximal_term_holds_sites_near_the_global_weights(graph):
    start = weights(run(graph, "fedavg", "rounds=1, rate=1e-12"))
    free, held = (
        np.linalg.norm(weights(run(graph, "fedprox", f"rounds=1, epochs=40, mu={mu}")) - start)
        for mu in (1e-6, 1)
    )
    assert held < free / 5


def test_fedproto_shares_only_prototypes_and_is_pulled_towards_them(graph):
    loose, pulled = (run(graph, "fedproto", f"rounds=5, pull={pull}") for pull in (0, 1))
    assert {name: a.shape for name, a in pulled.model.summary.extras.items()} == {
        "sums": (3, 64),
        "shares": (3,),
    }
    assert not np.allclose(loose.predictions["confidence"], pulled.predictions["confidence"])


def test_fedgta_sites_that_resemble_nobody_train_alone(graph):
    alone, together = (run(graph, "fedgta", f"rounds=5, threshold={cosine}") for cosine in (1, -1))
    local = run(graph, "fedproto", "rounds=5, pull=0, optimizer='sgd', rate=0.3")
    np.testing.assert_allclose(alone.predictions["confidence"], local.predictions["confidence"], atol=1e-5)
    assert not np.allclose(together.predictions["confidence"], local.predictions["confidence"], atol=1e-3)


def test_bytes_and_rounds_are_those_of_the_messages(graph):
    short, long = (run(graph, "fedavg", f"rounds={rounds}, hidden=100").record for rounds in (1, 3))
    floats = 4 * (20 * 100 + 100 + 100 * 3 + 3)
    for way in ("upload_bytes", "download_bytes"):
        assert floats < (long[way] - short[way]) / (2 * 3) < floats + 600  # Four arrays' headers and names.
    assert (short["rounds"], long["rounds"]) == (1, 3)
    assert long["seconds"]["compute"] > long["seconds"]["train"] > 0


def test_the_seed_and_every_label_are_used_unless_the_run_says_otherwise(graph):
    one, other = (run(graph, "gcn", "epochs=1", seed=seed) for seed in (1, 2))
    assert not np.allclose(weights(one), weights(other))
    assert (one.record["settings"]["sites"], one.record["settings"]["min_class_count"]) == (1, 1)
    assert np.array_equal(weights(one), weights(run(graph, "gcn", "epochs=1, seed=1", seed=2)))
    with pytest.raises(RunError, match="No site uploaded a class"):
        run(graph, "fedavg", min_class_count=500)


@pytest.mark.parametrize("strategy", FEDERATED)
def test_a_site_with_no_labels_takes_part(graph, strategy):
    sites = np.where((graph.split == Split.TEST) & (np.arange(600) < 200), "bare", "full").astype(object)
    result = run(replace(graph, sites=sites), strategy, "rounds=2", sites=2)
    assert result.record["took_part"] == ["bare", "full"]
    assert np.isfinite(result.predictions["confidence"]).all()


@pytest.mark.parametrize("damage", ["a * np.nan", "a[:1]"])
def test_a_site_that_sends_unusable_weights_is_named_and_left_out(graph, tmp_path, damage):
    body = f"""
    def train(self, site, arrays, config, memory):
        spoilt = config["server-round"] == 2 and site.ids[0] == 0
        return {{name: {damage} if spoilt else a for name, a in self.fit(site, arrays, memory).items()}}
    """
    result = run(graph, plugin(tmp_path, body), partition="random")
    ((site, why),) = result.record["left_out"].items()
    assert site == result.predictions["site"][0] and site not in result.record["took_part"]
    assert "round 2" in why and result.accuracy_at_sites > 0.75
    with pytest.raises(RunError, match="3 sites are needed"):
        run(graph, plugin(tmp_path, body), quorum=3)


def test_a_strategy_that_samples_sites_is_seeded_and_cheaper(graph, tmp_path):
    mine = plugin(tmp_path, "def strategy(self): return strategy.FedAvg(fraction_train=0.5)")
    first, second, whole = (run(graph, name, sites=6) for name in (mine, mine, "fedavg"))
    assert np.array_equal(weights(first), weights(second))
    assert first.record["upload_bytes"] < 0.6 * whole.record["upload_bytes"]


@pytest.mark.parametrize(
    ("strategy", "options", "message"),
    [
        (MEDIAN, {"sites": 1}, "needs 2 sites"),
        ("fedavg", {"params": "rounds=0"}, "rounds"),
        ("fedavg", {"masked": True}, "masks"),
        ("fedavg", {"epsilon": 1}, "epsilon"),
        ("fedavg", {"attack": "flip"}, "attack"),
        ("fedproto", {"unseen": True}, "no global network"),
    ],
)
def test_what_cannot_work_is_refused(graph, strategy, options, message):
    with pytest.raises(SettingsError, match=message):
        run(graph, strategy, **options)


def test_a_saved_model_labels_a_graph_but_files_cannot_train_one(graph, tmp_path):
    result = run(graph, "fedavg", out=tmp_path)
    prediction = umbel.predict(tmp_path / "global.model", graph, strategy="fedavg")
    assert np.array_equal(prediction.columns["prediction"], result.predictions["full_graph_prediction"])
    with pytest.raises(SettingsError, match="many rounds"):
        umbel.summarize(graph, strategy="fedavg", share_extras=True)


@pytest.mark.flower
def test_flower_gives_the_same_result_as_the_local_engine(graph):
    local, flower = (run(graph, "fedgta", "rounds=3", engine=engine) for engine in ("local", "flower"))
    assert np.array_equal(local.predictions["prediction"], flower.predictions["prediction"])
    np.testing.assert_allclose(local.predictions["confidence"], flower.predictions["confidence"], atol=1e-5)
    for key in ("upload_bytes", "download_bytes", "rounds"):
        assert local.record[key] == flower.record[key]


@pytest.mark.flower
def test_plain_flwr_run_trains_a_plug_in_on_fewer_nodes_than_sites(graph, tmp_path):
    write_npz(tmp_path / "graph.npz", graph)
    settings = {"data": str(tmp_path / "graph.npz"), "strategy": MEDIAN, "params": "rounds=2", "sites": 3}
    with private_superlink(tmp_path) as environment:
        app = write_app(tmp_path, settings | {"out": str(tmp_path / "out")}, "umbel.simulation")
        submit(app, CONNECTION, environment)
    record = json.loads((tmp_path / "out" / "result.json").read_text())
    assert record["confusion"] == umbel.simulate(**settings).record["confusion"]
    assert record["rounds"] == 2 and (tmp_path / "out" / "report.html").exists()
