"""Choose a table's feature columns, and encode them."""

import logging
from collections.abc import Collection

import numpy as np
from scipy import sparse

from umbel.datasets.arrays import checked_features
from umbel.datasets.options import DataOptions
from umbel.datasets.tabular.encoding import combine, encode_numbers, encode_text
from umbel.datasets.tabular.headers import NEVER_FEATURES, column_name
from umbel.datasets.tabular.numeric import read_numbers
from umbel.datasets.tabular.table import Table
from umbel.datasets.tabular.vectors import with_vectors_opened
from umbel.errors import DataError
from umbel.graph import FeatureSpace, Matrix

log = logging.getLogger(__name__)

NUMBERS, TEXT, STRUCTURE = "numbers", "text", "structure"


def listed(table: Table, option: str | None) -> list[str]:
    """The columns that an option names, separated by commas."""
    if option and column_name(option) in table.columns:
        return [column_name(option)]
    headings = filter(None, map(str.strip, (option or "").split(",")))
    return [name for heading in headings for name in _vector(table, heading) or [table.column(heading)]]


def text_columns(table: Table, options: DataOptions) -> list[str]:
    return list(dict.fromkeys([*({"text"} & table.columns.keys()), *listed(table, options.text)]))


def column_features(
    table: Table, roles: Collection[str], options: DataOptions, like: FeatureSpace | None
) -> tuple[Matrix, FeatureSpace] | None:
    """The features in a table's columns, if it has any. `roles` are the columns of ids and classes."""
    as_text = [name for name, kind in like.columns if kind == TEXT] if like else []
    table = with_vectors_opened(table, {*roles, *NEVER_FEATURES, *as_text, *text_columns(table, options)})
    if like and like.columns:
        advice = "The model was built with it. Add it, with empty cells if its values are not known here."
        names = [table.column(name, advice) for name, kind in like.columns if kind != STRUCTURE]
        numeric = [name for name, kind in like.columns if kind == NUMBERS]
    else:
        usable = [name for name in table.columns if name not in NEVER_FEATURES and name not in roles]
        names = sorted({*(listed(table, options.features) or usable), *listed(table, options.text)})
        numeric = sorted(set(names) - set(text_columns(table, options)))
    if taken := [name for name in names if name in roles]:
        raise DataError(f"{table.origin}: '{taken[0]}' holds the ids or classes, so it cannot be a feature.")
    if not names:
        return None
    numbers = read_numbers(table, numeric, options.decimal, required=bool(like and like.columns))
    if empty := [name for name, values in numbers.items() if np.isnan(values[0]) and np.isnan(values).all()]:
        log.warning(
            "%s: nothing in %s, so read as numbers. If other sites have words there, pass --text.",
            table.origin,
            ", ".join(map(repr, empty[:5])),
        )
    texts = [_text_features(table, name) for name in names if name not in numbers]
    features = checked_features(combine(numbers, texts), table.origin)
    kinds = tuple((name, NUMBERS if name in numbers else TEXT) for name in names)
    return features, FeatureSpace(features.shape[1], kinds)


def structure_features(adjacency: sparse.csr_array) -> tuple[Matrix, FeatureSpace]:
    """For a graph with no features: each node's degree, and the mean degree of its neighbours."""
    degree = np.diff(adjacency.indptr).astype(np.float32)
    features = encode_numbers([degree, adjacency @ degree / np.maximum(degree, 1)])
    return features, FeatureSpace(features.shape[1], (("degree", STRUCTURE), ("neighbour degree", STRUCTURE)))


def _vector(table: Table, heading: str) -> list[str]:
    """The columns into which a column of lists was opened."""
    stem = column_name(heading)
    return [] if stem in table.columns else [name for name in table.columns if name.startswith(f"{stem}[")]


def _text_features(table: Table, name: str) -> sparse.csr_array:
    spellings, codes = table.distinct(name)
    return encode_text(name, spellings.tolist())[codes]
