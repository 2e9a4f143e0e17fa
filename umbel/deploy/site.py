"""A deployed site: it joins its coordinator, and answers with the code that is installed here."""

import logging
import multiprocessing
import os
import tomllib
from collections.abc import Callable
from contextlib import chdir
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from cryptography.hazmat.primitives.serialization import load_ssh_private_key
from flwr.app import Context, Message, RecordDict

from umbel.about import VERSION
from umbel.deploy import audit
from umbel.deploy.fleet import Run, serve
from umbel.errors import SettingsError
from umbel.files import File, check_writable
from umbel.flower.messages import content
from umbel.flower.node import NodeConfig

log = logging.getLogger(__name__)

SITE_FILE = "site.toml"
AUDIT_FILE = Path("state/audit.jsonl")
HEALTH_FILE = Path("state/connected")  # The compose file's health check reads its age.
HEALTH_SECONDS = 5
APP = "umbel/umbel"  # Flower's publisher/name.


def join(coordinator: str, folder: File = ".") -> None:
    """Serve the coordinator at HOST:PORT as the site in `folder`, until stopped."""
    with chdir(folder):
        settings = read_settings(Path(SITE_FILE))
        for needed in (AUDIT_FILE.parent, Path(settings["out"])):
            check_writable(needed)
            needed.mkdir(parents=True, exist_ok=True)
        HEALTH_FILE.unlink(missing_ok=True)

        def answer(request: Message, run: Run) -> RecordDict:
            reply = _refuse_other_version(run) or _answer_apart(request, run, settings, HEALTH_FILE.touch)
            audit.record(AUDIT_FILE, run, request, reply)
            return reply

        authority, key = Path("ca.crt").read_bytes(), _read_key(Path("keys/node.key"))
        try:
            serve(coordinator, authority, key, answer, HEALTH_FILE.touch)
        except KeyboardInterrupt:  # Flower interrupts its own process when it is turned away.
            log.error("Stopped, by Ctrl-C or because the coordinator rejects this site's key or its clock.")
            raise


def read_settings(path: Path) -> dict[str, Any]:
    """The contents of a site.toml, checked."""
    if not path.is_file():
        raise SettingsError(f"{path.parent.resolve()} is not a site's folder: it has no {path.name}.")
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
        if not NodeConfig.of(settings).name:
            raise SettingsError('it must give the site\'s name, as in name = "north".')
    except (ValueError, SettingsError) as error:
        raise SettingsError(f"{path.resolve()}: {error}") from None
    return settings


def _read_key(path: Path) -> EllipticCurvePrivateKey:
    if not path.is_file():
        raise SettingsError(f"{path.resolve()} is missing. Copy there the keys from `umbel deploy key`.")
    try:
        if isinstance(key := load_ssh_private_key(path.read_bytes(), None), EllipticCurvePrivateKey):
            return key
    except ValueError, TypeError, UnsupportedAlgorithm:
        pass
    raise SettingsError(f"{path.resolve()} is not a key from `umbel deploy key`.")


def _refuse_other_version(run: Run) -> RecordDict | None:
    if (run.app, run.version) == (APP, VERSION):
        return None
    theirs = "umbel" if run.app == APP else run.app
    return _refusal(f"it has umbel {VERSION} installed, and the run is of {theirs} {run.version}")


def _refusal(reason: str) -> RecordDict:
    log.warning("Refused a request: %r", reason)  # Escaped, as the coordinator chose some of its words.
    return content({"failure": reason, "refused": True})


def _answer_apart(
    request: Message, run: Run, settings: dict[str, Any], waiting: Callable[[], object]
) -> RecordDict:
    """Answer in a process of its own, so that the graph's memory is freed and a crash is only a failure."""
    multiprocessing.set_forkserver_preload(["umbel.client_app", __name__])
    processes: Any = multiprocessing.get_context("forkserver" if hasattr(os, "fork") else "spawn")
    context = Context(run.id, request.metadata.dst_node_id, settings, run.state, {})
    results, their_end = processes.Pipe(duplex=False)
    worker = processes.Process(target=_answer, args=(request, context, their_end), daemon=True)
    worker.start()
    their_end.close()
    try:
        while not results.poll(HEALTH_SECONDS):
            waiting()
        reply, run.state = results.recv()
    except EOFError:
        log.error("The process that was answering run %d stopped. It may have run out of memory.", run.id)
        reply = content({"failure": "its process stopped, perhaps for want of memory"})
    finally:
        worker.kill()
        worker.join()
        results.close()
    return reply


def _answer(request: Message, context: Context, results: Connection) -> None:
    from umbel.client_app import app

    try:
        reply = app(request, context).content
    except ValueError:  # The app answers for its own errors, so this is Flower's, which found no handler.
        reply = _refusal(f"it answers no request of the type {request.metadata.message_type!r}")
    results.send((reply, context.state))
