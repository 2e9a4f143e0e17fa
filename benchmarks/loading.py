"""How long `umbel.load` takes on large CSV files, against DuckDB merely reading them into arrays.

python benchmarks/loading.py [--nodes 1000000] [--edges 10000000]
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

import umbel

IDS = {"numeric ids": "{}", "text ids": "'user-' || ({})"}


def write_graph(folder: Path, nodes: int, edges: int, id_pattern: str) -> None:
    """A class and four numbers for each node, and edges between random nodes in random order."""
    node = id_pattern.format
    duckdb.sql(
        f"""SELECT {node("i")} AS id, 'class ' || i % 7 AS label, 18 + hash(i, 1) % 60 AS age,
            hash(i, 2) % 9000000 / 100 AS income, hash(i, 3) % 10000 / 10000 AS a, hash(i, 4) % 500 AS b
        FROM range({nodes}) t(i)"""
    ).write_csv(str(folder / "nodes.csv"))
    duckdb.sql(
        f"""SELECT {node(f"hash(i) % {nodes}")} AS source, {node(f"hash(i + {edges}) % {nodes}")} AS target
        FROM range({edges}) t(i)"""
    ).write_csv(str(folder / "edges.csv"))


def read_into_arrays(folder: Path) -> None:
    with duckdb.connect() as db:
        for name in ("nodes.csv", "edges.csv"):
            db.read_csv(str(folder / name)).fetchnumpy()


def read_into_tables(folder: Path) -> None:
    with duckdb.connect() as db:
        for name in ("nodes", "edges"):
            db.execute(f"CREATE TABLE {name} AS FROM read_csv(?)", [str(folder / f"{name}.csv")])


def seconds(work: Callable[[Path], object], folder: Path) -> float:
    start = time.perf_counter()
    work(folder)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    given = parser.parse_args()
    print("| Ids | umbel.load | DuckDB into arrays | Ratio | DuckDB into its own tables | Ratio |")
    print("|---|---|---|---|---|---|")
    for name, pattern in IDS.items():
        with TemporaryDirectory() as scratch:
            write_graph(Path(scratch), given.nodes, given.edges, pattern)
            contenders = (umbel.load, read_into_arrays, read_into_tables)
            rounds = [[seconds(work, Path(scratch)) for work in contenders] for _ in range(given.repeats)]
        ours, *theirs = map(min, zip(*rounds, strict=True))  # The fastest is the least disturbed.
        print(f"| {name} | {ours:.2f} s |", *(f"{other:.2f} s | {ours / other:.2f} |" for other in theirs))


if __name__ == "__main__":
    main()
