"""The LLM's verdicts as weak labels: what each is taken to mean, and how much it weighs."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special

from umbel.bosq.confusion import Confusion, log_likelihoods
from umbel.bosq.kernel import KernelLearner
from umbel.bosq.learner import Evidence
from umbel.bosq.objectives import Classes
from umbel.bosq.search import Search
from umbel.bosq.task import Task
from umbel.graph import Split

log = logging.getLogger(__name__)

RELIABILITIES = np.linspace(0, 0.95, 20)  # ρ's prior is uniform on these.
AGREEMENTS = np.linspace(
    0.4, 1, 7
)  # And so is that on the share of ρ which class names that mean anything show.
TRIAL_WEIGHT = 0.5  # Of a verdict, while it serves to judge the others.
FULL_WEIGHT_UP_TO = 30  # Verdicts, or four a class. An LLM's errors repeat, so more add only a logarithm.
ESTIMATE_WEIGHT = 0.3  # Of a number from an LLM that agrees fully with the run without it.
UNRELIABLE = 0.25  # Below this the user is warned. It changes no weight.
ENOUGH = 5  # Labels a class, for a site to have something to upload.
JUDGED = 3000  # Verdicts are enough to measure agreement.


@dataclass(frozen=True, eq=False)
class Verdicts:
    nodes: np.ndarray
    targets: np.ndarray  # As the objective codes them.
    weights: np.ndarray
    kappa: float
    reliability: float
    names_support: float = 0
    confusions: list[dict[str, Any]] = field(default_factory=list)

    def added_to(self, labels: Evidence) -> Evidence:
        """The explanations' text is trusted as far as their verdicts are."""
        heard, shift = self.weights > 0, replace(labels.shift, deltas=self.reliability * labels.shift.deltas)
        evidence = labels.plus(self.nodes[heard], self.targets[heard], self.weights[heard])
        return replace(evidence, shift=shift, names_support=self.names_support)


def weighed_verdicts(search: Search, judge: KernelLearner | None) -> Verdicts | None:
    """Those on unlabelled nodes, if there are any. Classes need a `judge`, and numbers have none."""
    task, objective = search.task, search.task.objective
    given = {
        node: objective.target(answer.verdict)
        for node, answer in search.explainer.answers.items()
        if answer.verdict is not None and np.isnan(task.targets[node])
    }
    if silent := sum(answer.verdict is None for answer in search.explainer.answers.values()):
        log.warning("%d stored explanations give no verdict, so only their text is used.", silent)
    if not given:
        return None
    nodes, targets = np.fromiter(given, int), np.fromiter(given.values(), float)
    surplus = max(len(nodes) / max(FULL_WEIGHT_UP_TO, 4 * objective.width), 1)
    weights = np.full(len(nodes), (1 + np.log(surplus)) / surplus)
    verdicts = Verdicts(nodes, targets, weights, _kappa(search, nodes[:JUDGED], targets[:JUDGED]), 0)
    if judge and isinstance(objective, Classes):
        verdicts = _of_classes(verdicts, judge, objective)
    else:
        verdicts = _of_numbers(verdicts, search)
    if verdicts.reliability < UNRELIABLE:
        log.warning("Nothing bears the LLM's verdicts out, so they get little weight. Try a larger model.")
    return verdicts


def weak_labels(task: Task, verdicts: Verdicts, outputs: np.ndarray) -> np.ndarray:
    """(N, C) weights, for `Graph.verdicts`.

    Ten verdicts cannot fill seven classes' means. So where labels and verdicts come to under `ENOUGH` a
    class, the other nodes' predictions make up the rest, as far as the LLM is reliable.
    """
    guessed = np.isnan(task.targets)
    lack = max(ENOUGH * task.objective.width - np.sum(~guessed) - verdicts.weights.sum(), 0)
    guessed[verdicts.nodes] = False
    weight = min(lack / max(guessed.sum(), 1), 1) * verdicts.reliability
    weak = special.softmax(outputs, axis=1) * (weight * guessed[:, None]).astype(np.float32)
    weak[verdicts.nodes] = verdicts.weights[:, None] * verdicts.targets
    return weak


def _of_classes(given: Verdicts, judge: KernelLearner, objective: Classes) -> Verdicts:
    """An LLM that reads is told by its verdicts following the labels, the names or one another.

    The names may mean nothing, so each test is made with them (a support of ∞) and without (−∞).
    If the LLM reads and the names never agree with it, the names give way.
    """
    nodes, verdicts = given.nodes, given.targets.astype(int)
    no_llm, coded = judge.fit(judge.labels), objective.coded(given.targets)
    coded += no_llm.beliefs(nodes).mean(axis=0) - coded.mean(
        axis=0
    )  # Or a favourite class would predict itself.
    trial = judge.fit(judge.labels.plus(nodes, coded, TRIAL_WEIGHT * given.weights))
    last = slice(-min(len(nodes), JUDGED), None)
    named, unnamed = (
        log_likelihoods(trial.with_names_support(s).left_out_beliefs(last), verdicts[last], RELIABILITIES)
        for s in (np.inf, -np.inf)
    )
    posterior = special.softmax(np.logaddexp(named + judge.calibration.weight.log_odds, unnamed))
    reliability = float(posterior @ RELIABILITIES)

    named, unnamed = (
        log_likelihoods(no_llm.with_names_support(s).beliefs(nodes), verdicts, reliability * AGREEMENTS)
        for s in (np.inf, -np.inf)
    )
    support = float(special.logsumexp(named) - special.logsumexp(unnamed))

    model = Confusion.infer(no_llm.with_names_support(support).beliefs(nodes), verdicts, reliability)
    purity = np.square(model.posteriors).sum(axis=1)  # A posterior that is split is worth less.
    weights = given.weights * (reliability * purity / purity.max()) ** 2
    confusions = _confusions(model.counts, objective.names)
    return Verdicts(nodes, model.posteriors, weights, given.kappa, reliability, support, confusions)


def _of_numbers(given: Verdicts, search: Search) -> Verdicts:
    reliability = max(given.kappa, 0)
    weights = ESTIMATE_WEIGHT * reliability * given.weights
    if len(search.task.labelled(Split.VALIDATION)):  # Raise the estimates that help it, and lower the rest.
        slopes = search.baseline.weight_hypergradient(given.nodes, given.targets)
        weights *= 2 * special.expit(-1.5 * slopes / (np.sqrt(np.mean(slopes**2)) or 1))
    return replace(given, weights=weights, reliability=reliability)


def _kappa(search: Search, nodes: np.ndarray, targets: np.ndarray) -> float:
    """Cohen's kappa against the run with no LLM; for a number, its linearly weighted form."""
    objective = search.task.objective
    predicted = objective.predict(search.baseline.outputs[nodes])
    by_chance = objective.errors(targets[:, None], predicted).mean()
    return float(1 - objective.errors(targets, predicted).mean() / by_chance) if by_chance else 0.0


def _confusions(counts: np.ndarray, names: tuple[str, ...]) -> list[dict[str, Any]]:
    """Each class that the LLM seems to give one other name more often than not, and at least twice."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-9)
    return [
        {"class": names[truth], "called": names[verdict], "share": float(shares[truth, verdict])}
        for truth, verdict in np.argwhere((shares > 0.5) & (counts >= 2))
        if truth != verdict
    ]
