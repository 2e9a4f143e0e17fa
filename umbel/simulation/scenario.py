"""One graph, dealt out to simulated sites."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from umbel.datasets.partitions import METHODS, partition
from umbel.datasets.splits import TRAIN_SHARE, with_split
from umbel.errors import DataError, SettingsError
from umbel.exchange.outbox import Outbox
from umbel.exchange.privacy.census import Census
from umbel.exchange.privacy.policy import Policy
from umbel.exchange.site import Site
from umbel.graph import Graph, Split
from umbel.settings import Settings
from umbel.simulation.faults import Attack, erase_features, rewire_edges
from umbel.strategies import Rule

if TYPE_CHECKING:
    from umbel.exchange.privacy.keys import Keys

CELLS_WORTH_KEEPING = 30_000_000  # A larger graph's parts are cut out anew at each use, to save memory.


def simulated_policy(min_class_count: int) -> Policy:
    """A simulated site allows whatever the run's own settings ask."""
    return Policy(min_class_count=min_class_count, share_extras=True)


@dataclass(frozen=True)
class Scenario:
    settings: Settings
    graph: Graph  # The whole graph, with its split.
    parts: Mapping[str, np.ndarray]  # The positions of each site's nodes.
    _outbox: Outbox = field(default_factory=Outbox)
    _subgraphs: dict[str, Graph] = field(default_factory=dict)

    @classmethod
    def draw(cls, graph: Graph, settings: Settings, *, needs_labels: bool = True) -> Scenario:
        """Split and partition the graph. The scenario's settings say what was then used."""
        kind = settings.partition or ("louvain" if graph.sites is None else "column")
        parts = partition(graph, kind, settings.sites, settings.beta, settings.seed)
        if kind not in METHODS and "sites" in settings.model_fields_set and settings.sites != len(parts):
            raise SettingsError(
                f"--sites is {settings.sites}, but the partition ({kind}) has {len(parts)}. "
                "Drop --sites, or choose --partition louvain."
            )
        if settings.train_share is not None and graph.split.any():
            raise SettingsError(f"{graph.name} has a split of its own, so --train-share does not apply.")
        share = TRAIN_SHARE if settings.train_share is None else settings.train_share
        graph = with_split(graph, settings.seed, share)
        if needs_labels and not len(graph.labelled(Split.TRAIN)):
            raise DataError(f"{graph.name} has no training labels, so there is nothing to learn from.")
        if settings.unseen:
            seen = {site: nodes[graph.split[nodes] < Split.VALIDATION] for site, nodes in parts.items()}
            parts = {site: nodes for site, nodes in seen.items() if len(nodes)}
        if settings.attack and settings.attackers > len(parts):
            raise SettingsError(f"--attackers is {settings.attackers}, but there are {len(parts)} sites.")
        used: dict[str, object] = {"partition": kind, "sites": len(parts), "as_stored": graph.as_stored}
        if settings.masked or settings.epsilon:
            used["classes"] = settings.classes or graph.classes
        if settings.masked:
            used["round"] = settings.round or os.urandom(8).hex()
        return cls(Settings.parse(settings.model_dump() | used), graph, parts)

    @property
    def quorum(self) -> int:
        return self.settings.quorum or len(self.parts) // 2 + 1

    @cached_property
    def attackers(self) -> list[str]:
        order = np.random.default_rng(self.settings.seed).permutation(list(self.parts)).tolist()
        return sorted(order[: self.settings.attackers]) if self.settings.attack else []

    def sites(self) -> Iterator[Site]:
        """Each site in turn, with only its own nodes and the edges among them."""
        settings, policy = self.settings, simulated_policy(self.settings.min_class_count)
        for number, name in enumerate(self.parts):
            lies = name in self.attackers
            attack = Attack(settings.attack, self.graph.classes, settings.seed + number) if lies else None
            yield Site(
                name,
                self._subgraph(name, number),
                policy,
                self._keys.get(name),
                tamper=attack,
                outbox=self._outbox,
            )

    def withheld(self, rule: Rule) -> dict[str, dict[str, int]]:
        """For each class that any site keeps out of its upload: how many labels, at how many sites."""
        census, found = None, defaultdict(list)
        if rule.method.takes_census:
            total = np.sum([site.census_entry(rule).table for site in self.sites()], axis=0)
            census = Census(self.settings.min_class_count, total)
        for site in self.sites():
            for name, count in site.sharing(rule.method, census).withheld.items():
                found[name].append(count)
        return {name: {"labels": sum(found[name]), "sites": len(found[name])} for name in sorted(found)}

    def under(self, **changes: object) -> Scenario:
        """The same sites and split, with other settings."""
        return replace(self, settings=Settings.parse(self.settings.model_dump() | changes))

    def _subgraph(self, name: str, number: int) -> Graph:
        if name in self._subgraphs:
            return self._subgraphs[name]
        graph = self.graph.subgraph(self.parts[name])
        for damage, share in (
            (rewire_edges, self.settings.edge_noise),
            (erase_features, self.settings.feature_noise),
        ):
            if share:
                graph = damage(graph, share, np.random.default_rng([self.settings.seed, number]))
        if self.graph.features.size + self.graph.adjacency.nnz < CELLS_WORTH_KEEPING:
            self._subgraphs[name] = graph
        return graph

    @cached_property
    def _keys(self) -> Mapping[str, Keys]:
        if not self.settings.masked:
            return {}
        from umbel.exchange.privacy.keys import throwaway_keys

        return throwaway_keys(list(self.parts))
