"""Reading a table for an upload with noise, whose bound on sensitivity holds only if one row cannot sway another.

Nothing is inferred from the cells. Which columns there are, and of what kind, follows from the header
and the options. In a column that `--text` does not name, each cell speaks for itself: a number goes into
the column's own slots, and anything else into one column of words that all such columns share.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np
from scipy import sparse

from umbel.datasets.options import DataOptions
from umbel.datasets.tabular.headers import CLASSES, MASKS, column_name
from umbel.datasets.tabular.table import Table
from umbel.datasets.tabular.vectors import with_vectors_opened
from umbel.datasets.tabular.words import count_words
from umbel.errors import DataError

OTHER_CELLS = "(cells that are no numbers)"
POSITION = re.compile(r"(.*)\[(\d+)\]")


def with_pinned_columns(table: Table, options: DataOptions) -> tuple[Table, DataOptions]:
    """A node table whose columns do not depend on its rows, and the options with the labels' column named."""
    if not table.header_from_rows:
        label = options.label or next((name for name in CLASSES if name in table.columns), None)
        return table, options.model_copy(update={"label": label})
    if "split" in table.columns and table.columns.keys() & set(MASKS):
        raise DataError(f"{table.origin} has both a split and masks. Under --epsilon, keep only one of them.")
    label = options.label or CLASSES[0]
    if not options.label and (others := [name for name in CLASSES[1:] if name in table.columns]):
        raise DataError(
            f"{table.origin}: under --epsilon, name the classes' attribute, as in --label {others[0]}."
        )
    named = map(column_name, f"{label},{options.features or ''},{options.text or ''}".split(","))
    absent = [
        name for name in dict.fromkeys(named) if name and not {name, f"{name}[0]"} & table.columns.keys()
    ]
    if absent:  # Whether any node has an attribute must not show.
        table = table.derive(
            [
                *zip(table.header, table.identifiers, strict=True),
                *((name, "NULL::VARCHAR") for name in absent),
            ]
        )
        table.header_from_rows = True
    return table, options.model_copy(update={"label": label})


def refuse_inferred_columns(
    table: Table, names: Sequence[str], as_text: Collection[str], options: DataOptions
) -> None:
    """Raise `DataError` if the rows decide which of the features `names` there are."""
    if table.header_from_rows and not (options.features or options.text):
        raise DataError(
            f"{table.origin}: one node could add an attribute, and the upload would name it. Under --epsilon, "
            f"list the attributes to use in --features, from a list agreed beforehand. {table.listing()}"
        )
    opened = with_vectors_opened(table, {*as_text, *(table.columns.keys() - set(names))})
    if spelt_out := [name for name in names if name not in opened.columns]:
        raise DataError(
            f"{table.origin}: the column '{spelt_out[0]}' spells out lists, whose length only its cells show. Under "
            "--epsilon, give each number a column, or save them as a matrix file and name it with --features."
        )
    last = {found[1]: name for name in table.columns if name in names and (found := POSITION.fullmatch(name))}
    for stem, name in last.items():
        if (short := table.select(f"{table.text(name)} = ''")[0]).any():
            raise DataError(
                f"{table.place(int(short.argmax()))}: '{stem}' is shorter here than in another row. "
                "Under --epsilon, every node needs a list of the same length."
            )


def other_cells(table: Table, numbers: dict[str, np.ndarray]) -> tuple[sparse.csr_array, list[str]]:
    """The words in the cells that are infinite in `numbers`, each with its column's name."""
    blocks, words = [sparse.csr_array((table.size, 0), dtype=np.float32)], []
    for name in (name for name, values in numbers.items() if np.isinf(values).any()):
        spellings, codes = table.distinct(name)
        is_text = np.bincount(codes, np.isinf(numbers[name]), len(spellings)) > 0
        counts, vocabulary = count_words(np.where(is_text, spellings, "").tolist())
        blocks.append(counts[codes])
        words += [f"{name}: {word}" for word in vocabulary]
    return sparse.hstack(blocks, format="csr"), words
