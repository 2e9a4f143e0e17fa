"""Three small organisations, with different classes and their columns in different orders."""

import numpy as np
from csv_rows import write_csv

CLASSES = {"north": ["fraud", "retail"], "south": ["retail", "=trade"], "west": ["fraud", "retail", "=trade"]}
WORDS = {"fraud": "urgent wire offshore", "retail": "shop card grocery", "=trade": "invoice freight export"}


def write_sites(folder):
    """A folder for each site, and `all`, which holds the three with a site column."""
    rng, every_node, every_edge = np.random.default_rng(0), [], []
    for site, classes in CLASSES.items():
        labels, nodes = rng.choice(classes, 80).tolist(), []
        for number, label in enumerate(labels):
            words = rng.choice([*WORDS[label].split(), *" ".join(WORDS.values()).split()], 4)
            nodes.append(
                {
                    "id": f"{site}{number:03}",
                    "label": label,
                    "split": "train" if number < 30 else "test",
                    "age": int(rng.normal(30 + 10 * list(WORDS).index(label), 8)),
                    "income": int(rng.lognormal(10)),
                    "note": " ".join(words),
                }
            )
        pairs = [(a, b) for a, b in rng.integers(80, size=(400, 2)) if labels[a] == labels[b] or a % 5 == 0]
        edges = [{"source": nodes[a]["id"], "target": nodes[b]["id"]} for a, b in pairs]
        order = rng.permutation(list(nodes[0])).tolist()
        write_csv(folder / site / "nodes.csv", [{key: node[key] for key in order} for node in nodes])
        write_csv(folder / site / "edges.csv", edges)
        every_node += [node | {"site": site} for node in nodes]
        every_edge += edges
    write_csv(folder / "all" / "nodes.csv", every_node)
    write_csv(folder / "all" / "edges.csv", every_edge)
    return folder
