"""Choose a table's feature columns, and encode them."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from umbel.datasets.arrays import checked_features
from umbel.datasets.options import DataOptions
from umbel.datasets.tabular import encoding_v1
from umbel.datasets.tabular.dates import read_dates, warn_of_short_years
from umbel.datasets.tabular.headers import NEVER_FEATURES, column_name
from umbel.datasets.tabular.numeric import read_cell_by_cell, read_numbers_and_years
from umbel.datasets.tabular.pinned import OTHER_CELLS, other_cells, refuse_inferred_columns
from umbel.datasets.tabular.table import Table
from umbel.datasets.tabular.vectors import with_vectors_opened
from umbel.datasets.tabular.words import count_words
from umbel.errors import DataError
from umbel.graph import FeatureSpace, Matrix
from umbel.graph.encoding import Words, encode, on_scale
from umbel.graph.features import DATES, NUMBERS, STRUCTURE, TEXT, VECTOR

log = logging.getLogger(__name__)

MOST_WITH_CIRCLES = 64  # More columns than this are a vector, whose numbers get no circles, to save room.


class Encoded(NamedTuple):
    features: Matrix
    space: FeatureSpace
    words: Words | None = None
    date_order: str | None = None

    def at(self, rows: np.ndarray) -> Encoded:
        return self._replace(features=self.features[rows], words=self.words and self.words.at(rows))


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
) -> Encoded | None:
    """The features in a table's columns, if it has any. `roles` are the columns of ids and classes."""
    agreed = {name: kind for name, kind in like.columns if kind != STRUCTURE} if like else {}
    if options.public_classes or OTHER_CELLS in agreed:
        return _pinned_features(table, roles, options, agreed)
    as_text = {*text_columns(table, options), *(name for name in agreed if agreed[name] == TEXT)}
    table = with_vectors_opened(table, {*roles, *NEVER_FEATURES, *as_text})
    is_old = bool(like and like.columns and like.encoding == 1)
    if like and like.columns:
        _require(table, agreed)
        own = {*listed(table, options.features), *(options.own_columns & table.columns.keys())}
        if others := table.columns.keys() - {*agreed, *own, *roles, *NEVER_FEATURES}:
            log.info("Not used, unless --features names them: %s.", ", ".join(sorted(others)[:8]))
        names = sorted({*agreed, *(own if agreed and not is_old else ())})
    else:
        names = _chosen(table, roles, options)
    _refuse_roles(table, names, roles)
    if not names:
        return None
    required = {name for name in agreed if agreed[name] != TEXT}
    known_dates = {name for name in agreed if agreed[name] == DATES}
    numeric = sorted((set(names) - as_text | required) - known_dates)
    numbers, dated = read_numbers_and_years(table, numeric, options.decimal, required)
    if like and is_old:
        return _in_version_1(table, names, numbers, like)
    empty = [name for name, values in numbers.items() if np.isnan(values[0]) and np.isnan(values).all()]
    if empty and not like:
        log.warning("%s: nothing in %s.", table.origin, ", ".join(map(repr, empty[:5])))
    kinds = dict.fromkeys(names, TEXT) | _number_kinds(numbers.keys() - dated, agreed)
    warn_of_short_years(table, [name for name in numeric if name not in numbers])
    space = FeatureSpace.of_table(tuple((kinds | dict.fromkeys(dated | known_dates, DATES)).items()))
    return _encoded(table, space, numbers, options.dates, {})


def _pinned_features(
    table: Table, roles: Collection[str], options: DataOptions, agreed: Mapping[str, str]
) -> Encoded | None:
    """The features for an upload with noise, or for a model of such uploads, whose columns are `agreed`."""
    if agreed:
        names = [name for name in agreed if name != OTHER_CELLS]
        as_text = {name for name in names if agreed[name] == TEXT}
        _require(table, names)
    else:
        only_text = table.header_from_rows and options.text and not options.features
        names = listed(table, options.text) if only_text else _chosen(table, roles, options)
        as_text = set(text_columns(table, options))
        refuse_inferred_columns(table, names, as_text, options)
    _refuse_roles(table, names, roles)
    if not names:
        return None
    numbers = read_cell_by_cell(table, [name for name in names if name not in as_text], options.decimal)
    if not agreed and (empty := [name for name, values in numbers.items() if np.isnan(values).all()]):
        log.warning("%s: nothing in %s.", table.origin, ", ".join(map(repr, empty[:5])))
    kinds = dict.fromkeys(names, TEXT) | _number_kinds(numbers, agreed) | {OTHER_CELLS: TEXT}
    space = FeatureSpace.of_table(tuple(sorted(kinds.items())))
    counted = {OTHER_CELLS: other_cells(table, numbers)}
    numbers = {name: np.where(np.isinf(values), np.nan, values) for name, values in numbers.items()}
    return _encoded(table, space, numbers, None, counted)


def _chosen(table: Table, roles: Collection[str], options: DataOptions) -> list[str]:
    usable = [name for name in table.columns if name not in NEVER_FEATURES and name not in roles]
    return sorted({*(listed(table, options.features) or usable), *listed(table, options.text)})


def _require(table: Table, names: Iterable[str]) -> None:
    for name in names:
        table.column(
            name, "The model was built with it. Use --rename, or add it, if need be with empty cells."
        )


def _refuse_roles(table: Table, names: Iterable[str], roles: Collection[str]) -> None:
    if taken := [name for name in names if name in roles]:
        raise DataError(f"{table.origin}: '{taken[0]}' holds the ids or classes, so it cannot be a feature.")


def _number_kinds(names: Collection[str], agreed: Mapping[str, str]) -> dict[str, str]:
    """A long run of numbered columns is a vector, and so are the others if they are too many."""
    stems = {name: re.sub(r"\d+", "0", name) for name in names}
    sizes = Counter(stems.values())
    apart = {name for name in names if sizes[stems[name]] <= MOST_WITH_CIRCLES}
    kinds = {name: NUMBERS if name in apart and len(apart) <= MOST_WITH_CIRCLES else VECTOR for name in names}
    return kinds | {name: agreed[name] for name in names if agreed.get(name) in (NUMBERS, VECTOR)}


def _encoded(
    table: Table,
    space: FeatureSpace,
    numbers: dict[str, np.ndarray],
    order: str | None,
    counted: dict[str, tuple[sparse.csr_array, list[str]]],
) -> Encoded:
    """`counted` has the words of any text that is no column of the table."""
    dates, order = read_dates(table, [name for name, kind in space.columns if kind == DATES], order)
    values = [part for name in sorted({*numbers, *dates}) for part in dates.get(name) or [numbers[name]]]
    for name in [name for name in space.texts() if name not in counted]:
        spellings, codes = table.distinct(name)
        counts, vocabulary = count_words(spellings.tolist())
        counted[name] = counts[codes], vocabulary
    words = Words.of(space, counted) if counted else None
    texts = {name: words.hashed(block) for name, block in space.texts().items()} if words else {}
    features = encode(space, list(map(on_scale, values)), texts)
    return Encoded(checked_features(features, table.origin), space, words, order)


def _in_version_1(
    table: Table, names: list[str], numbers: dict[str, np.ndarray], like: FeatureSpace
) -> Encoded:
    texts = []
    for name in (name for name in names if name not in numbers):
        spellings, codes = table.distinct(name)
        texts.append(encoding_v1.encode_text(name, spellings.tolist())[codes])
    features = checked_features(encoding_v1.combine(numbers, texts), table.origin)
    return Encoded(features, FeatureSpace(features.shape[1], like.columns))


def _vector(table: Table, heading: str) -> list[str]:
    """The columns into which a column of lists was opened."""
    stem = column_name(heading)
    return [] if stem in table.columns else [name for name in table.columns if name.startswith(f"{stem}[")]
