import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def deal():
    """Write one graph as a folder for each site and, with a site column, as the folder `whole`.

    Given a `width`, a matrix of so many features stands in for the table's columns.
    """

    def write(folders, whole, width=0):
        rng, size = np.random.default_rng(0), 60 * len(folders)
        label = rng.integers(3, size=size)
        nodes = pd.DataFrame(
            {
                "id": [f"patient-{i}" for i in range(size)],
                "site": np.resize(list(folders), size),
                "label": np.array(["cold", "flu", "well"])[label],
                "split": rng.choice(["train", "test"], size),
                "age": rng.normal(25 + 20 * label, 4).round(1),
                "text": [f"confidential note {rng.integers(3) + kind}" for kind in label],
            }
        )
        edges = pd.DataFrame(rng.choice(nodes["id"], (8 * size, 2)), columns=["source", "target"])
        matrix = rng.normal(label[:, None] == np.arange(width) % 3, 8).astype(np.float32)
        for site, folder in {**folders, None: whole}.items():
            own = nodes[nodes["site"] == site].drop(columns="site") if site else nodes
            folder.mkdir(exist_ok=True)
            own.to_csv(folder / "nodes.csv", index=False)
            if width:
                np.save(folder / "features.npy", matrix[own.index])
            edges[edges.isin(set(own["id"])).all(axis=1)].to_csv(folder / "edges.csv", index=False)
        return whole

    return write
