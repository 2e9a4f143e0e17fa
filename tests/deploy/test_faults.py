"""Sites that fail in each way at once, in a deployment without masks."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from deploy.stack import PATIENCE, Stack, free_ports, wait_until

from umbel import deploy
from umbel.deploy.control import Control
from umbel.deploy.coordinator import Coordinator

pytestmark = pytest.mark.deployment

# A fault is put into the library that encodes a site's upload.
SABOTAGE = """
import os, pathlib, time, safetensors.numpy
save = safetensors.numpy.save
def sabotaged(*arguments, **options):
    pathlib.Path("state/uploading").touch()
    if os.environ["FAULT"] == "garbled":
        return save(*arguments, **options)[:-100]
    time.sleep(3600)
safetensors.numpy.save = sabotaged
"""
SABOTAGED = ("garbled", "killed", "late")
SITES = (*SABOTAGED, "raising", "sound")
DEADLINE = 45


@pytest.fixture(scope="module")
def stack(tmp_path_factory, deal):
    root, (port, control) = tmp_path_factory.mktemp("faults"), free_ports(2)
    deploy.init("127.0.0.1", SITES, root / "deployment", port=port, control_port=control, masks=False)
    (root / "sitecustomize.py").write_text(SABOTAGE)
    with Stack(root / "deployment") as stack:
        deal({site: stack.site(site) / "data" for site in SITES}, root / "whole")
        with (stack.site("raising") / "data" / "nodes.csv").open("a") as nodes:
            nodes.write("patient-x,flu,train,confidential age,\n")
        stack.start_coordinator()
        path = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
        for site in SITES:
            stack.start_site(site, **({"PYTHONPATH": path, "FAULT": site} if site in SABOTAGED else {}))
        for site in SITES:
            stack.services[site].wait_until_healthy()
        yield stack


def test_a_quorum_outlasts_every_fault_and_the_result_names_each(stack):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(deploy.run, stack.folder, quorum=1, deadline=DEADLINE)
        wait_until((stack.site("killed") / "state" / "uploading").exists, "the site to start its upload")
        stack.services["killed"].kill()
        result = running.result(PATIENCE)
    reasons = result["left_out"]
    assert result["took_part"] == ["sound"]
    assert "deadline" in reasons["late"]
    assert "deadline" in reasons["killed"] or "stopped" in reasons["killed"]
    assert "DataError" in reasons["raising"]
    assert "truncated" in reasons["garbled"]
    assert [path.parts[-3] for path in stack.folder.glob("sites/*/out/predictions.csv")] == ["sound"]
    assert "confidential age" in stack.services["raising"].log.read_text()
    held = stack.held_by_coordinator() + json.dumps(result).encode()
    assert b"DataError" in held and b"confidential" not in held and b"patient-" not in held


def test_by_default_a_missing_site_fails_the_run_by_name(stack, cli):
    stack.services["killed"].kill()
    earlier = sorted(stack.coordinator.glob("runs/*/*"))
    error = cli("deploy", "run", "--deadline", 2, cwd=stack.folder, fails=True).stderr.partition("Error: ")[2]
    assert "5 valid uploads are needed" in error and "killed" in error
    assert sorted(stack.coordinator.glob("runs/*/*")) == earlier


def test_an_interrupted_command_stops_its_run(stack):
    command = [sys.executable, "-m", "umbel", "deploy", "run"]
    with subprocess.Popen(command, cwd=stack.folder, stderr=subprocess.PIPE, text=True) as process:
        run = next(
            int(line.split()[2].rstrip(".")) for line in process.stderr if line.startswith("Started run")
        )
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) != 0
    assert Control(Coordinator.find(stack.folder)).run_status(run) == "finished"
