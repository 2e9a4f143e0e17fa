"""Whether a site can believe what umbel tells it.

python benchmarks/trust.py confidence TABLE...   each site in turn, unlabelled and left out of the model
python benchmarks/trust.py coverage GRAPH...     how often the gain's 95% interval holds the gain on other nodes

A table is a folder whose nodes have a `site` column and all their labels. Any other graph is cut by Louvain.
"""

import logging
import os
import sys
import tempfile
from dataclasses import replace

import numpy as np

import umbel
from umbel.datasets.partitions import partition
from umbel.graph.classes import match_classes
from umbel.readout.adaptation import Adaptation
from umbel.readout.ranking import auc
from umbel.readout.scores import softmax


def sites_of(graph, share, seed):
    """Each site with a share of its labels, and all of them."""
    rng, graph = np.random.default_rng(seed), replace(graph, split=np.zeros_like(graph.split))
    for nodes in partition(graph, "louvain" if graph.sites is None else "column", 10, 1, seed).values():
        site = graph.subgraph(nodes)
        yield replace(site, labels=np.where(rng.random(len(nodes)) < share, site.labels, -1)), site.labels


def confidence(graphs):
    print("| Graph | Labelled | Confidence | Accuracy | Mean gap at a site |\n|---|--:|--:|--:|--:|")
    for graph, share in ((graph, share) for graph in graphs for share in (0.03, 0.3)):
        sites, found = list(sites_of(graph, share, seed=0)), []
        uploads = [umbel.summarize(site, site=str(number)) for number, (site, _) in enumerate(sites)]
        for number, (site, truth) in enumerate(sites):
            model = umbel.aggregate(uploads[:number] + uploads[number + 1 :])
            prediction = umbel.predict(model, replace(site, labels=np.full_like(truth, -1)))
            winners = match_classes(prediction.classes, site.classes)[prediction.winners]
            found.append((prediction.confidence.mean(), np.mean(winners == truth)))
        sure, right = 100 * np.transpose(found)
        print(
            f"| {graph.name} | {share:.0%} | {sure.mean():.1f} | {right.mean():.1f} | {abs(sure - right).mean():.1f} |"
        )


def covered(site, truth, model):
    """Whether the interval for accuracy, and any for AUC, holds the gain on the site's unlabelled nodes."""
    prediction, others = umbel.predict(model, site), (site.labels < 0) & (truth >= 0)
    if not (gain := prediction.gain):
        return []
    alone = Adaptation(None, site, (0.15, 2)).scorer
    sides = [(prediction.classes, prediction.probabilities), (alone.classes, softmax(alone.logits(site)))]
    right = [match_classes(classes, site.classes)[p.argmax(axis=1)] == truth for classes, p in sides]
    found = [gain.low <= right[0][others].mean() - right[1][others].mean() <= gain.high]
    if (ranking := gain.ranking) and (cases := truth[others] == site.classes.index(ranking.of)).any():
        ours, theirs = (auc(cases, p[others, classes.index(ranking.of)]) for classes, p in sides)
        found.append(ranking.low <= ours - theirs <= ranking.high)
    return found


def coverage(graphs):
    print(
        "| Graph | Data | Intervals for accuracy | Covered | For AUC | Covered |\n|---|---|--:|--:|--:|--:|"
    )
    for graph, changed in ((graph, changed) for graph in graphs for changed in (False, True)):
        found = []
        for seed in range(3):
            sites = list(sites_of(graph, 0.05, seed))
            # With `changed`, a fifth of each site's nodes arrive after its upload.
            sent = [
                site.subgraph(np.flatnonzero(np.arange(site.num_nodes) % 5)) if changed else site
                for site, _ in sites
            ]
            model = umbel.aggregate([umbel.summarize(site, site=str(k)) for k, site in enumerate(sent)])
            found += [covered(site, truth, model) for site, truth in sites]
        columns = ([each[k] for each in found if each[k:]] for k in (0, 1))
        cells = " | ".join(f"{len(each)} | {f'{np.mean(each):.0%}' if each else ''}" for each in columns)
        print(f"| {graph.name} | {'changed' if changed else 'as sent'} | {cells} |", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    loaded = list(map(umbel.load, sys.argv[2:]))
    with tempfile.TemporaryDirectory() as os.environ["UMBEL_HOME"]:
        {"confidence": confidence, "coverage": coverage}[sys.argv[1]](loaded)
