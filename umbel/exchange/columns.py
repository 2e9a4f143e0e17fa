"""Tables whose columns differ between sites: keep what they share, and say what looks wrong."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from umbel.graph import FeatureSpace
from umbel.graph.classes import class_key, match_classes
from umbel.graph.encoding import UNIT, spread_on_circles
from umbel.graph.features import EMPTY, FIRST_CIRCLE, NUMBERS, SIZE, SLOTS, VECTOR
from umbel.summary import Summary

log = logging.getLogger(__name__)

FAR = 2.0  # Standard deviations, between a site's mean and the nearest of its peers'.
UNLIKE = 0.2  # The cosine between its words and its peers', as a share of what is usual among them.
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
            _some(
                [f"{name!r} (not at {_some(list(map(repr, absent)), 3)})" for name, absent in lacking.items()]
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


def odd_columns(space: FeatureSpace, summaries: Mapping[str, Summary]) -> Iterator[str]:
    """A sentence for each site that has columns far from all its peers'.

    Sites differ in their class shares too, so only one class is compared: the one that most of them have.
    """
    labels = defaultdict(list)
    for summary in summaries.values():
        for name, count in zip(summary.classes, summary.counts.tolist(), strict=True):
            labels[class_key(name)].append(count)
    commonest = sorted(labels, key=lambda name: (len(labels[name]), min(labels[name])))[-1:]
    rows = {
        site: summary.means[row, : space.width]
        for site, summary in summaries.items()
        for row in match_classes(commonest, summary.classes)
        if summary.means is not None and row >= 0
    }
    if len(rows) < 2:
        return
    means, found = np.array(list(rows.values())), defaultdict(list)
    others = ~np.eye(len(means), dtype=bool)
    for name, block in space.numbers():
        filled = 1 - means[:, block.start + EMPTY] / UNIT
        known = filled > 0.05
        for site in np.flatnonzero(~known & (np.median(filled) >= 0.5)):
            found[site].append(f"{name!r} is empty")
        if block.stop - block.start > FIRST_CIRCLE and known.sum() > 1:
            centres = means[known, block.start + SIZE] / UNIT / filled[known]
            spread = np.median(spread_on_circles(means[known, block.start + FIRST_CIRCLE : block.stop]))
            gaps = np.where(others[known][:, known], abs(centres[:, None] - centres), np.inf).min(axis=1)
            for site in np.flatnonzero(known)[(gaps > FAR * spread) & (spread > 0)]:
                found[site].append(f"{name!r} has another size, perhaps another unit")
    for name, block in space.texts().items():
        lengths = np.linalg.norm(means[:, block], axis=1)
        units = means[:, block] / np.maximum(lengths, 1e-9)[:, None]
        nearest = np.where(others, units @ units.T, 0).max(axis=1)
        usual = np.median(nearest) if len(means) > 2 else float(lengths.all())
        for site in np.flatnonzero((nearest < (1 - UNLIKE) * usual) & (usual > 0.8)):
            found[site].append(
                f"{name!r} has other words or categories" if lengths[site] else f"{name!r} is empty"
            )
    for site in sorted(found):
        yield f"At {list(rows)[site]!r}, unlike at its peers: {_some(found[site])}."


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


def _some(items: list[str], most: int = MOST_NAMED) -> str:
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)
