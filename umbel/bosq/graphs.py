"""A plain graph as a task, and back again as the enriched graph."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

from umbel.bosq.objectives import Classes, Number, Objective
from umbel.bosq.options import ExplainOptions
from umbel.bosq.task import Task
from umbel.datasets import DataOptions, read
from umbel.datasets.splits import with_split
from umbel.errors import DataError
from umbel.graph import UNLABELLED, FeatureSpace, Graph, Matrix, Split
from umbel.graph.classes import match_classes
from umbel.llm_service import ClassQuestion, NumberQuestion, Question
from umbel.provenance import data_hash

log = logging.getLogger(__name__)

NODE = "node"
WIDEST_SPARSE = 256  # Sparse features are reduced to this many dense ones.
COLUMNS_LENGTH = 0.5  # An embedding's is 1.
FEW_CLASSES = 50


class _WithQuantities(DataOptions):
    quantities = True


def read_graph(data: Any, options: ExplainOptions) -> Graph:
    return read(data, _WithQuantities.split(dict(options))[0])


def graph_task(graph: Graph, options: ExplainOptions) -> Task:
    # A wholly labelled graph is an experiment, and gets a split. In a real job every label is for learning.
    if graph.split.any() or (graph.labels != UNLABELLED).all():
        graph = with_split(graph, options.seed)
    else:
        graph = replace(graph, split=np.where(graph.labels != UNLABELLED, Split.TRAIN, Split.UNMARKED))
    objective, question, targets = (_numbers if _is_numeric(graph, options) else _classes)(graph, options)
    text = np.full(graph.num_nodes, "", object) if graph.text is None else graph.text
    encoded = graph.text is not None and options.encoder != "none"
    return Task(
        entity=NODE,
        columns={NODE: _beside_text(graph) if encoded else _dense(graph.features)},
        texts={NODE: text} if encoded else {},
        links={(NODE, "edge", NODE): graph.adjacency},
        objective=objective,
        question=question,
        targets=targets,
        split=graph.split,
        ids=graph.ids,
        describe=text.__getitem__,
        describable=np.array([bool(words.strip()) for words in text]),
        wanted=np.ones(graph.num_nodes, bool),
        data={"name": graph.name, "hash": data_hash(graph), "nodes": graph.num_nodes},
    )


def enriched_graph(
    graph: Graph, task: Task, features: np.ndarray, encoder: str | None, weak: np.ndarray | None
) -> Graph | None:
    """The graph with explanations and verdicts. It holds only features that mean the same at every site."""
    if isinstance(task.objective, Number):  # The federated commands predict classes.
        return None
    names = task.objective.names
    added = [name for name, at in zip(names, match_classes(names, graph.classes), strict=True) if at < 0]
    graph = replace(graph, classes=(*graph.classes, *added), verdicts=None)
    if weak is not None:
        verdicts = np.zeros((graph.num_nodes, len(graph.classes)), np.float32)
        verdicts[:, match_classes(names, graph.classes)] = weak
        graph = replace(graph, verdicts=verdicts)
    if encoder is None:
        return (
            replace(graph, features=features, text=None) if features.shape == graph.features.shape else None
        )
    width = features.shape[1] - task.columns[NODE].shape[1]
    return replace(graph, features=features[:, :width], space=FeatureSpace(width, encoder=encoder), text=None)


def _classes(graph: Graph, options: ExplainOptions) -> tuple[Objective, Question, np.ndarray]:
    """The class list goes in the prompt, so it comes from the training labels and `--classes` alone."""
    taught = [graph.classes[label] for label in np.unique(graph.labels[graph.labelled(Split.TRAIN)])]
    added = [
        name
        for name, at in zip(options.classes, match_classes(options.classes, taught), strict=True)
        if at < 0
    ]
    names = tuple(sorted([*taught, *added]))
    if len(names) < 2:
        raise DataError(
            f"{graph.name} has training labels for fewer than two classes. Name them with --classes."
        )
    # A class outside the list gets a position beyond it: wrong in a test, and of no use in validation.
    positions = match_classes(graph.classes, names)
    positions[positions < 0] = len(names) + np.arange(np.sum(positions < 0))
    targets = np.append(positions, np.nan)[graph.labels]
    if unknown := np.sum(targets >= len(names)):
        log.warning("%d held-out labels name a class with no training label. See --classes.", unknown)
    targets[(targets >= len(names)) & (graph.split != Split.TEST)] = np.nan
    return Classes(names), ClassQuestion(options.about, names), targets


def _numbers(graph: Graph, options: ExplainOptions) -> tuple[Objective, Question, np.ndarray]:
    values = _as_numbers(graph.classes)
    if np.isnan(values).any():
        raise DataError(
            f"{graph.name}: the label '{graph.classes[np.isnan(values).argmax()]}' is not a number."
        )
    if not len(training := graph.labelled(Split.TRAIN)):
        raise DataError(f"{graph.name} has no training labels, which a numeric target needs.")
    targets = np.append(values, np.nan)[graph.labels]
    about = options.about or f"its {options.label or 'numeric label'}."
    return Number.of(targets[training]), NumberQuestion(about), targets


def _is_numeric(graph: Graph, options: ExplainOptions) -> bool:
    if options.target or options.classes:
        return options.target == "number"
    labels = graph.labels[graph.labelled(Split.TRAIN)]
    values = _as_numbers(graph.classes)[np.unique(labels)]
    if 2 * np.isnan(values).sum() >= len(values):
        return False
    numeric = bool((values % 1 > 0).any()) or len(values) > max(FEW_CLASSES, len(labels) / 4)
    if numeric:
        log.info("The labels look like quantities, so this is regression. --target classes says otherwise.")
    return numeric


def _as_numbers(names: tuple[str, ...]) -> np.ndarray:
    def number(name: str) -> float:
        try:
            return float(name)
        except ValueError:
            return np.nan

    return np.nan_to_num(np.array([number(name) for name in names]), nan=np.nan, posinf=np.nan, neginf=np.nan)


def _beside_text(graph: Graph) -> np.ndarray:
    """The features that are not hashed words, scaled so that they cannot drown the text's embedding."""
    words = [slot for block in graph.space.texts().values() for slot in range(block.start, block.stop)]
    columns = _dense(graph.features[:, np.delete(np.arange(graph.space.width), words)])
    return columns * np.float32(COLUMNS_LENGTH / max(np.sqrt(columns.var(axis=0).sum()), 1))


def _dense(features: Matrix) -> np.ndarray:
    if not isinstance(features, sparse.csr_array):
        return features
    if min(features.shape) <= WIDEST_SPARSE:
        return features.toarray()
    return TruncatedSVD(WIDEST_SPARSE, random_state=0).fit_transform(features).astype(np.float32)
