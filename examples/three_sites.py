"""Write three generated sites, `north`, `south` and `west`, into the working directory, for the tutorial."""

import csv
from pathlib import Path

import numpy as np

WORDS = {"fraud": "urgent wire offshore", "retail": "shop card grocery", "trade": "invoice freight export"}
SITES = {"north": ["fraud", "retail", "trade"], "south": ["retail", "trade"], "west": ["fraud", "retail"]}
LABELS = {"north": 12, "south": 60, "west": 60}
NODES = 300

rng, vocabulary = np.random.default_rng(0), " ".join(WORDS.values()).split()
for site, classes in SITES.items():
    truth, ids = rng.choice(classes, NODES), [f"{site[0]}{number:03}" for number in range(NODES)]
    columns = {
        "id": ids,
        "label": [*truth[: LABELS[site]], *[""] * (NODES - LABELS[site])],
        "age": [round(rng.normal(35 + 8 * list(WORDS).index(label), 9)) for label in truth],
        "income": rng.lognormal(10, 0.5, NODES).round(2),
        "note": [" ".join(rng.choice(vocabulary + 2 * WORDS[label].split(), 4)) for label in truth],
    }
    header, pairs = rng.permutation(list(columns)), rng.integers(NODES, size=(4 * NODES, 2))
    edges = [(ids[a], ids[b]) for a, b in pairs if truth[a] == truth[b] or rng.random() < 0.2]
    tables = {
        "nodes.csv": [header, *zip(*(columns[name] for name in header), strict=True)],
        "edges.csv": [("source", "target"), *edges],
    }
    Path(site).mkdir()
    for name, rows in tables.items():
        with Path(site, name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
