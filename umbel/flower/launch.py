"""Submit a run with Flower's own command, follow it, and find out how it really ended."""

import json
import logging
import re
import shutil
import subprocess
from collections import deque
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import tomli_w

from umbel.about import DESCRIPTION, PACKAGE, VERSION
from umbel.errors import RunError
from umbel.flower.run_config import KEYS

log = logging.getLogger(__name__)

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
PROGRESS = re.compile(r"(?:INFO|WARNING) *: +(Site .*)")
CAUSE = "umbel: "  # In a failed run's status, the ServerApp puts this before a message meant for the user.


def scripts() -> Path:
    """The folder of Flower's commands, on the PATH or not. After `pip install --user`, it is not Python's."""
    command = next(file for file in metadata.files("flwr") or [] if file.stem == "flower-superlink")
    return Path(command.locate()).resolve().parent


def write_app(folder: Path, config: Mapping[str, Any], apps: str = "umbel") -> Path:
    """Write a Flower app that holds the package's code, these settings, and nothing else.

    `apps` is the package whose `server_app` and `client_app` run: a deployment's, or `umbel.simulation`.
    """
    app = folder / "app"
    for source in (*PACKAGE.rglob("*.py"), *PACKAGE.glob("reporting/templates/*")):
        target = app / "umbel" / source.relative_to(PACKAGE)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    flower = {
        "publisher": "umbel",
        "components": {"serverapp": f"{apps}.server_app:app", "clientapp": f"{apps}.client_app:app"},
        "config": dict.fromkeys(KEYS, "") | dict(config),
    }
    project = {
        "name": "umbel",
        "version": VERSION,
        "description": DESCRIPTION,
        "license": "Apache-2.0",
    }
    (app / "pyproject.toml").write_text(
        tomli_w.dumps({"project": project | {"dependencies": []}, "tool": {"flwr": {"app": flower}}}), "utf-8"
    )
    return app


def submit(
    app: Path,
    connection: str,
    environment: Mapping[str, str],
    *arguments: str,
    started: Callable[[int], object] = lambda run: None,
    follow: bool = False,
) -> str:
    """Run the app on a SuperLink connection until it ends, and return the run's id.

    `flwr run` exits 0 when the ServerApp fails, so the run's status decides. `started` is told the id at
    once, and with `follow` the ServerApp's progress is logged.
    """
    flwr = scripts() / "flwr"
    command: list[str | Path] = [flwr, "run", app, connection, "--stream", *arguments]
    tail, run = deque[str](maxlen=40), None
    with subprocess.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        assert process.stdout
        try:
            for line in process.stdout:
                tail.append(COLOUR.sub("", line.rstrip()))
                progress = PROGRESS.fullmatch(tail[-1]) if follow else None
                log.log(
                    logging.INFO if progress else logging.DEBUG, "%s", progress[1] if progress else tail[-1]
                )
                if not run and (run := re.search(r"started run (\d+)", line)):
                    started(int(run[1]))
        except BaseException:
            process.kill()
            raise
    if not run:
        raise RunError("Flower did not start the run:\n" + "\n".join(tail))
    command = [flwr, "ls", connection, "--run-id", run[1], "--format", "json"]
    listing = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")
    match json.loads(listing.stdout or "{}"):
        case {"runs": [{"status": "finished:completed"}]}:
            return run[1]
        case {"runs": [{"status-details": str(details)}]} if CAUSE in details:
            raise RunError(details.partition(CAUSE)[2].strip())
        case {"runs": [{"status": status, "status-details": details}]}:
            raise RunError(f"The Flower run ended as {status}: {details}\nIts log ends:\n" + "\n".join(tail))
    raise RunError("The SuperLink was lost during the run. Its log ends:\n" + "\n".join(tail))
