"""Class means from the other sites' labels and the site's own, with a fold of its own left out in turn."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from umbel.graph import Graph
from umbel.graph.classes import match_classes
from umbel.graph.propagation import restarts
from umbel.readout.sample import Sample
from umbel.site_effects import EFFECTS, LEADING, class_effects, effect_terms
from umbel.summary import Members, Summary, hop_means, smoothed_prototypes

HOPS = ([1.0], [0.0, 1.0], [0.0, 0.0, 1.0])  # The filters of `Summary.means`.


@dataclass(frozen=True, eq=False)
class ClassMeans:
    """The first of the G versions has every label, and each of the others lacks one fold."""

    counts: np.ndarray  # (G, C)
    means: np.ndarray  # (G, C, D) float32
    has_offsets: bool = True  # Whether the sites' own offsets are still in them.
    trust: np.ndarray | None = (
        None  # (G, C) from 0 to 1, where privacy noise leaves some classes all but unknown.
    )

    @classmethod
    def of(cls, counts: np.ndarray, sums: np.ndarray) -> ClassMeans:
        """A class with no labels gets the mean of the others."""
        counts = np.where(counts > 1e-3, counts, 0)
        means = sums * (1 / np.maximum(counts, 1e-3)).astype(np.float32)[..., None]
        for version, missing in enumerate(counts == 0):
            if missing.any():
                means[version, missing] = counts[version] @ means[version] / max(counts[version].sum(), 1e-3)
        return cls(counts, means.astype(np.float32, copy=False))

    @property
    def shares(self) -> np.ndarray:
        return (self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1e-9)).astype(np.float32)

    @property
    def centre(self) -> np.ndarray:
        """(G, 1, D) the mean over all classes."""
        return self.shares[:, None] @ self.means

    @property
    def whole(self) -> ClassMeans:
        return replace(self, counts=self.counts[:1], means=self.means[:1])

    def through(self, basis: sparse.csr_array) -> ClassMeans:
        """The means of the features X @ basis, which are the first columns."""
        rows = self.means[..., : basis.shape[0]].reshape(-1, basis.shape[0])
        return replace(self, means=(rows @ basis).reshape(*self.counts.shape, -1))


@dataclass(frozen=True, eq=False)
class ClassSums:
    """A site's own counts and sums, in the versions of `ClassMeans`."""

    counts: np.ndarray
    sums: np.ndarray

    @classmethod
    def at_site(
        cls,
        graph: Graph,
        sample: Sample,
        classes: tuple[str, ...],
        smoothing: tuple[float, int] | None,
        own: Summary | None = None,
    ) -> ClassSums:
        """Of prototypes with this `smoothing`, or without one of hop means. `own` spares summarizing a large graph."""
        members = Members(graph)
        rows = match_classes(members.classes, classes)
        folds = np.zeros((len(sample.nodes), 1 + sample.folds, len(classes)), np.float32)
        folds[sample.labelled, sample.fold + 1, sample.labels] = 1
        if sample.is_whole:
            folds[members.nodes, 0, rows[members.labels]] = 1
            if members.verdicts is not None:
                folds[:, 0, rows] += members.verdicts
        flat = folds.reshape(len(folds), -1)
        if smoothing:
            sums = sample.apply_transposed(flat, restarts(*smoothing)).T
        else:
            degree = np.log1p(sample.degree, dtype=np.float32) @ flat
            sums = np.column_stack([*(sample.apply_transposed(flat, hop).T for hop in HOPS), degree])
        counts, sums = (
            folds.sum(axis=0, dtype=float),
            np.ascontiguousarray(sums).reshape(*folds.shape[1:], -1),
        )
        if not sample.is_whole and members.classes:
            if smoothing:
                means = (own or smoothed_prototypes(graph, *smoothing)).prototypes
            else:
                means = hop_means(graph) if own is None or own.means is None else own.means
            counts[0, rows], sums[0, rows] = members.sizes, members.sizes[:, None] * means
        counts[1:], sums[1:] = counts[0] - counts[1:], sums[0] - sums[1:]
        return cls(counts, sums)

    def alone(self) -> ClassMeans:
        return ClassMeans.of(self.counts, self.sums)

    def with_peers(self, peers: Summary, classes: tuple[str, ...], shared: np.ndarray | None) -> ClassMeans:
        """`peers` has a row for each of `classes`, and of a table only the `shared` features, if those are given.

        Where the site's own labels could not be taken out of it, they count twice. That costs little,
        whereas subtracting labels that it never held turns a class's mean against its members.
        """
        counts = peers.counts + self.counts
        if EFFECTS not in peers.extras:
            others = peers.counts[:, None] * peers.prototypes
            return ClassMeans.of(counts, others.astype(np.float32) + self.sums)
        means, others = self.alone().means, peers.extras[EFFECTS] * (peers.extras[EFFECTS][:, :1] >= 0)
        width = means.shape[2] // len(HOPS)
        slots = np.arange(width) if shared is None else shared
        slots = np.r_[slots, width + slots, 2 * width + slots, 3 * width]
        used = others[:, LEADING:].any(axis=0) | means[0][:, slots].any(axis=0)
        others, slots = others[:, np.r_[np.ones(LEADING, bool), used]], slots[used]
        for version, own in enumerate(means):
            own[:, slots] = class_effects(
                classes, others + effect_terms(classes, self.counts[version], own[:, slots])
            )
        return ClassMeans(counts, means, has_offsets=others[:, 0].any() and not others[:, 1:LEADING].any())
