"""Submit a run to a deployment, follow it, and hand back what it left at the coordinator."""

import json
import logging
import os
import shutil
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w
from pydantic import Field

from umbel.about import VERSION
from umbel.deploy.control import Control
from umbel.deploy.coordinator import Coordinator
from umbel.deploy.image import version_of_image
from umbel.deploy.membership import File, status, sync
from umbel.errors import RunError, SettingsError
from umbel.exchange.result import MODEL_FILE, RESULT_FILE
from umbel.files import atomic, check_writable
from umbel.flower.launch import submit, write_app
from umbel.flower.run_config import to_run_config
from umbel.offline import offline_environment
from umbel.plugins import split_spec
from umbel.settings import Method
from umbel.strategies import find_rule

log = logging.getLogger(__name__)

CONNECTION = "deployment"
START_SECONDS = 180
UNMASK = (
    "To run without masks, each site removes `key` and `roster` from its site.toml; then pass --no-masked."
)


class RunOptions(Method):
    masked: bool = Field(False, description="Mask the uploads. By default, as the deployment was set up.")
    quorum: int | None = Field(
        None, ge=1, description="The fewest sites that may make a model. By default, all."
    )
    deadline: float = Field(600, gt=0, description="Seconds that the sites have to begin each answer.")


def run(folder: File | None = None, out: File | None = None, **options: Any) -> dict[str, Any]:
    """Run one exchange and return its result. `out` in the result is the folder of the model and the result."""
    coordinator = Coordinator.find(folder)
    settings = RunOptions.parse({"masked": coordinator.masked, **options})
    _check(settings, len(coordinator.members))
    if (built := version_of_image(coordinator.folder / "image")) != VERSION:
        raise SettingsError(
            f"{coordinator.folder} is of umbel {built}, and this is umbel {VERSION}. Every party must run "
            "`umbel deploy upgrade` and then `docker compose up --build --detach --wait` in its folder."
        )
    if out:
        check_writable(Path(out))
    members = ",".join(f"{name}={node}" for name, node in sync(coordinator.folder).items())
    if absent := [name for name, state in status(coordinator.folder).items() if state != "online"]:
        log.warning("Not online: %s. Waiting up to %g seconds.", ", ".join(absent), settings.deadline)
    results = (
        coordinator.folder / "runs" / _submit(coordinator, to_run_config(settings) | {"members": members})
    )
    if out:
        for name in (MODEL_FILE, RESULT_FILE):
            with atomic(Path(out, name)) as scratch:
                shutil.copyfile(results / name, scratch)
    return {**json.loads((results / RESULT_FILE).read_text("utf-8")), "out": str(out or results)}


def _check(settings: RunOptions, sites: int) -> None:
    """Refuse now what would fail only after the sites had been asked."""
    if not sites:
        raise SettingsError("The deployment has no sites. Add one with `umbel deploy add`.")
    if settings.quorum and settings.quorum > sites:
        raise SettingsError(f"The quorum is {settings.quorum}, and the deployment has {sites} sites.")
    if settings.masked and settings.quorum and settings.quorum < sites:
        raise SettingsError(
            f"Masks cancel only if every site takes part, so they rule out a quorum. {UNMASK}"
        )
    if settings.epsilon and not settings.classes:
        raise SettingsError(
            "Under --epsilon a site does not reveal its classes. List them all with --classes."
        )
    if split_spec(settings.strategy)[0].endswith(".py"):
        raise SettingsError(
            "Only umbel's own code is sent to sites. Install the plug-in in every party's image."
        )
    find_rule(settings.model_copy(update={"masked": False}))
    try:
        find_rule(settings)
    except SettingsError as error:
        raise SettingsError(f"{error} {UNMASK}") from None


def _submit(coordinator: Coordinator, config: dict[str, Any]) -> str:
    control, started = Control(coordinator), list[int]()

    def note(run: int) -> None:
        started.append(run)
        log.info("Started run %d.", run)

    def stop(only_if: tuple[str, ...]) -> None:
        with suppress(RunError):
            if started and control.run_status(started[0]) in only_if:
                control.stop(started[0])

    # Flower itself would wait for ever for a run to start.
    watchdog = threading.Timer(START_SECONDS, stop, [("pending", "starting")])
    with TemporaryDirectory(prefix="umbel-") as scratch:
        environment = {
            **os.environ,
            **offline_environment(Path(scratch)),
            "no_proxy": "*",
            "PYTHONUNBUFFERED": "1",
        }
        connection = {"address": control.address, "root-certificates": str(coordinator.authority)}
        with atomic(Path(environment["FLWR_HOME"], "config.toml")) as file:
            file.write_text(tomli_w.dumps({"superlink": {CONNECTION: connection}}), "utf-8")
        watchdog.start()
        try:
            return submit(
                write_app(Path(scratch), config), CONNECTION, environment, started=note, follow=True
            )
        finally:  # After an interrupt, the run must not go on unseen.
            watchdog.cancel()
            stop(("pending", "starting", "running"))
