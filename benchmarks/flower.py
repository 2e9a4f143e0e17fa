"""`flwr run` against an empty Flower app that makes the same two trips to the same number of nodes.

python benchmarks/flower.py [SITES ...]

Both run on one warm SuperLink, in turn, from folders that hold only the app.
The graph is Cora for 10 sites, and has 100 nodes a site otherwise.
"""

import json
import sys
import tempfile
from pathlib import Path

from measure import run, write_graph

from umbel.flower.launch import write_app
from umbel.flower.superlink import CONNECTION, private_superlink

EMPTY_PROJECT = """
[project]
name = "empty"
version = "1"
dependencies = []
[tool.flwr.app]
publisher = "umbel"
components = { serverapp = "empty:server", clientapp = "empty:client" }
config = { sites = 0, out = "" }
"""
EMPTY_APP = """
import pathlib, time
from flwr.app import Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp

server = ServerApp()
client = ClientApp()

@client.train()
def answer(message, context):
    return Message(RecordDict(), reply_to=message)

@server.main()
def main(grid, context):
    while len(nodes := list(grid.get_node_ids())) < context.run_config["sites"]:
        time.sleep(0.05)
    seconds = [time.perf_counter()]
    for _ in range(2):
        replies = list(grid.send_and_receive([Message(RecordDict(), node, "train") for node in nodes]))
        assert len(replies) == len(nodes) and not any(reply.has_error() for reply in replies)
        seconds.append(time.perf_counter())
    pathlib.Path(context.run_config["out"]).write_text(str(seconds[2] - seconds[1]))
"""


def compare(folder, environment, sites):
    def flwr_run(app, config):
        nodes = ["--federation-config", f"num-supernodes={sites}"]
        return run("flwr", "run", app, CONNECTION, "--stream", "-c", config, *nodes, env=environment)[0]

    data = "cora" if sites == 10 else write_graph(folder / "graph.npz", 100 * sites, 500 * sites, 100, 5)
    times = [
        (
            flwr_run(folder / "app", f"data='{data}' sites={sites} out='{folder}/{sites}'"),
            flwr_run(folder / "empty", f"sites={sites} out='{folder}/{sites}/second trip'"),
        )
        for _ in range(2 if sites <= 100 else 1)
    ]
    # `flwr run` exits 0 whatever happens, so read what each app wrote at its end.
    assert len(json.loads((folder / f"{sites}/result.json").read_text())["took_part"]) == sites
    trip, (ours, empty) = (
        float((folder / f"{sites}/second trip").read_text()),
        map(min, zip(*times, strict=True)),
    )
    print(
        f"| {sites} | {ours:.1f} | {empty:.1f} | {ours / empty:.2f}× | {ours / (empty - trip):.2f}× |",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, private_superlink(folder := Path(scratch)) as environment:
        write_app(folder, {}, "umbel.simulation")
        (folder / "empty").mkdir()
        (folder / "empty/pyproject.toml").write_text(EMPTY_PROJECT)
        (folder / "empty/empty.py").write_text(EMPTY_APP)
        print("| Sites | umbel, s | Empty app, s | Ratio | Against one trip only |\n|--:|--:|--:|--:|--:|")
        for sites in map(int, sys.argv[1:] or [10, 1000]):
            compare(folder, environment, sites)
