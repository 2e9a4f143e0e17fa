"""Prepare the example in docker-compose.yml: a deployment whose three sites share a synthetic graph.

python -m umbel.deploy.example HOST FOLDER
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from umbel import deploy
from umbel.datasets.synthetic import synthetic_arrays
from umbel.spreadsheet import write_table

SITES = ("north", "south", "west")


def write_graph(folder: Path, first: int) -> None:
    """Every third node of one graph, starting from `first`, with the edges among them."""
    graph = synthetic_arrays(nodes=3000, edges=30_000, features=32)
    nodes = np.arange(first, len(graph["y"]), len(SITES))
    split = np.random.default_rng(first).choice(["train", "test"], len(nodes), p=[0.1, 0.9])
    features = {f"x{i:02}": column for i, column in enumerate(graph["x"][nodes].T)}
    write_table(folder / "nodes.csv", {"id": nodes, "label": graph["y"][nodes], "split": split, **features})
    source, target = graph["edge_index"][:, np.isin(graph["edge_index"], nodes).all(axis=0)]
    write_table(folder / "edges.csv", {"source": source, "target": target})


def main(host: str, folder: Path) -> None:
    if (done := folder / "coordinator" / "ready").exists():
        return
    with TemporaryDirectory() as scratch:
        coordinator = deploy.init(host, SITES, draft := Path(scratch, "deployment"))
        for number, site in enumerate(SITES):
            write_graph(coordinator.site_folder(site) / "data", number)
        for party in ("coordinator", *(f"sites/{site}" for site in SITES)):  # Each is a volume of its own.
            shutil.copytree(draft / party, folder / party, dirs_exist_ok=True)
    done.touch()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
