"""A private SuperLink for one simulation: its own port and home, on loopback, and always stopped."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from umbel.errors import RunError
from umbel.flower.launch import scripts
from umbel.offline import offline_environment

CONNECTION = "private"
START_SECONDS = 120
# The shell holds our end of a pipe. However this process ends, the pipe closes and the SuperLink is
# killed. Flower's workers watch their parents, and follow.
WATCHDOG = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@"'


@contextlib.contextmanager
def private_superlink(home: Path) -> Iterator[dict[str, str]]:
    """Start a SuperLink, and yield the environment in which `flwr` reaches it as CONNECTION."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {
        "RAY_ADDRESS": "local",  # Otherwise Ray joins any cluster that it finds on this machine.
        **os.environ,
        **offline_environment(home),
        "PATH": f"{scripts()}{os.pathsep}{os.environ.get('PATH', '')}",
        "PYTHONPATH": os.pathsep.join([*filter(None, sys.path), str(Path.cwd())]),
        "PYTHONUNBUFFERED": "1",
        "no_proxy": "*",
    }
    config = Path(environment["FLWR_HOME"], "config.toml")
    config.parent.mkdir()
    config.write_text(f'[superlink.{CONNECTION}]\naddress = "127.0.0.1:{port}"\ninsecure = true\n')
    command = ["flower-superlink", "--insecure", "--simulation", "--host=127.0.0.1", f"--port={port}"]
    log = home / "superlink.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            ["sh", "-c", WATCHDOG, "sh", *command],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
    ):
        try:
            _wait_for(port, process, log)
            yield environment
        finally:
            _kill_tree(process.pid)


def _kill_tree(pid: int) -> None:
    """Flower starts its workers in sessions of their own, where a signal to the group would miss them."""
    members = []
    with contextlib.suppress(psutil.NoSuchProcess):
        members = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    for member in members:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()


def _wait_for(port: int, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return
        time.sleep(0.05)
    raise RunError(f"Flower's SuperLink did not start:\n{log.read_text(errors='replace')[-2000:]}")
