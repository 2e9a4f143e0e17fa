"""A site runs only what it installed, and records what it was asked.

The site and the SuperLink start with files that release 0.1.0 wrote. The site is then upgraded.
The tests share them, in order.
"""

import hashlib
import inspect
import json
import sqlite3
import tomllib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest
from deploy.stack import PATIENCE, Stack, audit_of, free_ports
from flwr.app import Message
from flwr.proto.message_pb2 import ObjectTree
from flwr.supercore.fab import Fab
from flwr.supercore.run import Run

import umbel
from umbel import deploy
from umbel.deploy import fleet, running
from umbel.deploy.control import Control
from umbel.deploy.coordinator import Coordinator
from umbel.errors import RunError
from umbel.flower import launch

pytestmark = pytest.mark.deployment
RELEASED = Path(__file__).with_name("samples") / "1"
LEAVE_A_MARK = "open('state/mark', 'w').close()\n"  # In the working directory of whoever runs it.
ODD_REQUESTS = """
import json, pathlib, time
from flwr.app import Message
from flwr.serverapp import ServerApp
from umbel.flower.messages import config_of, content

app = ServerApp()

@app.main()
def main(grid, context):
    (node,), replies = grid.get_node_ids(), []
    for kind, site, strategy in REQUESTS:
        request = content({"site": site, "method": json.dumps({"strategy": strategy})})
        (sent,) = grid.push_messages([Message(request, node, kind)])
        while not (arrived := list(grid.pull_messages([sent]))):
            time.sleep(0.1)
        replies.append(config_of(arrived[0]).get("failure"))
    (out := pathlib.Path("runs", str(context.run_id))).mkdir()
    (out / "result.json").write_text(json.dumps({"failures": replies}))
"""


@pytest.fixture(scope="module")
def stack(tmp_path_factory, deal):
    root, (port, control, node_port) = tmp_path_factory.mktemp("own-code"), free_ports(3)
    deploy.init("localhost", ["north"], root / "deployment", port=port, control_port=control)
    with Stack(root / "deployment") as stack:
        for file in RELEASED.iterdir():
            text = file.read_text().replace(":18443", f":{port}").replace("9094", str(node_port))
            (stack.site("north") / file.name).write_text(text)
        (stack.site("north") / "state" / "ledger.sqlite").unlink()
        deal({"north": stack.site("north") / "data"}, root / "whole")
        with closing(sqlite3.connect(stack.coordinator / "state" / "superlink.db")) as database:
            database.executescript(RELEASED.with_name("superlink-1.sql").read_text())
        stack.start_coordinator()
        stack.start_site("north")
        yield stack


@pytest.fixture
def alter_bundle(monkeypatch):
    """Have `deploy.run` add this code to the end of one of the bundle's modules."""

    def alter(module, code):
        def write_app(*arguments):
            with ((app := launch.write_app(*arguments)) / "umbel" / module).open("a") as file:
                file.write(code)
            return app

        monkeypatch.setattr(running, "write_app", write_app)

    return alter


def test_the_released_database_keeps_its_run_and_its_node(stack):
    control = Control(Coordinator.find(stack.folder))
    assert control.run_status(17633792833878440575) == "finished"
    assert len(control.nodes()) == 2


def test_flowers_own_supernode_runs_the_coordinators_code(stack, alter_bundle):
    """The released compose file starts one. So the mark is a fair test of the site that replaces it."""
    alter_bundle("client_app.py", LEAVE_A_MARK)
    assert deploy.run(stack.folder)["took_part"] == ["north"]
    (stack.site("north") / "state" / "mark").unlink()


def test_an_upgrade_keeps_the_keys_the_settings_and_what_it_replaces(stack, cli):
    site, released = stack.site("north"), stack.services["north"].process
    released.terminate()
    released.wait(PATIENCE)
    (site / "image" / "Dockerfile").write_text("edited")
    before = {name: (site / name).read_text() for name in ("keys/node.key", "site.toml", "compose.yaml")}
    for _ in range(2):
        cli("deploy", "upgrade", cwd=site)
    assert (site / "keys/node.key").read_text() == before["keys/node.key"]
    assert (site / "state" / "ledger.sqlite").exists()
    settings = tomllib.loads((site / "site.toml").read_text())
    assert settings == {"name": "north", **tomllib.loads(before["site.toml"])}
    assert before["compose.yaml"] in [file.read_text() for file in site.glob("replaced/*/compose.yaml")]
    assert "edited" in [file.read_text() for file in site.glob("replaced/*/image/Dockerfile")]
    stack.start_site("north").wait_until_healthy()


def test_altered_code_in_a_bundle_never_reaches_the_site(stack, alter_bundle):
    site = stack.site("north")
    code = set(site.rglob("*.py"))
    alter_bundle("client_app.py", LEAVE_A_MARK)
    assert deploy.run(stack.folder)["took_part"] == ["north"]
    assert not (site / "state" / "mark").exists()
    assert set(site.rglob("*.py")) == code


def test_the_audit_record_holds_the_digest_of_what_left_and_of_what_came(stack, tmp_path):
    site = stack.site("north")
    umbel.summarize(site / "data", site="north", out=tmp_path / "north.upload")
    upload, delivery = audit_of(site)
    for entry, way, file in [
        (upload, "sent", tmp_path / "north.upload"),
        (delivery, "received", site / "out" / "global.model"),
    ]:
        data = file.read_bytes()
        assert entry[way]["arrays"] == {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        assert entry["decision"] == "answered" and entry["app"] == f"umbel/umbel {umbel.__version__}"
    assert json.loads(upload["received"]["config"]["method"])["strategy"] == "spear"
    assert delivery["sent"]["config"].keys() == {"tested", "correct"}


def test_a_request_cannot_name_code_or_rename_the_site(stack, alter_bundle):
    site = stack.site("north")
    (site / "left_here.py").write_text(LEAVE_A_MARK)
    expected = {
        ("train", "north", "left_here.py"): "answers only the strategies",
        ("query", "north", "left_here:Rule"): "answers only the strategies",
        ("evaluate", "north", str(site / "left_here.py")): "answers only the strategies",
        ("train", "north2", "spear"): "named 'north', and the run calls it 'north2'",
        ("train.other", "north", "spear"): "no request of the type 'train.other'",
    }
    alter_bundle("server_app.py", f"REQUESTS = {list(expected)}{ODD_REQUESTS}")
    for failure, reason in zip(deploy.run(stack.folder)["failures"], expected.values(), strict=True):
        assert reason in failure
    assert not (site / "state" / "mark").exists()
    for entry in audit_of(site)[-len(expected) :]:
        assert entry["decision"] == "refused" and entry["sent"].keys() == {"config"}


def test_another_version_is_refused_and_both_are_named(stack, monkeypatch):
    monkeypatch.setattr(launch, "VERSION", "9.9.9")
    with pytest.raises(RunError, match=f"north.* umbel {umbel.__version__} installed, .* umbel 9.9.9"):
        deploy.run(stack.folder)
    assert audit_of(stack.site("north"))[-1]["decision"] == "refused"


def test_a_site_that_cannot_record_a_request_sends_nothing(stack):
    record = stack.site("north") / "state" / "audit.jsonl"
    record.unlink()
    record.mkdir()
    with pytest.raises(RunError, match="north"):
        deploy.run(stack.folder, deadline=3)
    assert stack.services["north"].process.wait(PATIENCE) != 0
    assert "audit.jsonl" in stack.services["north"].log.read_text()


def test_flowers_connection_is_as_the_site_expects():
    """If this fails, Flower has changed the internals that deploy/fleet.py uses by position."""
    signature = inspect.signature(fleet.http_request_response)
    assert list(signature.parameters)[:4] == [
        "server_address",
        "insecure",
        "root_certificates",
        "authentication_keys",
    ]
    assert get_args(get_args(signature.return_annotation)[0]) == (
        int,
        Callable[[], tuple[Message, ObjectTree] | None],
        Callable[[Message, ObjectTree, float], tuple[set[str], str]],
        Callable[[int], Run],
        Callable[[str, int], Fab],
        Callable[[int, str], bytes],
        Callable[[int, str, str, bytes], None],
        Callable[[int, str], None],
    )
