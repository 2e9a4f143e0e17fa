import literal
import numpy as np
import pytest

import umbel
from umbel.readout.metrics import calibration_error, macro_f1
from umbel.settings import Settings
from umbel.simulation.scenario import Scenario
from umbel.strategies.spear import shrinkage_terms, shrunk_prototypes

PAPER_SEEDS = (42, 0, 1, 2027, 2077)


def test_shrinkage_by_hand():
    # λ is ½ and ¼, so the prototypes 0 and 8 become 4 and 6, and (2·4 + 6·6) / 8 = 5.5.
    terms = shrinkage_terms(np.array([2, 6]), np.array([[0.0], [8.0]]), gamma=0.5)
    assert shrunk_prototypes(terms.sum(axis=0)[None]) == pytest.approx(np.array([[5.5]]))


@pytest.mark.parametrize("holders", [1, 2, 7])
@pytest.mark.parametrize("gamma", [0, 0.5, 20])
def test_shrinkage_from_sums_is_the_papers(holders, gamma):
    rng = np.random.default_rng(holders)
    counts, means = rng.integers(1, 50, holders), rng.normal(size=(holders, 5))
    from_sums = shrunk_prototypes(shrinkage_terms(counts, means, gamma).sum(axis=0)[None])
    assert from_sums[0] == pytest.approx(literal.shrunk(means, counts, gamma))


def assert_same_as_literal(graph, method, **options):
    options |= {"readout": "cosine", "min_class_count": 1, "compare": False, **method}
    sites = [site.graph.for_training() for site in Scenario.draw(graph, Settings.parse(options)).sites()]
    classes, cosines = literal.cosines(sites, graph, **method)
    best = np.sort(cosines, axis=1)
    clear = best[:, -1] - best[:, -2] > 1e-5  # Ties, such as an empty row's, may fall either way.
    fast = umbel.simulate(graph, **options).predictions["full_graph_prediction"]
    assert clear.mean() > 0.9
    assert (fast == classes[cosines.argmax(axis=1)])[clear].all()


@pytest.mark.parametrize("seed", range(12))
def test_the_fast_form_predicts_as_the_literal_one(seed):
    rng = np.random.default_rng(seed)
    method = {"alpha": rng.random(), "hops": 1 + seed % 3, "gamma": 2 * rng.random()}
    assert_same_as_literal(literal.random_graph(seed), method, sites=1 + seed % 5, partition="random")


@pytest.mark.parametrize("name", ["cora", "texas", "actor", "amazon_photo"])
def test_and_on_real_graphs(name, real_data):
    assert_same_as_literal(umbel.load(real_data / f"graphs/{name}.npz", as_stored=True), {}, preset="paper")


@pytest.mark.parametrize(
    ("name", "published", "margin"),
    [
        ("cora", 63.35, 1.5),
        ("texas", 75.68, 3),
        ("chameleon", 38.89, 2),
        ("amazon_computers", 74.33, 3.5),
        ("coauthor_cs", 90.81, 1),
    ],
)
def test_the_preset_reproduces_the_paper(name, published, margin, real_data):
    graph = umbel.load(real_data / f"graphs/{name}.npz", as_stored=True)
    runs = [umbel.simulate(graph, preset="paper", seed=seed, compare=False) for seed in PAPER_SEEDS]
    assert 100 * np.mean([run.accuracy_full_graph for run in runs]) == pytest.approx(published, abs=margin)


def test_metrics_by_hand():
    assert macro_f1(np.array([0, 0, 1, 1]), np.array([0, 1, 1, -1])) == pytest.approx((2 / 3 + 1 / 2) / 2)
    right, confidence = np.array([1, 0, 1, 1]), np.array([0.95, 0.95, 0.55, 0.55])
    assert calibration_error(right, confidence) == pytest.approx(0.45)
