"""The columns of a node table that are not features: class, split, site and text."""

import logging

import numpy as np

from umbel.datasets.classes import MULTI_LABEL, check_classes, class_spellings, merge_spellings
from umbel.datasets.options import DataOptions
from umbel.datasets.tabular.headers import CLASSES, MASKS, column_name, fold
from umbel.datasets.tabular.numeric import read_numbers
from umbel.datasets.tabular.table import Table
from umbel.errors import DataError
from umbel.graph import UNLABELLED, Split

log = logging.getLogger(__name__)

SPLITS = {
    "": Split.UNMARKED,
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), Split.VALIDATION),
    **dict.fromkeys(("test", "testing"), Split.TEST),
}


def read_classes(table: Table, options: DataOptions, size: int) -> tuple[np.ndarray, tuple[str, ...], str]:
    """Each node's class, the classes' names, and their column. One that names each node is never the class."""
    chosen, problem = options.label, ""
    for name in [column_name(chosen)] if chosen else CLASSES:
        if f"{name}[0]" in table.columns:
            raise DataError(f"{table.origin}: the column '{name}' holds lists. {MULTI_LABEL}")
    if options.label_may_be_absent and column_name(chosen or "") not in table.columns:
        return np.full(size, UNLABELLED, np.int32), (), ""
    for column in [table.column(chosen)] if chosen else [name for name in CLASSES if name in table.columns]:
        cells, codes = table.distinct(column)
        distinct = len(set(cells) - {""})
        numeric = (
            options.quantities and 2 * sum(cell.lstrip("+-.")[:1].isdigit() for cell in cells) > distinct
        )
        if not numeric and _are_names(distinct, size, column == "label" and "Label" in table.header):
            problem = (
                f"{table.origin}: the column '{column}' has {distinct:,} different values for {size:,} "
                f"nodes, so it holds names and not classes. Name the class column with --label. "
                + table.listing()
            )
        elif distinct or chosen:
            spellings = class_spellings(cells.tolist(), options, table.origin)
            labels, classes = merge_spellings(spellings, codes, table.origin)
            if not numeric:
                check_classes(classes, options, table.origin)
            return labels, classes, column
    if problem and chosen:
        raise DataError(problem)
    if problem:
        log.warning("%s Until then, no node has a label.", problem)
    return np.full(size, UNLABELLED, np.int32), (), ""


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
    spellings, codes = table.distinct("site")
    codes, names = merge_spellings(spellings.tolist(), codes, table.origin)
    if names and codes[row := int(codes.argmin())] < 0:
        raise DataError(f"{table.place(row)}: this node has no site. Give every node one.")
    return np.array(names, object)[codes] if names else None


def read_text(table: Table, columns: list[str]) -> np.ndarray | None:
    if not columns:
        return None
    return np.array(
        ["\n".join(filter(None, row)) for row in zip(*table.cells(*columns), strict=True)], object
    )


def _are_names(distinct: int, num_nodes: int, spelt_as_in_gephi: bool) -> bool:
    """A small site may really hold nearly as many classes as nodes, unless the column is Gephi's."""
    if spelt_as_in_gephi:
        return distinct > max(2, 0.8 * num_nodes)
    return distinct == num_nodes >= 10 or distinct > max(50, 0.8 * num_nodes)
