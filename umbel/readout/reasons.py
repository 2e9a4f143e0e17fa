"""Why a node got its class: the columns, words and neighbours that raised it most, in the user's own terms.

The linear part of a logit is a sum over features, measured from the site's mean row. The trees' part is
shared out by Shapley values (Lundberg et al. 2020). All that lies beyond one hop is judged at two.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from umbel.graph import Graph
from umbel.graph.encoding import off_scale, sizes_in
from umbel.graph.features import DATES, as_dense
from umbel.graph.neighbours import Neighbours
from umbel.graph.unit_rows import UnitRows
from umbel.readout.scorer import Scorer

CELLS_AT_ONCE = 2**22
NAMED_NEIGHBOURS = 3


def reasons(scorer: Scorer, graph: Graph, nodes: np.ndarray, classes: np.ndarray, most: int) -> np.ndarray:
    """(nodes, most) texts: the strongest reasons for each node's class, or '' where they run out."""
    explainer, found = Explainer(scorer, graph), np.full((len(nodes), most), "", object)
    step = max(CELLS_AT_ONCE // len(explainer.used), 1)
    for first in range(0, len(nodes), step):
        chunk = slice(first, first + step)
        for row, texts in enumerate(explainer.explain(nodes[chunk], classes[chunk], most), first):
            found[row, : len(texts)] = texts
    return found


class Explainer:
    """A source is one number of a table, one word's bucket or one feature of a matrix."""

    def __init__(self, scorer: Scorer, graph: Graph) -> None:
        self.scorer, self.graph, self.neighbours = scorer, graph, Neighbours(graph)
        self._labels, self._numbers = scorer.labels_in(graph), list(graph.space.numbers())
        slots = np.arange(graph.space.width) if scorer.slots is None else scorer.slots
        self._scale = UnitRows(graph.features[:, slots]).scale if scorer.unit_rows else None
        self._inner = np.flatnonzero(np.r_[True, scorer.weights[:, 1:].any(axis=(0, 2))])
        self.used = slots[self._inner]
        self._features = graph.features[:, self.used]
        by_hop = np.tensordot(scorer.filters, scorer.weights[:, self._inner], 1)
        self._weights = [*by_hop[:2], *([by_hop[2:].sum(axis=0)] if len(by_hop) > 2 else [])]
        self._source = np.arange(graph.space.width)  # Each slot's source, as the first slot of that source.
        for _, block in self._numbers:
            self._source[block] = block.start
        self._sources = np.unique(
            self._source[np.r_[self.used, scorer.trees.slots if scorer.trees else []].astype(int)]
        )

    def explain(self, nodes: np.ndarray, classes: np.ndarray, most: int) -> Iterator[list[str]]:
        own, around, degree = self._contributions(nodes, classes)
        sizes = off_scale(sizes_in(self.graph.features[nodes], self.graph.space)) if self._numbers else None
        for row, node in enumerate(nodes.tolist()):
            offers = [
                (degree[row], f"{self.neighbours.degree[node]:,} neighbours"),
                self._votes(node, classes[row]),
            ]
            for values, is_own in (own[row], True), (around[row], False):
                for place in np.argsort(-values)[:most]:
                    name = self._name(
                        self._sources[place], node if is_own else None, None if sizes is None else sizes[row]
                    )
                    offers.append((values[place], name))
            yield list(dict.fromkeys(text for value, text in sorted(offers, reverse=True) if value > 0))[
                :most
            ]

    def _contributions(
        self, nodes: np.ndarray, classes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """To the class's logit less the others' mean: by source from the node, from its neighbours, and by degree."""
        scorer, degree = self.scorer, self.neighbours.degree[nodes]
        contrast = np.eye(len(scorer.classes), dtype=np.float32)[classes] - 1 / len(scorer.classes)
        parts = np.zeros((2, len(nodes), len(self._sources)))
        for hop, weights in enumerate(self._weights):
            rows = (
                as_dense(self.neighbours.rows(self._features, nodes, hop, self._scale))
                - scorer.centre[self._inner]
            )
            parts[min(hop, 1)] += (rows * (contrast @ weights.T)) @ self._grouping(self.used)
        usual = scorer.degree_scores(np.expm1(np.log1p(scorer.degrees).mean(keepdims=True)))
        by_degree = np.vecdot(scorer.degree_scores(degree) - usual, contrast)
        if trees := scorer.trees:
            values = trees.contributions(trees.inputs(self.graph.features, self.neighbours, nodes))
            values = np.einsum("ncj,nc->nj", values, contrast[:, -values.shape[1] :])
            for hop, part in enumerate(np.split(values[:, :-1], 3, axis=1)):
                parts[min(hop, 1)] += part @ self._grouping(trees.slots)
            by_degree += values[:, -1]
        alone = degree == 0  # Such a node is its own neighbour.
        parts[0, alone] += parts[1, alone]
        parts[1, alone] = 0
        return parts[0], parts[1], by_degree * ~alone

    def _grouping(self, slots: np.ndarray) -> sparse.csr_array:
        places = np.arange(len(slots)), self._sources.searchsorted(self._source[slots])
        return sparse.csr_array((np.ones(len(slots)), places), (len(slots), len(self._sources)))

    def _votes(self, node: int, position: int) -> tuple[float, str]:
        ends = self.graph.adjacency.indices[slice(*self.graph.adjacency.indptr[node : node + 2])]
        alike = ends[self._labels[ends] == position]
        if not len(alike) or len(self.scorer.votes) < 2:
            return 0, ""
        known = np.count_nonzero(self._labels[ends] >= 0)
        value = self.scorer.votes[1] * (len(alike) - known * self.scorer.shares[position]) / len(ends)
        named = ", ".join(map(str, self.graph.ids[alike[:NAMED_NEIGHBOURS]]))
        more = f" and {len(alike) - NAMED_NEIGHBOURS:,} more" * (len(alike) > NAMED_NEIGHBOURS)
        return value, f"neighbours labelled {self.scorer.classes[position]}: {named}{more}"

    def _name(self, slot: int, node: int | None, values: np.ndarray | None) -> str:
        """A source at this node or, with none, among its neighbours."""
        space, whose = self.graph.space, "neighbours' " * (node is None)
        for number, (name, block) in enumerate(self._numbers):
            if block.start == slot:
                is_date = any(kind == DATES and name.startswith(column) for column, kind in space.columns)
                if node is None or values is None or is_date:
                    return whose + name
                return f"{name} is empty" if np.isnan(values[number]) else f"{name} = {values[number]:.6g}"
        for name, block in space.texts().items():
            if block.start <= slot < block.stop:
                return self._word(name, slot, node)
        return f"{whose}feature {slot}"

    def _word(self, column: str, slot: int, node: int | None) -> str:
        if (words := self.graph.words) is None or node is None:
            return "neighbours' " * (node is None) + column
        here = words.counts.indices[slice(*words.counts.indptr[node : node + 2])]
        if len(found := here[words.slots[here] == slot]):
            return f"{column} has '{words.spellings[found[0]]}'"
        elsewhere = np.flatnonzero(words.slots == slot)
        return f"{column} lacks '{words.spellings[elsewhere[0]]}'" if len(elsewhere) == 1 else column
