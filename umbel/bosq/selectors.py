"""The selectors that rank in one pass, and the lookup of any selector by name."""

from os import PathLike, fspath
from typing import Any

import numpy as np

from umbel.bosq.coverage import variance_reductions
from umbel.bosq.search import Search, Selector
from umbel.bosq.smoothing import leaves, unit_rows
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
POOL = 16_384  # Nodes to choose among, or four for each call if that is more.
LABELS_AT_MOST = 512  # To take into account.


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
    """Typical nodes of the regions that no label or earlier choice speaks for. See `coverage.py`."""

    @heartbeat("Ranking the nodes")
    def scores(self, search: Search) -> np.ndarray:
        network, scores = search.network, np.zeros(search.task.size)
        pool = search.rng.permutation(search.candidates)[: max(POOL, 4 * search.budget)]
        weights, seen = self.weights(search, pool), 0
        labelled = network.smoothed[search.rng.permutation(search.labels.nodes)[:LABELS_AT_MOST]]
        for leaf in map(np.sort, leaves(network.smoothed[pool])):  # Sorting restores the random order.
            count = search.budget * (seen + len(leaf)) // len(pool) - search.budget * seen // len(pool)
            nodes, seen = pool[leaf], seen + len(leaf)
            own = unit_rows(network.features[network.entity][nodes] - network.smoother.mean)
            if count:
                scores[nodes] = variance_reductions(
                    network.smoothed[nodes], own, labelled, weights[leaf], count
                )
        return scores

    def weights(self, search: Search, nodes: np.ndarray) -> np.ndarray:
        return np.ones(len(nodes))


class Blend(Coverage):
    """Coverage, weighted towards where a verdict would move the labels' loss most."""

    DRAWS = 4  # Of the verdict, which is not known before it is paid for.

    def weights(self, search: Search, nodes: np.ndarray) -> np.ndarray:
        if not len(search.labels.nodes):
            return super().weights(search, nodes)
        verdicts = search.rng.choice(search.labels.targets, (self.DRAWS, len(nodes)))
        sway = np.linalg.norm(
            [search.baseline.weight_hypergradient(nodes, draw) for draw in verdicts], axis=0
        )
        return sway / sway.mean() + 1e-3 if sway.any() else super().weights(search, nodes)
