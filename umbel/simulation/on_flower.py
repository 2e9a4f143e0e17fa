"""The Flower engine: the same exchange through real ClientApps on Ray."""

import logging
import os
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from umbel.errors import SettingsError
from umbel.exchange.result import Result
from umbel.flower.launch import submit, write_app
from umbel.flower.superlink import CONNECTION, private_superlink
from umbel.graph.threads import CORES
from umbel.readout.prediction import Prediction
from umbel.simulation.scenario import Scenario
from umbel.simulation.staging import gather_predictions, stage

log = logging.getLogger(__name__)

FEW_SITES = 50  # With more, or on a cluster, it pays to start a Ray actor on every core.


def run_staged(
    scenario: Scenario, exchange: Callable[[Path], Result]
) -> tuple[Result, dict[str, Prediction]]:
    """Stage the sites in a scratch folder, let `exchange` run them, and gather what they predicted."""
    with tempfile.TemporaryDirectory(prefix="umbel-") as scratch:
        folder = Path(scratch)
        stage(scenario, folder)
        return exchange(folder), gather_predictions(scenario, folder)


def run_on_flower(scenario: Scenario) -> tuple[Result, dict[str, Prediction]]:
    """Run on a private SuperLink, which starts in this working directory and is stopped afterwards."""
    if not find_spec("ray"):
        raise SettingsError(
            "--engine flower needs Ray, which Flower installs only with Python 3.14 on Linux or macOS. "
            "On Windows, use WSL. --engine local gives the same predictions without it."
        )
    sites = len(scenario.parts)

    def exchange(folder: Path) -> Result:
        log.info("Starting Flower and Ray with %d nodes.", sites)
        app = write_app(
            folder, {"staged": str(folder), "deadline": scenario.settings.deadline}, "umbel.simulation"
        )
        cores = 1 if sites > FEW_SITES or os.environ.get("RAY_ADDRESS") else min(CORES, 2)
        resources = f"num-supernodes={sites} client-resources-num-cpus={cores}"
        with private_superlink(folder) as environment:
            submit(app, CONNECTION, environment, "--federation-config", resources)
        return Result.read(folder)

    return run_staged(scenario, exchange)
