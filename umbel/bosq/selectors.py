"""The selectors that rank in one pass, and the lookup of any selector by name."""

import warnings
from os import PathLike, fspath
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from umbel.bosq.search import Search, Selector
from umbel.bosq.smoothing import unit_rows
from umbel.errors import SettingsError
from umbel.llm_service.progress import heartbeat
from umbel.plugins import find_plugin

__all__ = ["Search", "Selector", "find_selector"]

BUILT_IN = {
    "coverage": "umbel.bosq.selectors:Coverage",
    "bosq": "umbel.bosq.bilevel:Bilevel",
    "blend": "umbel.bosq.selectors:Blend",
    "random": "umbel.bosq.selectors:Random",
    "degree": "umbel.bosq.selectors:Degree",
    "entropy": "umbel.bosq.selectors:Entropy",
}
POOL = 20_000  # Nodes to cluster, or four for each call if that is more.
CAREFUL_UP_TO = 512  # Clusters. Beyond, k-means starts from random nodes and takes few steps.


def find_selector(spec: Any) -> Selector:
    if isinstance(spec, str | PathLike):
        spec = find_plugin(fspath(spec), Selector, BUILT_IN, "umbel.selectors")
    selector = spec() if isinstance(spec, type) else spec
    if not isinstance(selector, Selector):
        raise SettingsError(f"selector: give a name or a subclass of {__name__}.Selector, not {spec!r}.")
    return selector


class Random(Selector):
    def scores(self, search: Search) -> np.ndarray:
        return search.rng.random(search.task.size)


class Degree(Selector):
    def scores(self, search: Search) -> np.ndarray:
        heard = [links for (_, _, kind), links in search.task.links.items() if kind == search.task.entity]
        return sum((np.diff(links.indptr) for links in heard), np.zeros(search.task.size))


class Entropy(Selector):
    """The nodes of which the no-LLM run is least sure."""

    def scores(self, search: Search) -> np.ndarray:
        return search.task.objective.uncertainty(search.baseline.outputs)


class Coverage(Selector):
    """One node from each k-means cluster of the smoothed embeddings. Its score is the cluster's share.

    It is the node nearest the centre in its smoothed embedding, so that its verdict speaks for the
    cluster, and in its own text's, which is all that the LLM will see.
    """

    @heartbeat("Clustering the nodes")
    def scores(self, search: Search) -> np.ndarray:
        network, careful = search.network, search.budget <= CAREFUL_UP_TO
        pool = search.rng.permutation(search.candidates)[: max(POOL, 4 * search.budget)]
        smoothed, weights = network.smoothed[pool], self.weights(search, pool)
        start, steps = ("k-means++", 100) if careful else ("random", 3)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Twins leave some empty.
            means = KMeans(
                search.budget, init=start, n_init=1, max_iter=steps, random_state=search.options.seed
            )
            cluster = means.fit_predict(smoothed, sample_weight=weights)
        own = unit_rows(network.features[network.entity][pool] - network.smoother.mean)
        typical = np.einsum("ij,ij->i", smoothed + own, means.cluster_centers_[cluster])
        order = np.argsort(-typical)
        present, first = np.unique(cluster[order], return_index=True)
        scores = np.zeros(search.task.size)
        scores[pool[order[first]]] = np.bincount(cluster, weights)[present] / weights.sum()
        return scores

    def weights(self, search: Search, nodes: np.ndarray) -> np.ndarray:
        return np.ones(len(nodes))


class Blend(Coverage):
    """Coverage, with finer clusters where a verdict would move the validation loss most."""

    DRAWS = 4  # Of the verdict, which is not known before it is paid for.

    def weights(self, search: Search, nodes: np.ndarray) -> np.ndarray:
        if not len(search.labels.nodes):
            return super().weights(search, nodes)
        verdicts = search.rng.choice(search.labels.targets, (self.DRAWS, len(nodes)))
        sway = np.linalg.norm(
            [search.baseline.weight_hypergradient(nodes, draw) for draw in verdicts], axis=0
        )
        return sway / sway.mean() + 1e-3 if sway.any() else super().weights(search, nodes)
