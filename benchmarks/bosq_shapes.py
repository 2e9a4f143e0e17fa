"""CPU seconds of `explain` from Python and from the command line, on generated graphs of several shapes.

python benchmarks/bosq_shapes.py

Both read the same files and write the same results. Python's figure leaves out the imports.
"""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import process_time

import numpy as np
from bosq_cost import SELECTORS, run_command, write_generated
from scipy import sparse

import umbel
from umbel.datasets.synthetic import synthetic_arrays
from umbel.reporting.tables import markdown_table

NODES, EDGES = 20_000, 100_000


def shapes() -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    yield "2,000 nodes", synthetic_arrays(NODES // 10, EDGES // 10, 100, 10)
    yield "20,000 nodes", synthetic_arrays(NODES, EDGES, 100, 10)
    yield "200,000 nodes", synthetic_arrays(NODES * 10, EDGES * 10, 100, 10)
    for classes in (2, 200):
        yield f"20,000, {classes} classes", synthetic_arrays(NODES, EDGES, 100, classes)

    arrays = synthetic_arrays(NODES, EDGES, 100, 10)
    arrays["edge_index"][0, : EDGES // 2] %= 5
    yield "20,000, half the edges on 5 hubs", arrays

    arrays = synthetic_arrays(NODES, EDGES, 5000, 10, signal=10)
    x = sparse.csr_array(arrays.pop("x") > 2.3, dtype=np.float32)
    parts = {"x_data": x.data, "x_indices": x.indices, "x_indptr": x.indptr, "x_shape": np.array(x.shape)}
    yield "20,000, 5,000 sparse features", arrays | parts


def in_python(data: Path, scratch: Path, selector: str) -> float:
    started = process_time()
    umbel.explain(
        data, budget="1%", selector=selector, explanations=scratch / "answers.jsonl", out=scratch / "out"
    )
    return process_time() - started


def main(scratch: Path) -> None:
    umbel.explain("synthetic", budget=0, model="gcn", steps=1)  # Pays for the imports.
    rows = []
    for name, arrays in shapes():
        data = write_generated(scratch, arrays)
        pairs = [(in_python(data, scratch, s), run_command(data, scratch, s)["cpu"]) for s in SELECTORS]
        rows.append([name, *(f"{seconds:.1f}" for pair in pairs for seconds in pair)])
    doors = [f"{selector}, {door}" for selector in SELECTORS for door in ("Python", "command")]
    print(markdown_table(["", *doors], rows))


if __name__ == "__main__":
    logging.basicConfig(level="ERROR")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
