"""Graphs kept as a node table and an edge table."""

from pathlib import Path

import duckdb
import numpy as np
from scipy import sparse

from umbel.datasets.options import DataOptions
from umbel.errors import DataError
from umbel.graph import UNLABELLED, FeatureSpace, Graph, Split, adjacency_from_edges

WIDTH = 4096
SPLITS = {
    "": Split.UNMARKED,
    "train": Split.TRAIN,
    "val": Split.VALIDATION,
    "validation": Split.VALIDATION,
    "test": Split.TEST,
}


def _connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def _strings(db: duckdb.DuckDBPyConnection, column: str) -> np.ndarray:
    return np.asarray(
        db.sql(f"SELECT coalesce(trim({column}), '') AS v FROM nodes").fetchnumpy()["v"], object
    )


def read_files(path: Path, options: DataOptions, like: FeatureSpace | None) -> Graph:
    with _connect() as db:
        for name in ("nodes", "edges"):
            db.execute(
                f"CREATE TABLE {name} AS FROM read_csv(?, all_varchar=true, header=true)",
                [str(path / f"{name}.csv")],
            )
        names = db.table("nodes").columns
        ids = _strings(db, "id")
        cells = {n: _strings(db, n) if n in names else None for n in ("label", "split", "text", "site")}
        ends = db.sql(
            "SELECT s.rowid AS s, t.rowid AS t FROM edges JOIN nodes s ON source = s.id JOIN nodes t ON target = t.id"
        ).fetchnumpy()
        numbers = sorted(set(names) - {"id", *cells})
        blocks, columns = [], [(name, "number") for name in numbers]
        if numbers:
            values = np.stack([_strings(db, f'"{name}"').astype(np.float32) for name in numbers], axis=1)
            blocks.append(sparse.csr_array(np.sign(values) * np.log1p(abs(values))))
        if "text" in names:
            words = db.sql(
                rf"SELECT DISTINCT r, md5_number_lower(w) % {WIDTH} AS c FROM (SELECT rowid r, unnest(regexp_extract_all(lower(text), '\pL{{2,}}')) w FROM nodes)"
            ).fetchnumpy()
            blocks.append(
                sparse.csr_array(
                    (
                        np.ones(len(words["r"]), np.float32),
                        (words["r"].astype(np.int32), words["c"].astype(np.int32)),
                    ),
                    shape=(len(ids), WIDTH),
                )
            )
            columns.append(("text", "text"))
    features = sparse.hstack(blocks, format="csr")
    labels, classes = np.full(len(ids), UNLABELLED, np.int32), np.array([])
    if (label := cells["label"]) is not None:
        classes, labels[label != ""] = np.unique(label[label != ""], return_inverse=True)
    split = np.zeros(len(ids), np.int8)
    if cells["split"] is not None:
        split[:] = [SPLITS[cell.lower()] for cell in cells["split"]]
    adjacency = adjacency_from_edges(ends["s"], ends["t"], len(ids), as_stored=options.as_stored)
    space = FeatureSpace(features.shape[1], tuple(sorted(columns)))
    return Graph(
        features,
        adjacency,
        labels,
        tuple(classes),
        split,
        ids,
        space,
        str(path),
        cells["text"],
        cells["site"],
    )


def read_partition(path: Path, graph: Graph) -> np.ndarray:
    with _connect() as db:
        sites = dict(
            db.execute(
                "SELECT id, site FROM read_csv(?, all_varchar=true, header=true)", [str(path)]
            ).fetchall()
        )
    try:
        return np.array([sites[str(node)] for node in graph.ids], object)
    except KeyError as error:
        raise DataError(f"{path} gives no site for node {error}.") from None
