"""The columns of a node table that are not features: class, split, site and text."""

import logging
import re
from collections import Counter, defaultdict

import numpy as np

from umbel.datasets.tabular.headers import CLASSES, MASKS, fold
from umbel.datasets.tabular.numeric import read_numbers
from umbel.datasets.tabular.table import Table
from umbel.errors import DataError
from umbel.graph import UNLABELLED, Split
from umbel.graph.classes import class_key

log = logging.getLogger(__name__)

NO_CLASS = ("na", "n/a", "nan", "null", "?", "unknown", "unlabeled", "unlabelled")
SPLITS = {
    "": Split.UNMARKED,
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), Split.VALIDATION),
    **dict.fromkeys(("test", "testing"), Split.TEST),
}


def read_classes(
    table: Table, chosen: str | None, num_nodes: int, *, quantities: bool = False
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each node's class, and the classes' names. A column that names each node is never the class."""
    problem = ""
    for column in [table.column(chosen)] if chosen else [name for name in CLASSES if name in table.columns]:
        spellings, codes = table.distinct(column)
        distinct = len(set(spellings) - {""})
        numeric = quantities and 2 * sum(cell.lstrip("+-.")[:1].isdigit() for cell in spellings) > distinct
        if not numeric and _are_names(distinct, num_nodes, column == "label" and "Label" in table.header):
            problem = (
                f"{table.origin}: the column '{column}' has {distinct:,} different values for {num_nodes:,} "
                f"nodes, so it holds names and not classes. Name the class column with --label. "
                + table.listing()
            )
        elif distinct:
            labels, classes = _merge_spellings(table, column, spellings, codes)
            if not numeric:
                _warn_of_doubtful(table, classes)
            return labels, classes
    if problem and chosen:
        raise DataError(problem)
    if problem:
        log.warning("%s Until then, no node has a label.", problem)
    return np.full(num_nodes, UNLABELLED, np.int32), ()


def read_split(table: Table, num_nodes: int) -> np.ndarray:
    if "split" not in table.columns:
        split = np.zeros(num_nodes, np.int8)
        masks = read_numbers(table, [name for name in MASKS if name in table.columns], "point", required=True)
        for name, mask in masks.items():  # In this order, a node in two masks is held out.
            split[mask > 0] = SPLITS[name.removesuffix("_mask")]
        return split
    spellings, codes = table.distinct("split")
    split = np.array([SPLITS.get(fold(spelling), -1) for spelling in spellings], np.int8)[codes]
    if split[row := int(split.argmin())] < 0:
        raise DataError(
            f"{table.place(row)}: the split is {spellings[codes[row]]!r}. Use train, val, test or nothing."
        )
    return split


def read_sites(table: Table) -> np.ndarray | None:
    """The name of each row's site, if any row has one."""
    if "site" not in table.columns:
        return None
    codes, names = _merge_spellings(table, "site", *table.distinct("site"))
    if names and codes[row := int(codes.argmin())] < 0:
        raise DataError(f"{table.place(row)}: this node has no site. Give every node one.")
    return np.array(names, object)[codes] if names else None


def read_text(table: Table, columns: list[str]) -> np.ndarray | None:
    parts = ", ".join(f"nullif({table.text(column)}, '')" for column in columns)
    return table.select(f"concat_ws(chr(10), {parts})")[0] if columns else None


def _are_names(distinct: int, num_nodes: int, spelt_as_in_gephi: bool) -> bool:
    """A small site may really hold nearly as many classes as nodes, unless the column is Gephi's."""
    if spelt_as_in_gephi:
        return distinct > max(2, 0.8 * num_nodes)
    return distinct == num_nodes >= 10 or distinct > max(50, 0.8 * num_nodes)


def _warn_of_doubtful(table: Table, classes: tuple[str, ...]) -> None:
    for name in classes:
        if fold(name) in NO_CLASS or (name == "-1" and "0" in classes):
            log.warning(
                "%s: %r is read as a class. An unlabelled node has an empty cell.", table.origin, name
            )
    if all(
        re.fullmatch(r"-?\d+\.0", name) for name in classes
    ):  # As pandas saves integers beside empty cells.
        log.warning(
            "%s: class names are text, so %r here and %r at another site would be two classes.",
            table.origin,
            classes[0],
            classes[0].removesuffix(".0"),
        )


def _merge_spellings(
    table: Table, column: str, spellings: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Number the sorted names, with -1 for an empty cell. Of like spellings, the commonest is the name."""
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for spelling, count in zip(spellings, np.bincount(codes), strict=True):
        groups[class_key(spelling)][spelling.strip()] += count
    groups.pop("", None)
    chosen = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in groups.items()}
    for key in (key for key in groups if len(groups[key]) > 1):
        alike = " and ".join(map(repr, sorted(groups[key])))
        log.warning("%s: the %s values %s are read as one, %r.", table.origin, column, alike, chosen[key])
    numbers = {key: number for number, key in enumerate(sorted(chosen, key=chosen.__getitem__))}
    renumbered = np.array([numbers.get(class_key(spelling), UNLABELLED) for spelling in spellings], np.int32)
    return renumbered[codes], tuple(chosen[key] for key in numbers)
