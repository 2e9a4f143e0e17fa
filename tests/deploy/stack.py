"""Runs the services of generated compose files as real processes on loopback, in place of Docker."""

import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
import yaml

PATIENCE = 180  # Seconds. Only a failing test waits this long.


def program(name):
    """Where a program is. Its absence is a failure in CI, and a skip elsewhere."""
    if found := shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin"):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}: .ci/run installs it")


def compose():
    """The command for Compose, as Docker's plug-in or on its own."""
    plug_in = ["docker", "compose"]
    if shutil.which("docker") and subprocess.run([*plug_in, "version"], capture_output=True).returncode == 0:
        return plug_in
    return [program("docker-compose")]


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


class Service:
    """One service. Its working directory in the container stands for the folder of its compose file."""

    def __init__(self, folder: Path, name: str, **environment: str):
        self.folder, self.name, self.process = folder, name, None
        self.log = folder.parent / f"{folder.name}-{name}.log"
        text = (folder / "compose.yaml").read_text()
        if name == "supernode":  # A site's private port clashes with nothing in a container, but might here.
            port = re.search(r"--port=(\d+)", text)[1]
            text = re.sub(rf"(?<=[=:]){port}\b", str(free_ports(1)[0]), text)
        service = yaml.safe_load(text)["services"][name]
        root = service["working_dir"]

        def outside(value):
            return str(folder) + value.removeprefix(root) if value.startswith(root) else value

        command, *arguments = map(outside, [*service.get("entrypoint", []), *service["command"]])
        self.command = [program(command), *arguments]
        self.health = service.get("healthcheck", {}).get("test", [])[1:]
        given = {
            key: outside(value) for key, value in service.get("environment", {}).items() if key != "HOME"
        }
        self.environment = {**os.environ, "PYTHONUNBUFFERED": "1", **given, **environment}

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.environment, stdout=log, stderr=log
            )
        return self

    def wait_until_healthy(self):
        def is_healthy():
            assert self.process.poll() is None, self.log.read_text()
            return subprocess.run(self.health, cwd=self.folder, capture_output=True).returncode == 0

        wait_until(is_healthy, self.name)

    def kill(self):
        """As Docker would: every process of the container at once, with no goodbye."""
        if self.process and self.process.poll() is None:
            parent = psutil.Process(self.process.pid)
            parent.suspend()
            for process in (*parent.children(recursive=True), parent):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()


class Stack(ExitStack):
    """A deployment's running services, all of which are stopped on leaving."""

    def __init__(self, folder: Path):
        super().__init__()
        self.folder, self.coordinator, self.services = folder, folder / "coordinator", {}

    def start(self, folder, name, **environment):
        service = Service(folder, name, **environment)
        self.callback(service.kill)
        self.services[folder.name if name == "supernode" else name] = service
        return service.start()

    def start_coordinator(self):
        program("nginx")
        self.start(self.coordinator, "superlink").wait_until_healthy()
        members = self.start(self.coordinator, "members")
        assert members.process.wait(PATIENCE) == 0, members.log.read_text()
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
