"""Methods that learn from one graph with no federation. A benchmark runs them at each site, or on the pooled data."""

from pkgutil import resolve_name
from typing import Literal

from umbel.graph import Graph
from umbel.options import Options
from umbel.readout.adaptation import Adaptation
from umbel.readout.scores import Scores
from umbel.settings import Settings
from umbel.strategies.lookup import parse_params

LearnerName = Literal["umbel", "trees", "mlp", "gcn"]
LEARNERS = {  # By path, as they import LightGBM or torch.
    "umbel": "umbel.baselines.learners:OwnReadout",
    "trees": "umbel.baselines.trees:BoostedTrees",
    "mlp": "umbel.baselines.networks:Mlp",
    "gcn": "umbel.baselines.networks:StoppedGcn",
}


class Learner(Options):
    """Its fields are its `params`."""

    def scores(self, graph: Graph, settings: Settings) -> Scores:
        """Score every node. The graph has training labels, and perhaps validation labels to stop on."""
        raise NotImplementedError


class OwnReadout(Learner):
    """umbel with no global model. As in a federation, it sees no validation label."""

    def scores(self, graph: Graph, settings: Settings) -> Scores:
        graph = graph.for_training()
        scorer = Adaptation(None, graph, (settings.alpha, settings.hops)).scorer
        return Scores(scorer.classes, scorer.logits(graph))


def find_learner(name: LearnerName, params: str) -> Learner:
    return resolve_name(LEARNERS[name]).parse(parse_params(params))
