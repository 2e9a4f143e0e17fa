"""Every command of the exchange as a whole process, and the same call from Python, on varied graphs.

python benchmarks/doors.py           the table
python benchmarks/doors.py ratios    against the direct script, a trained GCN, unmasked uploads and bare Python
"""

import logging
import sys
import tempfile
import tracemalloc
from pathlib import Path
from timeit import repeat

from measure import UMBEL, run, write_graph

import umbel
from umbel.datasets.named import benchmark_file
from umbel.exchange.server import Server
from umbel.settings import Method
from umbel.strategies import find_rule

# Nodes, edges, features and classes; how the graph is drawn; sites.
GRAPHS = {
    "small": ((1000, 4000, 50, 2), {}, 2),
    "sparse and wide": ((20_000, 100_000, 5000, 20), {"density": 0.01}, 10),
    "dense, 2 classes": ((200_000, 10**6, 128, 2), {}, 2),
    "200 classes": ((50_000, 250_000, 128, 200), {}, 10),
    "hubs": ((100_000, 10**6, 64, 10), {"hubs": True}, 10),
    "1,000 sites": ((100_000, 500_000, 64, 10), {}, 1000),
}


def best(work, times=3):
    return min(repeat(work, number=1, repeat=times))


def table(folder):
    print(
        "| Graph | Nodes | Sites | simulate | summarize | aggregate | predict | inspect |\n|---"
        + "|--:" * 7
        + "|"
    )
    for name, (shape, kind, sites) in GRAPHS.items():
        data, upload, model = (
            write_graph(folder / "g.npz", *shape, **kind),
            folder / "upload",
            folder / "model",
        )
        calls = {
            "simulate": ([], {"data": data, "sites": sites, "out": folder / "run"}),
            "summarize": ([], {"data": data, "out": upload}),
            "aggregate": ([[upload]], {"out": model}),
            "predict": ([], {"model": model, "data": data, "out": folder / "predictions.csv"}),
            "inspect": ([upload], {}),
        }
        cells = []
        for command, (arguments, options) in calls.items():
            flags = [f"--{key}={value}" for key, value in options.items()]
            process, _ = run(*UMBEL, command, *[upload] * len(arguments), *flags)
            call = best(
                lambda c=command, a=arguments, o=options: getattr(umbel, c)(*a, **o), 1 + (process < 2)
            )
            cells.append(f"{process:.2f} / {call:.3f}")
        print(f"| {name} | {shape[0]:,} | {sites:,} | {' | '.join(cells)} |", flush=True)


def compute(graph, times=3, **options):
    return min(
        umbel.simulate(graph, compare=False, **options).record["seconds"]["compute"] for _ in range(times)
    )


def server_peak(sites):
    upload, server = umbel.summarize("coauthor-cs"), Server(find_rule(Method()))
    tracemalloc.start()
    for site in map(str, range(sites)):
        server.receive(site, type(upload)(site, upload.protocol, upload.content).to_bytes())
    server.finish(sites)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def ratios(folder):
    ours, bare = (
        run(*command, repeats=9)[0]
        for command in ([*UMBEL, "--help"], [sys.executable, "-c", "import typer"])
    )
    print(f"--help: {ours:.3f} s, {ours / bare:.1f}× the import of typer")
    cora, script = benchmark_file("cora"), [sys.executable, Path(__file__).with_name("direct.py")]
    direct = [run(*script, cora, *flags, repeats=3)[0] for flags in ([], ["--pyg"])]
    for flags in ["--preset=paper", "--no-compare"], ["--preset=paper"], []:
        ours = run(*UMBEL, "simulate", "--data", cora, "--out", folder, *flags, repeats=5)[0]
        print(
            f"simulate {flags}: {ours:.2f} s; direct",
            *(f"{each:.2f} s ({each / ours:.1f}×)" for each in direct),
        )
    plain, masked = (compute("coauthor-cs", masked=masked) for masked in (False, True))
    print(f"Masks on Coauthor-CS: {plain:.3f} s to {masked:.3f} s")
    for name in (
        "cora",
        "citeseer",
        "pubmed",
        "texas",
        "chameleon",
        "actor",
        "computers",
        "photo",
        "coauthor-cs",
    ):
        ours, gcn = compute(graph := umbel.load(name)), compute(graph, 1, strategy="gcn")
        print(f"{name}: {ours:.3f} s; GCN {gcn:.1f} s ({gcn / ours:.0f}×)", flush=True)
    print(
        "Server's peak:", *(f"{server_peak(sites):.0f} MB with {sites} sites;" for sites in (10, 100, 1000))
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        (ratios if "ratios" in sys.argv else table)(Path(scratch))
