"""Which of a model's uploads hold a site's labels. If that cannot be known, no gain can be."""

from dataclasses import dataclass

import numpy as np

from umbel.exchange.outbox import Outbox, Sent, recognise
from umbel.exchange.upload import Model
from umbel.graph import UNLABELLED, Graph
from umbel.graph.classes import match_classes
from umbel.graph.features import SIZE
from umbel.graph.unit_rows import UnitRows
from umbel.summary import smoothed_prototypes

# Squared differences between class means, over their variance, average about 1 for two sites' labels.
TOO_ALIKE, FEWEST_COMPARED = 0.4, 30
MOST_LABELS = 5000  # With more, a label moves its class's mean too little to flatter a gain.
SOME_IN_COMMON = 0.05  # A graph that has this share of another's labelled rows may be that site's.


@dataclass(frozen=True)
class Contribution:
    """What a site put into a model."""

    records: tuple[Sent, ...] = ()
    doubt: str = ""  # Why that cannot be known, if it cannot.
    unchanged: bool = False  # Whether the site's data seem to be what they were.


def records_of(model: Model, outbox: Outbox) -> dict[str, Sent]:
    """By site, the records that this outbox has of the model's uploads."""
    found = zip(model.sites, map(outbox.find, model.uploads), strict=False)
    return {site: record for site, record in found if record}


def contribution(model: Model, graph: Graph, outbox: Outbox, site: str | None = None) -> Contribution:
    """Unless its name is one of the model's, a site is known by its labels."""
    is_named, graph = site in model.sites, graph.for_training()
    if not model.uploads:
        return Contribution(
            doubt="a model of format 1 does not say which uploads went into it" * (is_named or not site)
        )
    missing = f"{outbox.folder} has no record of what this site sent"
    own = outbox.find(model.uploads[model.sites.index(site)]) if is_named else None
    if is_named and not own:
        return Contribution(doubt=missing)
    if own and not own.marks.size:  # A simulated site, whose data cannot change.
        return Contribution((own,), unchanged=True)
    records = records_of(model, outbox)
    sites, share = recognise(graph, records)
    unchanged, sites = (
        share == 1 and (not own or sites == [site]),
        sorted({*sites, *([site] if own and site else [])}),
    )
    if any(_resembles(graph, record, model) for name, record in records.items() if name not in sites) or (
        not sites and share > SOME_IN_COMMON
    ):
        doubt = (
            "some of these labels may be in the model under another name. Say with --site which site this is"
        )
    elif not sites and not site and len(records) < len(model.sites):
        doubt = f"{missing}. If it sent nothing, give it a name of its own with --site"
    else:
        doubt = ""
    return Contribution(tuple(records[name] for name in sites), doubt, unchanged)


def _resembles(graph: Graph, record: Sent, model: Model) -> bool:
    """Whether the graph's class means are nearer to a record's than chance leaves two sites'.

    That shows the same nodes when their ids and their rows have both changed.
    """
    space, theirs, recipe = record.facts.space, record.summary, model.protocol.recipe
    if not (graph.space.holds(space) and 0 < np.count_nonzero(graph.labels != UNLABELLED) <= MOST_LABELS):
        return False
    graph = graph.within(space)
    ours = smoothed_prototypes(graph, recipe.alpha, 0 if recipe.epsilon else recipe.hops)
    slots = np.arange(space.width)
    if space.blocks:  # An upload's numbers are rounded, which moves their circles.
        words = (slots[block] for block in space.texts().values())
        slots = np.concatenate([[block.start + SIZE for _, block in space.numbers()], *words]).astype(int)
    rows = UnitRows(graph.features[np.flatnonzero(graph.labels != UNLABELLED)]).rows()[:, slots]
    variance = (rows * rows).mean(axis=0) - rows.mean(axis=0) ** 2
    common = ((rows != 0).mean(axis=0) > 0.1) & (variance > 1e-12)
    met = match_classes(ours.classes, theirs.classes)
    gaps = (ours.prototypes[met >= 0] - theirs.prototypes[met[met >= 0], : space.width])[:, slots[common]]
    by_chance = np.outer(
        1 / ours.counts[met >= 0] + 1 / np.maximum(theirs.counts[met[met >= 0]], 1), variance[common]
    )
    return gaps.size >= FEWEST_COMPARED and np.minimum(gaps**2 / by_chance, 4).mean() < TOO_ALIKE * _kept(
        graph, recipe.alpha
    )


def _kept(graph: Graph, alpha: float) -> float:
    """The share of a row's variance that smoothing leaves, about."""
    return (1 - alpha) ** 2 if graph.adjacency.nnz else 1
