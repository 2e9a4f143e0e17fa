"""Tables whose columns differ between sites: keep what they share."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from umbel.graph import FeatureSpace
from umbel.graph.features import EMPTY, FIRST_CIRCLE, NUMBERS, SLOTS, VECTOR
from umbel.summary import Summary

log = logging.getLogger(__name__)

MOST_NAMED = 10

Tables = Mapping[str, tuple[FeatureSpace, Summary]]  # By site.


def shared_space(tables: Tables) -> tuple[FeatureSpace | None, list[str]]:
    """The columns of the global model, and the sites that have them.

    A site that holds another kind of thing in a column than most do, or none of their columns, has not.
    A column in which a site has nothing at all fits any kind.
    """
    kinds = {site: _filled_kinds(*table) for site, table in tables.items()}
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for site in sorted(tables):
        for name, kind in tables[site][0].columns:
            votes[name][_family(kind)] += 1 if name in kinds[site] else 0
    usual = {name: counts.most_common(1)[0][0] for name, counts in votes.items()}
    holders = Counter(name for space, _ in tables.values() for name in space.blocks)
    common = {name for name in holders if 2 * holders[name] > len(tables)}
    sites = [
        site
        for site, (space, _) in tables.items()
        if common & space.blocks.keys()
        and all(_family(kind) == usual[name] for name, kind in kinds[site].items() if name in common)
    ]
    names = sorted(name for name in common if all(name in tables[site][0].blocks for site in sites))
    vectors = {name for site in sites for name, kind in tables[site][0].columns if kind == VECTOR}
    columns = tuple(
        (name, VECTOR if name in vectors and usual[name] == NUMBERS else usual[name]) for name in names
    )
    if not (columns and sites):
        return None, []
    if left_out := sorted({name for site in sites for name in tables[site][0].blocks} - set(names)):
        lacking = {name: [site for site in sites if name not in tables[site][0].blocks] for name in left_out}
        log.warning(
            "The model leaves out columns that not all sites have: %s. The sites that have them still use them. "
            "If two names mean one column, summarize again with --rename.",
            some_of(
                [
                    f"{name!r} (not at {some_of(list(map(repr, absent)), 3)})"
                    for name, absent in lacking.items()
                ]
            ),
        )
    return replace(FeatureSpace.of_table(columns), encoder=tables[sites[0]][0].encoder), sites


def in_space(summary: Summary, space: FeatureSpace, shared: FeatureSpace) -> Summary:
    """A summary of a table in `space`, over the columns of `shared`. One of another kind there is zeros."""
    if space == shared:
        return summary
    kinds = dict(space.columns)
    fits = np.concatenate(
        [[_family(kinds[name]) == _family(kind)] * SLOTS[kind] for name, kind in shared.columns]
    )
    slots = space.slots_of(shared) * fits
    # A unit row gave each column a smaller share, the more columns it had.
    prototypes = summary.prototypes[:, slots] * fits * np.float32((_length(space) / _length(shared)) ** 0.5)
    if (means := summary.means) is not None:
        means = np.hstack([*(means[:, hop * space.width + slots] * fits for hop in range(3)), means[:, -1:]])
    return replace(summary, prototypes=prototypes, means=means)


def _filled_kinds(space: FeatureSpace, summary: Summary) -> dict[str, str]:
    def is_empty(name: str, kind: str) -> bool:
        slots = summary.prototypes[:, space.blocks[name]]
        return bool(
            kind in (NUMBERS, VECTOR) and slots[:, EMPTY].all() and not np.delete(slots, EMPTY, axis=1).any()
        )

    return {name: kind for name, kind in space.columns if not is_empty(name, kind)}


def _family(kind: str) -> str:
    return NUMBERS if kind == VECTOR else kind


def _length(space: FeatureSpace) -> int:
    """A row's squared length, about."""
    return max(
        len(space.texts()) + sum(block.stop - block.start > FIRST_CIRCLE for _, block in space.numbers()), 1
    )


def some_of(items: list[str], most: int = MOST_NAMED) -> str:
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)
