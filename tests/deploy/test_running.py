"""A deployment with its defaults: three sites, TLS, the proxy and masks. The tests share it, in order."""

import http.client
import json
import shutil
import ssl
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from deploy.stack import PATIENCE, Stack, free_ports, wait_until
from flwr.supercore.protobuf.translation import PROTOBUF_REQUEST_TYPES

import umbel
from umbel import deploy
from umbel.deploy.coordinator import Coordinator
from umbel.exchange.upload import Model

pytestmark = pytest.mark.deployment
SITES = ("north", "south", "west")


@pytest.fixture(scope="module")
def stack(tmp_path_factory, cli, deal):
    root, (port, control) = tmp_path_factory.mktemp("a deployment's folder"), free_ports(2)
    cli("deploy", "key", "west", "--out", root / "own")
    sites = ["north", "south", root / "own" / "west.pub"]
    cli("deploy", "init", "localhost", *sites, "--port", port, "--control-port", control, cwd=root)
    with Stack(root / "deployment") as stack:
        shutil.copytree(root / "own", stack.site("west") / "keys", dirs_exist_ok=True)
        deal({site: stack.site(site) / "data" for site in SITES}, stack.folder / "whole")
        stack.start_coordinator()
        for service in [stack.start_site(site) for site in SITES]:
            service.wait_until_healthy()
        yield stack


def model_in(folder):
    return Model.read(folder / "global.model")


def test_three_sites_make_the_model_that_simulate_makes(stack, cli, tmp_path):
    done = cli("deploy", "run", "--out", tmp_path / "run", cwd=stack.coordinator)
    umbel.simulate(stack.folder / "whole", masked=True, out=tmp_path / "simulated")
    deployed, simulated = model_in(tmp_path / "run"), model_in(tmp_path / "simulated")
    assert deployed.protocol.roster == SITES
    assert deployed.summary.classes == simulated.summary.classes
    np.testing.assert_allclose(deployed.summary.prototypes, simulated.summary.prototypes, atol=1e-6)
    expected = pd.read_csv(tmp_path / "simulated" / "predictions.csv")
    for site, rows in expected.groupby("site"):
        written = pd.read_csv(stack.site(site) / "out" / "predictions.csv")
        assert written[["id", "prediction"]].values.tolist() == rows[["id", "prediction"]].values.tolist()
    assert "Site 'west' answered" in done.stderr
    assert "Took part: north, south, west" in done.stdout
    held = stack.held_by_coordinator()
    assert b"north" in held and b"patient-" not in held and b"confidential" not in held


def post(stack, path, *, public=True, **headers):
    """The status of a request whose path is sent exactly as it is written."""
    coordinator = Coordinator.find(stack.folder)
    port = coordinator.options.port if public else coordinator.options.control_port
    trusted = ssl.create_default_context(cafile=coordinator.authority)
    connection = http.client.HTTPSConnection("127.0.0.1", port, context=trusted, timeout=PATIENCE)
    try:
        connection.request("POST", path, b"", {"Content-Type": "application/protobuf", **headers})
        return connection.getresponse().status
    finally:
        connection.close()


def test_the_public_port_passes_only_what_registered_sites_need(stack):
    statuses = {path: post(stack, path) for _, path in PROTOBUF_REQUEST_TYPES}
    needed = {path for path in statuses if path.startswith("/v1/fleet/") and "register" not in path}
    assert {statuses[path] for path in needed} == {401}  # They reach Flower, which wants a site's signature.
    assert {statuses[path] for path in statuses.keys() - needed} == {403}
    assert {"/v1/control/start-run", "/v1/control/register-node"} < statuses.keys()
    assert post(stack, "/v1/control/list-nodes", public=False) == 200


@pytest.mark.parametrize("route", ["start-run", "register-node"])
def test_odd_spellings_are_refused(stack, route):
    for path in (
        f"//v1/control/{route}",
        f"/V1/CONTROL/{route}",
        f"/v1/%63ontrol/{route}",
        f"/v1/fleet/../control/{route}",
        f"/v1/fleet/%2e%2e/control/{route}",
        f"/v1/fleet/..%2fcontrol/{route}",
        f"/v1/fleet/..;/control/{route}",
        f"/v1/fleet/get-run/../../control/{route}",
        f"/v1/fleet/get-run?/../../control/{route}",
        f"/v1/control/{route}/../../fleet/get-run",
        f"/v1/control/{route}?/v1/fleet/get-run",
        f"/v1/control/{route}#/../../fleet/get-run",
        f"https://localhost/v1/control/{route}",
    ):
        assert post(stack, path) == 403, path
    assert post(stack, "/v1/fleet/get-run", **{"X-Original-URL": f"/v1/control/{route}"}) == 401


def test_a_site_joins_when_added_and_never_again_once_revoked(stack, cli):
    deploy.key("east", stack.folder / "east-keys")
    shutil.copytree(
        stack.site("north"), stranger := stack.site("stranger"), ignore=shutil.ignore_patterns("flwr")
    )
    shutil.copy(stack.folder / "east-keys" / "node.key", stranger / "keys")
    assert stack.start_site("stranger").process.wait(PATIENCE) != 0

    cli("deploy", "add", stack.folder / "east-keys" / "east.pub", cwd=stack.folder)
    joined = stack.start_site("stranger")
    wait_until(lambda: deploy.status(stack.folder)["east"] == "online", "the added site")
    assert " east\n" in (stack.site("north") / "roster.pub").read_text()

    cli("deploy", "revoke", "east", cwd=stack.folder)
    joined.process.wait(PATIENCE)
    assert stack.start_site("stranger").process.wait(PATIENCE) != 0
    assert "east" not in cli("deploy", "status", cwd=stack.folder).stdout


def test_a_lost_superlink_fails_the_run_and_after_its_restart_the_next_one_works(stack, cli, tmp_path):
    superlink = stack.services["superlink"]
    command = [sys.executable, "-m", "umbel", "deploy", "run"]
    with subprocess.Popen(command, cwd=stack.coordinator, stderr=subprocess.PIPE, text=True) as doomed:
        assert any("answered" in line for line in doomed.stderr)
        superlink.kill()
        assert "SuperLink was lost" in doomed.communicate(timeout=PATIENCE)[1]
    assert doomed.returncode == 1
    assert "not running" in cli("deploy", "run", cwd=stack.coordinator, fails=True).stderr

    superlink.start().wait_until_healthy()
    cli("deploy", "run", "--classes", "cold,flu,well", "--out", tmp_path, cwd=stack.coordinator)
    assert json.loads((tmp_path / "result.json").read_text())["took_part"] == list(SITES)
