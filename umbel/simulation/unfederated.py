"""The two things that sites could do in place of federating: work alone, or pool their data."""

from dataclasses import replace

import numpy as np

from umbel.baselines.learners import Learner, OwnReadout
from umbel.graph import UNLABELLED, Graph, Split
from umbel.readout.prediction import Prediction
from umbel.readout.scores import Scores
from umbel.simulation.scenario import Scenario
from umbel.simulation.scoring import Labelling


def label_alone(scenario: Scenario, learner: Learner | None = None) -> Labelling:
    learner = learner or OwnReadout()
    return Labelling.gather(
        scenario, {site.name: _predict(site.graph, learner, scenario) for site in scenario.sites()}
    )


def label_pooled(scenario: Scenario, learner: Learner) -> Labelling:
    """The pooled graph keeps the edges between sites."""
    return Labelling.whole(scenario.graph, _predict(scenario.graph, learner, scenario))


def _predict(graph: Graph, learner: Learner, scenario: Scenario) -> Prediction:
    """With no training label, the best that can be done is to guess."""
    if not len(graph.labelled(Split.TRAIN)):
        ties = np.random.default_rng(scenario.settings.seed).random((graph.num_nodes, len(graph.classes)))
        return Prediction.of(graph.ids, Scores(graph.classes, 1e-6 * ties))
    untested = replace(graph, labels=np.where(graph.split == Split.TEST, UNLABELLED, graph.labels))
    return Prediction.of(graph.ids, learner.scores(untested, scenario.settings))
