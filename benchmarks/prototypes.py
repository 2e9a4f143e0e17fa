"""The SPEAR paper's two studies of representations, under its protocol: prototype error, and silhouette.

python benchmarks/prototypes.py [GRAPH ...]
"""

import sys

import numpy as np
from scipy import sparse

import umbel
from umbel.graph import Graph
from umbel.graph.classes import match_classes
from umbel.graph.propagation import Walk
from umbel.graph.unit_rows import UnitRows
from umbel.reporting.tables import markdown_table
from umbel.settings import Settings
from umbel.simulation.local import run_locally
from umbel.simulation.scenario import Scenario
from umbel.strategies import find_rule
from umbel.summary import smoothed_prototypes

GRAPHS = ("cora", "texas", "chameleon", "computers", "coauthor-cs")
SEEDS = (42, 0, 1, 2027, 2077)
ROWS = (
    "error: local prototypes",
    "error: their plain mean",
    "error: their count-weighted mean",
    "error: SPEAR",
    "silhouette: raw features",
    "silhouette: smoothed features",
)


def errors(graph: Graph, settings: Settings) -> list[float]:
    """Mean cosine distances to the true centroids: the class means of the complete graph's smoothed rows."""
    truth = UnitRows(smoothed_prototypes(graph, settings.alpha, settings.hops).prototypes).rows()
    scenario = Scenario.draw(graph, settings)

    def distance(prototypes: np.ndarray, labels: np.ndarray) -> float:
        return float(np.mean(1 - np.vecdot(UnitRows(prototypes).rows(), truth[labels])))

    uploads = [site.summarize(find_rule(settings.method)).content for site in scenario.sites()]
    local = np.vstack([upload.prototypes for upload in uploads])
    labels = np.concatenate([match_classes(upload.classes, graph.classes) for upload in uploads])
    held = np.unique(labels)
    plain = np.stack([local[labels == label].mean(axis=0) for label in held])
    models = [run_locally(scenario.under(strategy=name))[0].model.summary for name in ("pooled", "spear")]
    combined = [distance(model.prototypes, match_classes(model.classes, graph.classes)) for model in models]
    return [distance(local, labels), distance(plain, held), *combined]


def silhouette(rows: np.ndarray, labels: np.ndarray) -> float:
    """Under cosine distance, a row's mean distance to a class needs only the sum of that class's unit rows."""
    unit, members = UnitRows(rows).rows(), np.eye(labels.max() + 1, dtype=np.float32)[labels]
    sizes, own = members.sum(axis=0), members.astype(bool)
    similarity = unit @ (unit.T @ members)
    inside = 1 - (similarity[own] - np.vecdot(unit, unit)) / np.maximum(sizes[labels] - 1, 1)
    outside = np.where(own, np.inf, 1 - similarity / sizes).min(axis=1)
    return float(np.mean(np.where(sizes[labels] > 1, (outside - inside) / np.maximum(inside, outside), 0)))


def column(name: str) -> list[float]:
    graph, paper = umbel.load(name, as_stored=True), Settings.parse({"preset": "paper"})
    by_seed = [errors(graph, Settings.parse({"preset": "paper", "seed": seed})) for seed in SEEDS]
    raw = UnitRows(graph.features).rows()
    raw = raw.toarray() if sparse.issparse(raw) else raw
    smoothed = Walk(graph).smooth(raw, paper.alpha, paper.hops)
    return [*np.mean(by_seed, axis=0), silhouette(raw, graph.labels), silhouette(smoothed, graph.labels)]


if __name__ == "__main__":
    graphs = sys.argv[1:] or GRAPHS
    cells = [[f"{value:.3f}" for value in column(name)] for name in graphs]
    print(markdown_table(["", *graphs], list(zip(ROWS, *cells, strict=True))))
