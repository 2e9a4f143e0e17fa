"""`--engine flower` on a Ray cluster of two hosts. The head has no CPUs, so every client runs on the other."""

import os
import subprocess
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import pytest
from deploy.network import Network
from deploy.stack import Process, wait_until

import umbel

pytestmark = pytest.mark.flower

# What `ray start` does. That command asks which route leads to a public address, even when given its own.
NODE = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

address, head, folder = sys.argv[1:]
role = {"gcs_server_port": 6379, "num_cpus": 0} if address == head else {"gcs_address": f"{head}:6379", "num_cpus": 1}
given = RayParams(node_ip_address=address, temp_dir=folder, include_dashboard=False, no_monitor=True, **role)
node = Node(given, head=address == head)
print("Joined", flush=True)
signal.pause()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Returns a way to run `umbel simulate` on the head, and a folder whose files the worker cannot see."""
    logs, unshared = tmp_path_factory.mktemp("ray"), tmp_path_factory.mktemp("unshared")
    with ExitStack() as stopping:
        network = stopping.enter_context(Network())
        head, worker = network.host("head"), network.host("worker")
        folder = stopping.enter_context(TemporaryDirectory())  # Short, as Ray's sockets go there.
        own_disk = [
            "sh",
            "-ec",
            'for own in "$1" "$2"; do mount -t tmpfs own "$own"; done; shift 2; exec "$@"',
        ]
        for host, disk in ((head, []), (worker, [*own_disk, "sh", folder, unshared])):
            command = [*host.enter, *disk, sys.executable, "-c", NODE, host.address, head.address, folder]
            node = Process(command, logs / f"{host.address}.log").start()
            stopping.callback(node.kill)
            wait_until(lambda node=node: node.process.poll() or "Joined" in node.log.read_text(), "Ray")
            assert node.process.poll() is None, node.log.read_text()

        def simulate(*options, **environment):
            command = [*head.enter, sys.executable, "-m", "umbel", "simulate", "--engine", "flower", *options]
            environment = os.environ | {"RAY_ADDRESS": f"{head.address}:6379", **environment}
            return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)

        yield simulate, unshared


def test_clients_on_another_host_predict_as_the_local_engine_does(cluster, tmp_path):
    simulate, _ = cluster
    done = simulate("--sites", "3", "--out", tmp_path / "cluster")
    assert done.returncode == 0, done.stderr
    umbel.simulate("synthetic", sites=3, out=tmp_path / "local")
    there, here = ((tmp_path / run / "predictions.csv").read_text() for run in ("cluster", "local"))
    assert there == here


def test_a_temporary_folder_that_the_workers_do_not_share_is_named_as_the_cause(cluster):
    simulate, unshared = cluster
    done = simulate("--sites", "3", TMPDIR=str(unshared))
    assert done.returncode == 1
    assert "TMPDIR" in done.stderr and "Traceback" not in done.stderr, done.stderr
