"""Generated banks: a table of accounts, of which some are fraud, and payments between them."""

import numpy as np
import pandas as pd

import umbel


def accounts(rng, fraud):
    return {
        "amount": (np.where(fraud, 900, 250) * rng.lognormal(0, 0.4, len(fraud))).round(2),
        "months": rng.normal(np.where(fraud, 30, 40), 10).round(),
        "logins": rng.poisson(12, len(fraud)),
        "branch": rng.choice(["harbour", "station", "market"], len(fraud)),
    }


def bank(rng, size=400, labelled=100, share=0.4, fraud=None, columns=accounts, degree=4, alike=0.7):
    """(nodes, edges) and the true classes. The first nodes have labels. A share `alike` of edges join like ones."""
    fraud = rng.random(size) < share if fraud is None else fraud
    truth, order = np.where(fraud, "fraud", "clean"), np.argsort(fraud, kind="stable")
    source, target = rng.integers(len(fraud), size=(2, degree * len(fraud) // 2))
    first, count = np.array([0, np.sum(~fraud)]), np.array([np.sum(~fraud), np.sum(fraud)])
    kind = fraud[source].astype(int)
    target = np.where(rng.random(len(source)) < alike, order[first[kind] + rng.integers(count[kind])], target)
    ids = np.arange(len(fraud))
    nodes = pd.DataFrame({"id": ids, "label": np.where(ids < labelled, truth, ""), **columns(rng, fraud)})
    return (nodes, pd.DataFrame({"source": source, "target": target})), truth


def federate(*sites, **options):
    return umbel.aggregate([umbel.summarize(data, site=f"s{k}", **options) for k, data in enumerate(sites)])


def right(model, data, truth, first=0):
    return np.mean(umbel.predict(model, data).columns["prediction"][first:] == truth[first:])
