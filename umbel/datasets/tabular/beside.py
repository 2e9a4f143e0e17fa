"""Features that are kept beside the node table: as a matrix, a table, triplets, or lists in JSON."""

import logging
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from umbel.datasets.arrays import MOST_FEATURES, checked_features
from umbel.datasets.options import DataOptions
from umbel.datasets.tabular.columns import Encoded, column_features
from umbel.datasets.tabular.formats import from_attributes, from_rows, read_table
from umbel.datasets.tabular.headers import column_name
from umbel.datasets.tabular.ids import UNKNOWN, Index, id_column
from umbel.datasets.tabular.networks import read_json
from umbel.datasets.tabular.numeric import read_numbers
from umbel.datasets.tabular.table import Database, Table
from umbel.datasets.tabular.text import suffix
from umbel.datasets.tabular.vectors import with_vectors_like
from umbel.errors import DataError
from umbel.graph import FeatureSpace

log = logging.getLogger(__name__)

MATRICES = (".npy", ".npz", ".mtx", ".json")
AS_A_MATRIX = "Under --epsilon, save the features as a table with a header, or as .npy or .npz."
FEATURE_NUMBER = re.compile(r"(feat(ure)?|word|col(umn)?|attr(ibute)?)[ _]?(id|index|idx)?")


def read_features(db: Database, path: Path, key: str | None) -> Any:
    """A table, or a dense or sparse matrix."""
    if suffix(path) not in MATRICES:
        return read_table(db, path, key=key, sheet="features")
    return _from_json(db, path) if suffix(path) == ".json" else read_matrix(path)


def is_feature_json(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(rb'\W*"[^"]*"\s*:\s*\[\s*[-\d\]]', file.read(1000)))


def read_matrix(path: Path) -> Any:
    try:
        if suffix(path) == ".mtx":
            from scipy.io import mmread

            return mmread(path)
        if suffix(path) == ".npy":
            return np.load(path)
        with np.load(path) as arrays:
            return arrays[arrays.files[0]] if len(arrays.files) == 1 else sparse.load_npz(path)
    except (OSError, ValueError, EOFError, KeyError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path} is not one whole matrix of numbers: {error}") from None


def features_beside(
    given: Any, index: Index, options: DataOptions, like: FeatureSpace | None, *, ordered: bool
) -> Encoded:
    """Match the features to the nodes by id where they have one, and otherwise by order, if nodes are `ordered`."""
    nodes, key = index.table, None
    if isinstance(given, Table):
        given.store()
        if given.has_header:
            key = id_column(given, options.id if column_name(options.id or "") in given.columns else None)
        elif options.public_classes:
            raise DataError(f"{given.origin} has no header to say which column holds ids. {AS_A_MATRIX}")
        elif len(set(index.find(given, "column 1")[0]) - {UNKNOWN}) > 0.9 * index.size:
            key = "column 1"
        is_triplets = key and list(given.columns)[:1] == [key] and _are_triplets(given)
        if options.public_classes and (is_triplets or given.header_from_rows):
            raise DataError(f"{given.origin}: one node could change the number of features. {AS_A_MATRIX}")
        if is_triplets:
            return _from_triplets(given, index, like)
    height = (given.size,) if isinstance(given, Table) else given.shape[:1]
    if not key and (not ordered or height != (index.size,)):
        raise DataError(
            f"{nodes.origin}: the feature matrix has {(*height, 0)[0]:,} rows. It needs one for each row of "
            f"a node table, in order, and {f'that has {index.size:,}' if ordered else 'there is none'}."
        )
    if not isinstance(given, Table):
        features = checked_features(given, nodes.origin)
        return Encoded(features, FeatureSpace(features.shape[1]))
    if not key:
        return _table_features(given, key, options, like)
    Index(given, key)  # Refuses repeated ids.
    [rows] = index.find(given, key)
    position = np.full(index.size, UNKNOWN)
    position[rows[rows != UNKNOWN]] = np.flatnonzero(rows != UNKNOWN)
    if position[row := int(position.argmin())] == UNKNOWN:
        raise DataError(f"{nodes.place(row)}: this node has no row in {given.origin}. Give it one.")
    return _table_features(given, key, options, like).at(position)


def _table_features(
    table: Table, key: str | None, options: DataOptions, like: FeatureSpace | None
) -> Encoded:
    if table.has_header:
        roles = {key or "", column_name(options.label or "")}
        table = with_vectors_like(table, dict(like.columns)) if like else table
        found = column_features(table, roles, options.model_copy(update={"text": None}), like)
    elif names := [name for name in table.columns if name != key]:
        numbers = read_numbers(table, names, options.decimal, required=True)
        matrix = np.nan_to_num(np.column_stack(list(numbers.values())))
        found = Encoded(checked_features(matrix, table.origin), FeatureSpace(len(names)))
    else:
        found = None
    if found is None:
        raise DataError(f"{table.origin} has no feature columns. {table.listing()}")
    return found


def _are_triplets(table: Table) -> bool:
    """Whether the columns are named so, or most nodes have several rows."""
    if len(names := list(table.columns)) not in (2, 3):
        return False
    if FEATURE_NUMBER.fullmatch(names[1]) and names[2:] in (["value"], ["count"], ["weight"]):
        return True
    node, feature = (table.columns[name] for name in names[:2])
    [nodes], [pairs] = table.select(f"count(DISTINCT {node})", f"count(DISTINCT ({node}, {feature}))")
    if is_long := nodes < 0.9 * pairs > 10:
        log.warning(
            "%s has several rows for a node, so '%s' is read as a feature's number.", table.origin, names[1]
        )
    return bool(is_long)


def _from_triplets(table: Table, index: Index, like: FeatureSpace | None) -> Encoded:
    """Rows of a node, a feature's number and its value, or 1. A node with no row has zeros."""
    node, *others = table.columns
    numbers = [f"ifnull(try_cast({table.columns[name]} AS DOUBLE), 'nan')" for name in others]
    rows, columns, values = index.find(table, node, beside=[*numbers, "1.0::DOUBLE"][:2])
    bad = ~((columns >= 0) & (columns < MOST_FEATURES) & (columns % 1 == 0) & np.isfinite(values))
    if bad.any():
        raise DataError(
            f"{table.place(int(bad.argmax()))}: these seem to be features as triplets, which need a node, "
            f"a feature's number under {MOST_FEATURES:,}, and a value."
        )
    if (rows == UNKNOWN).all():
        raise DataError(f"{table.origin} has features for no node of {index.table.origin}.")
    width = like.width if like else int(columns.max()) + 1
    kept = (rows != UNKNOWN) & (columns < width)
    cells, first = np.unique(rows[kept].astype(int) * width + columns[kept].astype(int), return_index=True)
    matrix = sparse.coo_array((values[kept][first], divmod(cells, width)), (index.size, width))
    return Encoded(checked_features(matrix, table.origin), FeatureSpace(width))


def _from_json(db: Database, path: Path) -> Table:
    """By each node's id: its vector or, as SNAP publishes them, the numbers of the features that it has."""
    lists = read_json(path, db.encoding)
    if not isinstance(lists, dict) or not all(isinstance(items, list) for items in lists.values()):
        raise DataError(f'{path} must give a list for each node\'s id, as in {{"a": [0, 7], "b": [3]}}.')
    if all(type(x) is int and x >= 0 for items in lists.values() for x in items) and (
        len(set(map(len, lists.values()))) > 1
        or all(len(set(items)) == len(items) for items in lists.values())
    ):
        rows = [(node, feature, 1) for node, items in lists.items() for feature in items]
        return from_rows(db, str(path), ["id", "feature", "value"], rows, "entry")
    return from_attributes(db, str(path), ({":id": node, "x": x} for node, x in lists.items()), "node")
