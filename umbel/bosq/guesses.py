"""Examples that are not labels: the LLM's verdicts, and stand-ins for classes that have only a name."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from umbel.bosq.encoder import Encoder
from umbel.bosq.learner import Evidence, Learner
from umbel.bosq.network import Network
from umbel.bosq.objectives import Classes
from umbel.bosq.search import Search
from umbel.bosq.smoothing import unit_rows
from umbel.bosq.task import Task
from umbel.graph import Split

log = logging.getLogger(__name__)

WEIGHT = 0.3  # Of a guess; a label has 1.
FULL_WEIGHT_UP_TO = 30  # Verdicts, or four a class. Beyond, their total weight grows only as a logarithm.
TRUSTED_KAPPA = 0.25
COHERENT, EVEN = (0.05, 0.2), (0.55, 0.75)  # Where each measure starts to earn trust, and where it has all.
JUDGED = 3000  # Verdicts are enough to tell whether an LLM is to be trusted.
STAND_INS = 3


@dataclass(frozen=True, eq=False)
class Verdicts:
    nodes: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    kappa: float | None = None
    overrule: bool = False  # Whether they discredit the stand-ins.

    def added_to(self, evidence: Evidence) -> Evidence:
        if self.overrule:
            evidence = replace(evidence, weights=evidence.weights / 10)
        heard = self.weights > 0
        return evidence.plus(self.nodes[heard], self.targets[heard], self.weights[heard])


def labelled_examples(task: Task, network: Network, encoder: Encoder | None) -> Evidence:
    """The training labels. A class with none gets the nodes whose embeddings are nearest its name's."""
    nodes = task.labelled(Split.TRAIN)
    labels = Evidence(nodes, task.targets[nodes], np.ones(len(nodes)))
    if not isinstance(task.objective, Classes) or encoder is None:
        return labels
    bare = np.setdiff1d(np.arange(task.objective.width), labels.targets).astype(int)
    if not len(bare):
        return labels
    names = encoder.encode(task.objective.names)
    names = unit_rows(names - names.mean(axis=0))
    free = np.isnan(task.targets)
    for target in bare:
        closeness = np.where(free, network.smoothed[:, : names.shape[1]] @ names[target], -np.inf)
        nearest = np.argsort(-closeness)[: min(STAND_INS, free.sum() // task.objective.width)]
        labels = labels.plus(nearest, np.full(len(nearest), target), np.full(len(nearest), WEIGHT))
        free[nearest] = False
    return labels


def weighed_verdicts(search: Search, learner: Learner, evidence: Evidence) -> Verdicts:
    """The verdicts on unlabelled nodes, each with a weight.

    An LLM that agrees with the no-LLM run no more than chance would is not believed. Nor is one that
    shifts nodes to a favourite class, unless it gives like nodes like verdicts. Then one step on the
    validation loss's hypergradient raises the verdicts that help and lowers those that harm.
    """
    task, objective = search.task, search.task.objective
    given = {
        node: objective.target(answer.verdict)
        for node, answer in search.explainer.answers.items()
        if answer.verdict is not None and np.isnan(task.targets[node])
    }
    nodes, targets = np.fromiter(given, int), np.fromiter(given.values(), float)
    if silent := sum(answer.verdict is None for answer in search.explainer.answers.values()):
        log.warning("%d stored explanations give no verdict, so only their text is used.", silent)
    if not given:
        return Verdicts(nodes, targets, np.empty(0))
    surplus = max(len(nodes) / max(FULL_WEIGHT_UP_TO, 4 * objective.width), 1)
    verdicts = Verdicts(nodes, targets, np.full(len(nodes), WEIGHT * (1 + np.log(surplus)) / surplus))
    judged = search, nodes[:JUDGED], targets[:JUDGED]
    kappa = _kappa(*judged)
    trust = np.clip(kappa / TRUSTED_KAPPA, 0, 1)
    if isinstance(objective, Classes):
        coherence = _coherence(*judged)
        # With no label to settle a dispute, the LLM is the better reader, provided that it does read.
        disputed = kappa < TRUSTED_KAPPA and not len(task.labelled(Split.TRAIN))
        if not len(evidence.nodes) or (disputed and coherence >= 0.5):
            log.warning("No label or class name bears the LLM out, but it is believed. Label a few nodes.")
            return replace(verdicts, kappa=kappa, overrule=True)
        trust *= max(coherence, _evenness(*judged))
    if trust < 0.5:
        log.warning(
            "The LLM's verdicts look like chance or habit, and get little weight. Try a larger model."
        )
    weights = verdicts.weights * trust
    if weights.any() and len(task.labelled(Split.VALIDATION)):
        slopes = learner.fit(evidence.plus(nodes, targets, weights)).weight_hypergradient(nodes, targets)
        weights *= 2 * special.expit(-1.5 * slopes / (np.sqrt(np.mean(slopes**2)) or 1))
    return replace(verdicts, weights=weights, kappa=kappa)


def _kappa(search: Search, nodes: np.ndarray, targets: np.ndarray) -> float:
    """Cohen's kappa against the no-LLM run; for a number, its linearly weighted form.

    Disagreement says little where that run is unsure, so a node counts by the share of nodes that are
    less sure than it. The prior is worth one node, and decides alone if only the least sure were asked.
    """
    objective, outputs = search.task.objective, search.baseline.outputs
    sample = outputs[search.rng.integers(len(outputs), size=1000)]
    counts = (objective.uncertainty(outputs[nodes])[:, None] <= objective.uncertainty(sample)).mean(axis=1)
    if counts.sum() < 1:
        return TRUSTED_KAPPA
    by_chance = counts @ objective.errors(targets[:, None], objective.predict(sample)).mean(axis=1)
    observed = counts @ objective.errors(targets, objective.predict(outputs[nodes]))
    kappa = 1 - observed / by_chance if by_chance else 0
    return float((counts.sum() * kappa + TRUSTED_KAPPA) / (counts.sum() + 1))


def _coherence(search: Search, nodes: np.ndarray, targets: np.ndarray) -> float:
    """From 0 to 1, as sharing a verdict correlates with the nodes' likeness, beyond its standard error."""
    rows, pairs = search.network.smoothed[nodes], np.triu_indices(len(nodes), 1)
    cosines, shared = (rows @ rows.T)[pairs], (targets[:, None] == targets)[pairs]
    if not shared.any():  # No class is a favourite.
        return 1
    if shared.all() or not cosines.std():
        return 0
    correlation = np.corrcoef(cosines, shared)[0, 1] - 1 / np.sqrt(len(shared))
    return float(np.interp(correlation, COHERENT, (0, 1)))


def _evenness(search: Search, nodes: np.ndarray, targets: np.ndarray) -> float:
    """From 0 to 1, as the classes' shares of the verdicts overlap their shares in the no-LLM run."""
    objective = search.task.objective
    predicted = objective.predict(search.baseline.outputs[nodes])
    counts = [np.bincount(given.astype(int), minlength=objective.width) for given in (targets, predicted)]
    return float(np.interp(np.minimum(*counts).sum() / len(nodes), EVEN, (0, 1)))
