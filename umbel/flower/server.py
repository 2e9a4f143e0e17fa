"""What the deployed and the simulated ServerApp share: their settings, their log and their errors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from flwr.app import Context

from umbel.errors import RunError, UmbelError
from umbel.files import home
from umbel.flower.launch import CAUSE
from umbel.flower.run_config import check_paths, given_in
from umbel.settings import Settings


@contextmanager
def run_settings(context: Context) -> Iterator[Settings]:
    """Within the block, umbel's log joins the one that `flwr run --stream` shows, and errors name their cause."""
    ours = logging.getLogger("umbel")
    ours.handlers, ours.propagate = logging.getLogger("flwr").handlers, False
    ours.setLevel(logging.INFO)
    given = given_in(context.run_config)
    given.pop("staged", None)
    try:
        settings = Settings.parse({"out": home() / "runs" / str(context.run_id), **given, "engine": "flower"})
        check_paths(settings)
        yield settings
    except (UmbelError, OSError) as error:
        raise RunError(f"{CAUSE}{error}") from None
