"""The site model: all that a site learnt from the global model and its own graph. It stays at the site."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from pydantic import TypeAdapter

from umbel.errors import DataError, UploadError
from umbel.exchange import codec
from umbel.files import File, as_path, write_private
from umbel.graph import FeatureSpace, Graph
from umbel.progress import step
from umbel.provenance import versions
from umbel.readout.gain import Gain
from umbel.readout.prediction import Prediction, describe_gain
from umbel.readout.scorer import Scorer
from umbel.readout.trees import Trees

ARRAYS = ("filters", "votes", "shares", "by_degree", "degrees", "bias", "centre")


@dataclass(frozen=True)
class Origin:
    """The global model that a site model came from, and the site's part in it."""

    name: str
    strategy: str
    sites: tuple[str, ...]
    sent: tuple[dict[str, Any], ...]  # An account of each of this site's uploads,
    doubt: str  # or why they are not known.


@dataclass(frozen=True)
class Header:
    kind: Literal["site model"]
    classes: tuple[str, ...]
    space: FeatureSpace
    as_stored: bool
    label_column: str
    reading: dict[str, Any]
    gain: Gain | str
    unit_rows: bool
    trees: tuple[str, ...]
    trees_weight: float
    origin: Origin


@dataclass(frozen=True, eq=False, repr=False)
class SiteModel:
    """Scores a node from its neighbourhood alone. `umbel.adapt` makes one, and `umbel.predict` takes it."""

    scorer: Scorer
    space: FeatureSpace
    as_stored: bool
    label_column: str
    reading: Mapping[str, Any]  # Options with which later data must be read too.
    judge: Callable[[], Gain | str]
    origin: Origin

    @property
    def classes(self) -> tuple[str, ...]:
        return self.scorer.classes

    @property
    def gain(self) -> Gain | None:
        """What the federation gained, on the labels that the site had when it adapted."""
        return None if isinstance(verdict := self.judge(), str) else verdict

    @property
    def gain_note(self) -> str:
        """The gain in words, or why it cannot be told."""
        return describe_gain(self.judge())

    def view_of(self, graph: Graph) -> Graph:
        """The graph as the scorer may see it."""
        if not graph.space.holds(self.space):
            raise DataError(
                f"{graph.name} does not have the model's features: {self.space.difference(graph.space)}."
            )
        return graph.for_training().within(self.space)

    def predict(self, graph: Graph) -> Prediction:
        """Label a graph that is already loaded."""
        graph = self.view_of(graph)
        with step(f"Scoring {graph.name}"):
            prediction = Prediction.of_logits(
                graph.ids, self.classes, lambda: self.scorer.logit_blocks(graph)
            )
        return with_known_labels(replace(prediction, judge=self.judge), graph)

    def to_bytes(self) -> bytes:
        scorer, trees = self.scorer, self.scorer.trees or Trees(np.empty(0, int))
        header = Header(
            "site model",
            self.classes,
            self.space,
            self.as_stored,
            self.label_column,
            dict(self.reading),
            self.judge(),
            scorer.unit_rows,
            tuple(trees.ensembles),
            trees.weight,
            self.origin,
        )
        arrays = {name: getattr(scorer, name) for name in ARRAYS} | {"trees_slots": trees.slots}
        arrays["weights"] = scorer.weights.transpose(0, 2, 1).reshape(-1, len(scorer.centre))
        if scorer.slots is not None:
            arrays["slots"] = scorer.slots
        return codec.pack(json.dumps(asdict(header)), arrays, thin=True)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        text, arrays = codec.unpack(data)
        try:
            header = _header_parser().validate_json(text)
            weights = arrays["weights"].reshape(-1, len(header.classes), len(arrays["centre"]))
            scorer = Scorer(
                header.classes,
                np.ascontiguousarray(weights.transpose(0, 2, 1)),
                **{name: arrays[name] for name in ARRAYS},
                unit_rows=header.unit_rows,
                slots=arrays.get("slots"),
                trees=Trees(arrays["trees_slots"], header.trees, header.trees_weight)
                if header.trees
                else None,
            )
        except ValueError, KeyError:
            raise UploadError("it is not a site model, which `umbel adapt` makes") from None
        return cls(
            scorer,
            header.space,
            header.as_stored,
            header.label_column,
            header.reading,
            lambda: header.gain,
            header.origin,
        )

    def write(self, path: File) -> None:
        """Only its owner can read the file, since trees can give away single nodes."""
        write_private(as_path(path, "path"), self.to_bytes())

    def report(self, path: File) -> None:
        """Write the site's own page: what it gained, its precision and recall, and what it sent."""
        from umbel.reporting.site import write_site_page

        gain = verdict if isinstance(verdict := self.judge(), str) else asdict(verdict)
        write_site_page(
            as_path(path, "path"), {"origin": asdict(self.origin), "gain": gain, "versions": versions()}
        )

    @classmethod
    def read(cls, path: File) -> Self:
        with codec.naming(path):
            return cls.from_bytes(codec.read_bytes(as_path(path, "path")))

    def __repr__(self) -> str:
        return f"SiteModel({len(self.classes)} classes, {self.space.width} features)"


def with_known_labels(prediction: Prediction, graph: Graph) -> Prediction:
    return prediction.with_columns({"known_label": np.array([*graph.classes, ""], object)[graph.labels]})


@cache
def _header_parser() -> TypeAdapter[Header]:
    return TypeAdapter(Header)
