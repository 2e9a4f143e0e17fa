"""A site adapts the model that came back, and labels its own nodes. Nothing here leaves it."""

from dataclasses import replace
from functools import cache

import numpy as np

from umbel.errors import DataError, SettingsError
from umbel.exchange.columns import in_space
from umbel.exchange.contribution import Contribution
from umbel.exchange.outbox import Sent
from umbel.exchange.site_model import Origin, SiteModel, with_known_labels
from umbel.exchange.upload import Model
from umbel.graph import UNLABELLED, Graph
from umbel.graph.classes import match_classes
from umbel.progress import step
from umbel.readout.adaptation import Peers
from umbel.readout.gain import Gain, measure_gain
from umbel.readout.prediction import Prediction
from umbel.site_effects import EFFECTS, effect_terms, masked_effect_terms
from umbel.strategies import Rule
from umbel.strategies.lookup import ONE_SHOT
from umbel.strategies.spear import weights_in
from umbel.summary import Members, Summary


def adapt_site(graph: Graph, model: Model, rule: Rule, sent: Contribution | None = None) -> SiteModel:
    """Held-out labels are erased before the rule sees the graph."""
    if not rule.adapts:
        raise SettingsError(
            f"'{model.strategy}' with the readout '{rule.method.readout}' fits nothing at a site, so there is no "
            "site model to save, and no reasons to give. Use `predict` with the global model."
        )
    _check_features(graph, model)
    graph, sent, space = graph.for_training(), sent or Contribution(), model.protocol.space
    maker = next((kind for kind in ONE_SHOT if kind.name == model.strategy), Rule)
    peers, doubt = Peers(model.summary, space), sent.doubt
    if sent.records and maker.uses_means:  # Such a model's prototypes are sums.
        peers = Peers(_without(model, sent.records), space=space, own=_still_true(sent, graph, model))
    if sent.records and not maker.reversible:
        doubt = f"what this site sent cannot be taken out of a model made by {model.strategy!r}"
    with step(f"Adapting to {graph.name}"):
        adaptation = rule.adapt(peers, graph)
    scorer, has_labels = adaptation.scorer, bool((graph.labels != UNLABELLED).any())

    @cache
    def judge() -> Gain | str:
        with step("Cross-validating the gain"):
            return doubt if doubt and has_labels else measure_gain(adaptation)

    if scorer.trees or scorer.slots is None:  # It reads the columns that the model lacks, if there are any.
        space = graph.space
    else:
        scorer = replace(scorer, slots=None)
    accounts = tuple(record.facts.disclosed for record in sent.records if record.facts.disclosed)
    name = ", ".join(account["site"] for account in accounts) or graph.name
    origin = Origin(name, model.strategy, model.sites, accounts, sent.doubt)
    return SiteModel(
        scorer,
        space,
        graph.as_stored,
        graph.label_column,
        graph.reading,
        judge,
        origin,
    )


def label_nodes(
    graph: Graph, model: Model, rule: Rule, sent: Contribution | None = None
) -> tuple[Prediction, SiteModel | None]:
    """A strategy with a `predict` of its own, and the cosine readout, make no site model."""
    if rule.adapts:
        site_model = adapt_site(graph, model, rule, sent)
        return site_model.predict(graph), site_model
    _check_features(graph, model)
    graph = graph.for_training().within(model.protocol.space)
    with step(f"Scoring {graph.name}"):
        return with_known_labels(Prediction.of(graph.ids, rule.predict(model.summary, graph)), graph), None


def _check_features(graph: Graph, model: Model) -> None:
    if not graph.space.holds(space := model.protocol.space):
        raise DataError(f"{graph.name} does not have the model's features: {space.difference(graph.space)}.")


def _without(model: Model, records: tuple[Sent, ...]) -> Summary:
    """The model as the other sites alone would have made it, but for how SPEAR weighs them."""
    whole = model.summary
    counts, weights = whole.counts.astype(float), whole.counts.astype(float)
    sums, extras = whole.counts[:, None] * whole.prototypes.astype(float), dict(whole.extras)
    for record in records:
        own = in_space(record.summary, record.facts.space, model.protocol.space)
        rows = match_classes(own.classes, whole.classes)
        weight = weights_in(whole, rows, own.counts)
        counts[rows] -= own.counts
        weights[rows] -= weight
        sums[rows] -= weight[:, None] * own.prototypes[:, : sums.shape[1]]
        if EFFECTS in extras and own.means is not None:
            extras[EFFECTS] = extras[EFFECTS].astype(float)
            extras[EFFECTS][rows] -= (
                masked_effect_terms(weight, own.means)
                if model.protocol.roster
                else effect_terms(own.classes, own.counts, own.means)
            )
    if whole.noise:  # A noisy count can be anything, and the sum beside it still says something.
        counts = weights = np.maximum(counts, 1)
    held = counts[:, None] > 0.5
    if EFFECTS in extras:
        extras[EFFECTS] = extras[EFFECTS] * held
    prototypes = held * sums / np.maximum(weights, 1e-9)[:, None]
    return Summary(whole.classes, counts * held[:, 0], prototypes.astype(np.float32), extras)


def _still_true(sent: Contribution, graph: Graph, model: Model) -> Summary | None:
    """The summary that a site sent, if it would still describe all its labels. A table's was rounded."""
    record, members = sent.records[0], Members(graph)
    same = (record.facts.classes, record.facts.edges) == (members.classes, graph.adjacency.nnz)
    same = same and np.array_equal(record.summary.counts, members.counts)
    exact = record.summary.prototypes.shape[1] == graph.space.width and not (
        graph.space.blocks or model.summary.noise
    )
    return record.summary if sent.unchanged and same and exact else None
