"""From the spellings of labels to classes, for every reader."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from umbel.datasets.options import DataOptions
from umbel.errors import DataError
from umbel.graph import UNLABELLED, Graph
from umbel.graph.classes import class_key, class_name, look_alikes

log = logging.getLogger(__name__)

MOST_CLASSES = 10_000
MULTI_LABEL = "That is multi-label data, and umbel gives each node one class. Run it for one label at a time."
# What databases, spreadsheets, R, SAS and pandas write in an empty cell.
NO_LABEL = (
    *("NA", "N/A", "n.a.", "<NA>", "NaN", "None", "null", "(null)", "(blank)", r"\N"),
    *("#N/A", "#NA", "#NULL!", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"),
    *("-", "--", "–", "—", "?", "."),
)
DOUBTFUL = {"unknown", "unlabeled", "unlabelled", "missing", "undefined", *map(class_key, NO_LABEL)}


def class_spellings(spellings: Sequence[str], options: DataOptions, origin: str) -> list[str]:
    """Each label as a class's name, or '' where it means that there is none."""
    blank = set(map(_key, NO_LABEL if options.unlabelled is None else options.unlabelled)) - {""}
    if options.unlabelled is None and "+" in (options.public_classes or spellings):
        blank.remove("-")  # Then they are the two results of a test.
    names = list(map(class_name, spellings))
    blanks = {name for name in names if class_key(name) in blank}
    if blanks and options.unlabelled is None:
        log.warning(
            "%s: %s is read as no label. If it is a class, pass --unlabelled ''.",
            origin,
            " or ".join(map(repr, sorted(blanks))),
        )
    return ["" if name in blanks else name for name in names]


def merge_spellings(
    spellings: Sequence[str], codes: np.ndarray, origin: str
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Number the sorted names, with -1 for an empty one. Of like spellings, the commonest is the name."""
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for spelling, count in zip(spellings, np.bincount(codes, minlength=len(spellings)), strict=True):
        groups[class_key(spelling)][spelling.strip()] += int(count)
    groups.pop("", None)
    chosen = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in groups.items()}
    for key in (key for key in groups if len(groups[key]) > 1):
        alike = " and ".join(map(repr, sorted(groups[key])))
        log.warning("%s: %s are read as one, %r.", origin, alike, chosen[key])
    numbers = {key: number for number, key in enumerate(sorted(chosen, key=chosen.__getitem__))}
    renumbered = np.array([numbers.get(class_key(spelling), UNLABELLED) for spelling in spellings], np.int32)
    return renumbered[codes], tuple(chosen[key] for key in numbers)


def check_classes(classes: tuple[str, ...], options: DataOptions, origin: str) -> None:
    """Refuse too many classes, and point out those that may be none."""
    if len(classes) > MOST_CLASSES and not options.quantities:
        raise DataError(
            f"{origin} has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
            "If these are names or amounts, name the column of classes with --label."
        )
    for alike in [] if options.rename else look_alikes(classes):
        log.warning("%s: %s may be one class. If so, join them with --rename.", origin, alike)
    if options.unlabelled == (" ",):
        return
    names = set(classes)
    for name in classes:
        parts = [part.strip("'\" ") for part in re.split(r"[;|,]", name.strip("[](){}"))]
        if (class_key(name) in DOUBTFUL and "+" not in names) or (name == "-1" and "0" in names):
            log.warning(
                "%s: %r is read as a class. If it means no label, list it in --unlabelled.", origin, name
            )
        elif len(parts) > 1 and (names.issuperset(parts) or name.startswith("[")):
            log.warning("%s: %r looks multi-label. Each combination is read as a class.", origin, name)
            break


def with_agreed_classes(graph: Graph, options: DataOptions, columns: Collection[str] = ()) -> Graph:
    """Apply `rename` and `unlabelled` to the classes. `columns` are the old names that named a column."""
    if not (options.rename or options.unlabelled):
        return graph
    keys = list(map(_key, graph.classes))
    if idle := [old for old in options.new_names if _key(old) not in keys and old not in columns]:
        log.warning("%s has no class or column %s to rename.", graph.name, " or ".join(map(repr, idle)))
    new = {_key(old): class_name(name) for old, name in options.new_names.items()}
    new |= dict.fromkeys(map(_key, options.unlabelled or ()), "")
    if not new.keys() & set(keys):
        return graph
    names = [new.get(key, name) for key, name in zip(keys, graph.classes, strict=True)]
    moved, classes = merge_spellings(names, np.arange(len(names)), graph.name)
    verdicts = None if graph.verdicts is None else graph.verdicts @ (moved[:, None] == range(len(classes)))
    labels = np.append(moved, np.int32(UNLABELLED))[graph.labels]
    return replace(graph, labels=labels, classes=classes, verdicts=verdicts)


def _key(spelling: str) -> str:
    return class_key(class_name(spelling))
