"""What a site sent, kept so that it can take exactly that out of the global model. It never leaves the site.

Otherwise the site would count its labels twice, and cross-validate on labels that the model has seen.
"""

import json
import logging
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from umbel.errors import UploadError
from umbel.exchange import codec
from umbel.files import home, write_private
from umbel.graph import UNLABELLED, FeatureSpace, Graph, Matrix
from umbel.graph.classes import class_key
from umbel.summary import Summary

log = logging.getLogger(__name__)

MOST_MARKS = 2000  # Enough labels to know a site by.
FEWEST_IN_COMMON, AGREEMENT = 10, 0.9


@dataclass(frozen=True)
class Facts:
    classes: tuple[str, ...]
    space: FeatureSpace
    label_column: str
    reading: dict[str, Any]
    edges: int
    disclosed: dict[str, Any]  # The upload's site and size, and `inspect`'s account of it.


@dataclass(frozen=True, eq=False)
class Sent:
    summary: Summary  # Before any mask or noise.
    facts: Facts
    marks: np.ndarray  # (3, some labels) hashes of a labelled node's id, its row and its class.

    @classmethod
    def of(cls, summary: Summary, graph: Graph, disclosed: dict[str, Any], *, with_marks: bool) -> Sent:
        nodes = np.flatnonzero(graph.labels != UNLABELLED)[: None if with_marks else 0]
        nodes = nodes[:: 1 + len(nodes) // MOST_MARKS]
        marks = np.stack(
            [_id_marks(graph, nodes), _row_marks(graph.features, nodes), _class_marks(graph, nodes)]
        )
        return cls(
            summary,
            Facts(
                summary.classes,
                graph.space,
                graph.label_column,
                dict(graph.reading),
                graph.adjacency.nnz,
                disclosed,
            ),
            marks,
        )

    def to_bytes(self) -> bytes:
        arrays = {"counts": self.summary.counts, "prototypes": self.summary.prototypes, "marks": self.marks}
        means = {} if self.summary.means is None else {"means": self.summary.means}
        return codec.pack(json.dumps(asdict(self.facts)), arrays | means, thin=True)

    @classmethod
    def from_bytes(cls, data: bytes) -> Sent:
        header, arrays = codec.unpack(data)
        facts = _FACTS.validate_json(header)
        summary = Summary(facts.classes, arrays["counts"], arrays["prototypes"], means=arrays.get("means"))
        return cls(summary, facts, arrays["marks"])


_FACTS = TypeAdapter(Facts)


@dataclass(frozen=True)
class Outbox:
    """Holds each upload's record under its fingerprint: in a folder or, with none, in memory."""

    folder: Path | None = None
    _held: dict[str, Sent] = field(default_factory=dict)

    @classmethod
    def at_home(cls) -> Outbox:
        return cls(home() / "sent")

    def keep(self, fingerprint: str, sent: Sent) -> None:
        if self.folder is None:
            self._held[fingerprint] = sent
            return
        try:
            write_private(self.folder / fingerprint, sent.to_bytes())
        except OSError as error:
            log.warning("No gain can be reported later, as no record of this upload could be kept: %s", error)

    def find(self, fingerprint: str) -> Sent | None:
        if self.folder and fingerprint not in self._held and fingerprint.isalnum():
            with suppress(OSError, UploadError):
                self._held[fingerprint] = Sent.from_bytes((self.folder / fingerprint).read_bytes())
        return self._held.get(fingerprint)


def recognise(graph: Graph, records: Mapping[str, Sent]) -> tuple[list[str], float]:
    """Whose records hold this graph's labels, and the largest share of any record's labels that it has unchanged.

    Several sites can share one home, and data change. So labels are looked for by id and row, then by
    row alone, and last by id alone.
    """
    nodes = np.flatnonzero(graph.labels != UNLABELLED)
    classes, rows, shares = _class_marks(graph, nodes), {}, {}
    for site, record in records.items():
        space, (their_ids, their_rows, their_classes) = record.facts.space, record.marks
        if len(their_ids) and graph.space.holds(space):
            if space not in rows:
                rows[space] = _row_marks(graph.within(space).features, nodes)
            met = np.isin(rows[space], their_rows)
            ours, theirs = rows[space][met] ^ classes[met], their_rows ^ their_classes
            _, first, repeats = np.unique(their_rows, return_index=True, return_counts=True)
            with_ids = np.isin(theirs + their_ids, ours + _id_marks(graph, nodes[met])).mean()
            shares[site] = (with_ids, np.isin(theirs[first[repeats == 1]], ours).sum() / len(theirs))
    best = np.max([(0, 0), *shares.values()], axis=0)
    for way in np.flatnonzero(best > 0.5):
        found = [
            site for site, share in shares.items() if share[way] >= AGREEMENT * best[way] or share[1] > 0.5
        ]
        return found, float(best[way])
    labelled = dict(zip(_id_marks(graph, nodes).tolist(), classes.tolist(), strict=True))
    agreeing = [site for site, record in records.items() if _agrees(record.marks, labelled)]
    return (agreeing, 0.0) if len(agreeing) == 1 else ([], max(float(best[1]), len(agreeing) / 2))


def _agrees(marks: np.ndarray, labelled: Mapping[int, int]) -> bool:
    """Whether the ids that both have labelled have the same classes, which must be more than one."""
    pairs = [(theirs, labelled[id]) for id, _, theirs in marks.T.tolist() if id in labelled]
    if len(pairs) < FEWEST_IN_COMMON:
        return False
    theirs, ours = np.array(pairs, np.uint64).T
    recalls = [np.mean(ours[theirs == mark] == mark) for mark in np.unique(theirs)]
    return len(recalls) > 1 and np.mean(recalls) >= AGREEMENT


def _id_marks(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    return _marks(list(map(str, graph.ids[nodes].tolist())))


def _class_marks(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    return _marks(list(map(class_key, graph.classes)))[graph.labels[nodes]]


def _marks(texts: Sequence[str]) -> np.ndarray:
    return np.array([zlib.crc32(text.encode(errors="replace")) for text in texts], np.uint64)


def _row_marks(features: Matrix, nodes: np.ndarray) -> np.ndarray:
    """A sum of the cells' bits times odd numbers, modulo 2⁶⁴, which no order of adding can change."""
    odd = np.arange(1, features.shape[1] + 1, dtype=np.uint64) ** 3 * np.uint64(
        0x9E3779B97F4A7C15
    ) | np.uint64(1)
    if isinstance(features, np.ndarray):
        return np.einsum("ij,j->i", features[nodes].view(np.uint32), odd)
    rows = features[nodes]
    running = np.r_[np.uint64(0), (rows.data.view(np.uint32) * odd[rows.indices]).cumsum()]
    return np.diff(running[rows.indptr])
