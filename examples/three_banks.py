"""Write three generated banks into the working directory, and a month of new accounts for the smallest.

One account in thirty is a fraud. `truth.csv` says which of the new ones are.
"""

import csv
from pathlib import Path

import numpy as np

# The number of accounts, and how many of them have been reviewed.
FOLDERS = {"harbour": (1500, 300), "market": (6000, 3000), "station": (4000, 2000), "new": (1000, 0)}


def write(path, columns):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])


rng = np.random.default_rng(0)
for folder, (size, reviewed) in FOLDERS.items():
    fraud, ids = rng.random(size) < 1 / 30, np.array([f"{folder[0]}{number:04}" for number in range(size)])
    truth = np.where(fraud, "fraud", "ok")
    accounts = {
        "id": ids,
        "label": np.where(np.arange(size) < reviewed, truth, ""),
        "turnover": rng.lognormal(7 + 0.8 * fraud, 0.9).round(2),
        "opened": np.datetime64("2026-12-01") - rng.exponential(np.where(fraud, 500, 1500)).astype(int),
        "channel": np.where(rng.random(size) < 0.3 + 0.4 * fraud, "online", "branch"),
    }
    if folder in ("harbour", "new"):
        accounts["failed logins"] = rng.poisson(0.5 + fraud)
    source, target = rng.integers(size, size=(2, 3 * size))
    in_a_ring = fraud[source] & (rng.random(len(source)) < 0.25)
    target[in_a_ring] = rng.choice(np.flatnonzero(fraud), in_a_ring.sum())
    Path(folder).mkdir()
    write(f"{folder}/nodes.csv", accounts)
    write(f"{folder}/edges.csv", {"source": ids[source], "target": ids[target]})
write("truth.csv", {"id": ids, "label": truth})
