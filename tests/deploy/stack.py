"""Runs the services of generated compose files as real processes on loopback, in place of Docker."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
import yaml

PATIENCE = 300  # Seconds. Only a failing test waits this long.


def program(name):
    """Where a program is. Its absence is a failure in CI, and a skip elsewhere."""
    if found := shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin"):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}: .ci/run installs it")


def shell(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout.strip()


def compose_config(folder, *arguments, **environment):
    """The services of a folder's compose file, as Compose itself reads them."""
    compose = ["docker", "compose"]
    if not shutil.which("docker") or subprocess.run([*compose, "version"], capture_output=True).returncode:
        compose = [program("docker-compose")]
    command = [*compose, *arguments, "config", "--format", "json"]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def audit_of(site: Path):
    record = site / "state" / "audit.jsonl"
    return list(map(json.loads, record.read_text().splitlines())) if record.exists() else []


def free_ports(count):
    with ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.2)


class Process:
    """A command that runs in the background, with a log and perhaps a health check."""

    def __init__(self, command, log: Path, health=(), **options):
        self.command, self.log, self.health, self.options, self.process = command, log, health, options, None

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )
        return self

    def wait_until_healthy(self):
        def is_healthy():
            assert self.process.poll() is None, self.log.read_text()
            return subprocess.run(self.health, capture_output=True, **self.options).returncode == 0

        wait_until(is_healthy, self.log.stem)

    def wait_until_done(self):
        assert self.process.wait(PATIENCE) == 0, self.log.read_text()

    def kill(self):
        """As Docker would: every process of the container at once, with no goodbye."""
        if self.process and self.process.poll() is None:
            parent = psutil.Process(self.process.pid)
            parent.suspend()
            for process in (*parent.children(recursive=True), parent):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()


def service_on_loopback(folder: Path, name: str, **environment: str):
    """One service. Its working directory in the container stands for the folder of its compose file."""
    service = yaml.safe_load((folder / "compose.yaml").read_text())["services"][name]
    root = service["working_dir"]

    def outside(value):
        return str(folder) + value.removeprefix(root) if value.startswith(root) else value

    command, *arguments = map(outside, [*service.get("entrypoint", []), *service["command"]])
    given = {key: outside(value) for key, value in service.get("environment", {}).items() if key != "HOME"}
    return Process(
        [program(command), *arguments],
        folder.parent / f"{folder.name}-{name}.log",
        service.get("healthcheck", {}).get("test", [])[1:],
        cwd=folder,
        env={**os.environ, "PYTHONUNBUFFERED": "1", **given, **environment},
    )


class Stack(ExitStack):
    """A deployment's running services, all of which are stopped on leaving."""

    def __init__(self, folder: Path):
        super().__init__()
        self.folder, self.coordinator, self.services = folder, folder / "coordinator", {}

    def start(self, folder, name, **environment):
        service = service_on_loopback(folder, name, **environment)
        self.callback(service.kill)
        self.services[folder.name if name == "supernode" else name] = service
        return service.start()

    def start_coordinator(self):
        program("nginx")
        self.start(self.coordinator, "superlink").wait_until_healthy()
        self.start(self.coordinator, "members").wait_until_done()
        self.start(self.coordinator, "proxy").wait_until_healthy()

    def start_site(self, name, **environment):
        return self.start(self.site(name), "supernode", **environment)

    def site(self, name):
        return self.folder / "sites" / name

    def held_by_coordinator(self):
        """Every byte of the coordinator's logs, database and results."""
        files = [
            *self.folder.glob("coordinator-*.log"),
            *self.coordinator.glob("state/*.db*"),
            *self.coordinator.glob("runs/*/*"),
        ]
        return b"".join(file.read_bytes() for file in files)
