"""Choose the readout's constants on validation labels. No test label is read.

    python benchmarks/constants.py GRAPH...                       every constant, a step down and a step up
    python benchmarks/constants.py GRAPH... --try metric.RANK=32,128

A graph is a benchmark's name, a file or a folder. Each line gives the mean validation score, at the sites,
on the full graph and under Dirichlet skew, and then the mean log-loss. The score is AUC for two classes and
accuracy otherwise. A table with no split of its own is tried with 3% and with 30% of its nodes labelled.
"""

import argparse
import ast
import logging
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

import umbel
from umbel.exchange.labelling import adapt_site
from umbel.graph import UNLABELLED, Graph, Split
from umbel.graph.classes import match_classes
from umbel.readout.prediction import Prediction
from umbel.readout.ranking import auc
from umbel.readout.stacking import PRIORS
from umbel.settings import Settings
from umbel.simulation.local import run_locally
from umbel.simulation.scenario import Scenario
from umbel.strategies import find_rule

# The constants that accuracy depends on. The readout's others only bound time and memory.
CONSTANTS = {
    "basis": "RARITY SMALLEST_UNIT CIRCLE_WEIGHT WORD_WEIGHT LEAST_SPREAD ELSEWHERE",
    "discriminant": "HOP_WEIGHT DEGREE_WEIGHT RIDGE_PER_LABEL LEAST_RIDGE DOUBT AGREEMENT SHARE_VARIANCE",
    "mixture": "SHARE_PRIOR LEAST_OFFSET OFFSET_GAIN DISTANCE DISTANCE_DOUBT HALF_STRANGE STRANGE_PRIOR "
    "STRANGE_DISTANCE STRANGE_DOUBT SHARES_WEIGHT CENTRE_DOUBT",
    "metric": "RANK SET_ASIDE SET_ASIDE_PER_SKEW RIDGE",
    "homophily": "STRONG INFORMATIVE HALF_NOISE MOST_ALPHA",
    "prototypes": "PRIOR_LABELS PRIOR_WEIGHT SHARPNESS SMOOTHING_BONUS SELF_TRAINING GUESSES_PER_LABEL "
    "SELF_SHARPNESS CO_TRAINING CO_RIDGE CO_SHARPNESS LEAST_SIGNAL",
    "local": "OWN_RIDGE NEIGHBOUR_RIDGE TABLE_RIDGE",
    "trees": "ROUNDS LABELS_PER_LEAF",
    "stacking": "BIAS_DEVIATION " + " ".join(PRIORS),
    "denoising": "RANK SIGNAL FAINT WORTH HALF_TRUST",
}


@dataclass(frozen=True)
class Trial:
    """One exchange. No constant of the readout changes it, so it is run once."""

    name: str
    scenario: Scenario
    model: umbel.Model

    def scores(self) -> dict[str, tuple[float, float]]:
        graph, rule, found = self.scenario.graph, find_rule(self.scenario.settings.method), {}
        if not self.scenario.settings.unseen:
            judged = [_judged(site.graph, site.label(self.model, rule)[0]) for site in self.scenario.sites()]
            judged = np.array([each for each in judged if each[2]])
            found["sites"] = tuple(np.average(judged[:, :2], axis=0, weights=judged[:, 2]))
        if graph.sites is None:
            blank = replace(graph, labels=np.full_like(graph.labels, UNLABELLED))
            where = "skew" if self.scenario.settings.unseen else "full"
            found[where] = _judged(graph, adapt_site(blank, self.model, rule).predict(blank))[:2]
        return found


def _judged(graph: Graph, prediction: Prediction) -> tuple[float, float, int]:
    nodes = graph.labelled(Split.VALIDATION)
    truth = match_classes(graph.classes, prediction.classes)[graph.labels[nodes]]
    if len(set(truth)) < 1 + (len(graph.classes) == 2):
        return 0, 0, 0
    probabilities = prediction.probabilities[nodes]
    loss = -np.log(np.where(truth < 0, 0, probabilities[np.arange(len(nodes)), truth]) + 1e-3).mean()
    if len(graph.classes) == 2:
        return auc(truth == 1, probabilities[:, 1]), loss, len(nodes)
    return np.mean(prediction.winners[nodes] == truth), loss, len(nodes)


def trials(sources: list[str], seeds: list[int], **options: object) -> list[Trial]:
    found = []
    for graph in map(umbel.load, sources):
        variants = [{}, {"partition": "dirichlet", "unseen": True}]
        if graph.sites is not None:
            variants = [{"train_share": 0.03}, {"train_share": 0.3}]
        for variant, seed in ((variant, seed) for variant in variants for seed in seeds):
            scenario = Scenario.draw(graph, Settings.parse({"seed": seed, **variant, **options}))
            name = f"{graph.name} {variant.get('train_share', '')}".strip()
            found.append(Trial(name, scenario, run_locally(scenario)[0].model))
    return found


def show(title: str, runs: list[Trial], by_graph: bool = False) -> None:
    results = [(run.name, where, figures) for run in runs for where, figures in run.scores().items()]
    places = list(dict.fromkeys(where for _, where, _ in results))
    for name in dict.fromkeys(run.name for run in runs) if by_graph else ():
        means = (
            np.mean([f[0] for n, w, f in results if (n, w) == (name, where)] or np.nan) for where in places
        )
        print(f"  {name:<34}", *(f"{100 * mean:6.1f}" for mean in means))
    means = (np.mean([figures[0] for _, w, figures in results if w == where]) for where in places)
    loss = np.mean([figures[1] for *_, figures in results])
    print(f"{title:<36}", *(f"{100 * mean:6.2f}" for mean in means), f"  {loss:.4f}", flush=True)


def attempt(constant: str, values: list[object] | None, runs: list[Trial]) -> None:
    module, name = constant.split(".")
    holder = PRIORS if name in PRIORS else vars(import_module(f"umbel.readout.{module}"))
    usual = holder[name]
    steps = [(usual[0] + move, usual[1]) for move in (-0.1, 0.1)] if name in PRIORS else None
    for value in values or steps or [type(usual)(usual * factor) for factor in (0.7, 1.4)]:
        holder[name] = value
        show(f"{constant} = {np.round(value, 4)}", runs)
    holder[name] = usual


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", nargs="+")
    parser.add_argument("--try", dest="tried", nargs="*", metavar="CONSTANT[=VALUE,...]")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--epsilon", type=float, help="Under masks, for the constants of denoising.")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    runs = trials(given.graphs, given.seeds, epsilon=given.epsilon, masked=bool(given.epsilon))
    show("as they are", runs, by_graph=True)
    everything = [f"{module}.{name}" for module, names in CONSTANTS.items() for name in names.split()]
    for text in everything if given.tried is None else given.tried:
        constant, _, values = text.partition("=")
        attempt(constant, list(ast.literal_eval(f"[{values}]")), runs)
