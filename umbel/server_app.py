"""The Flower ServerApp: pick the sites, run the strategy, write the results."""

import logging
import os
from itertools import cycle
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from umbel.errors import RunError, SettingsError, UmbelError
from umbel.exchange.outcome import Outcome
from umbel.files import home
from umbel.flower.dispatcher import Dispatcher
from umbel.flower.exchange import Address
from umbel.flower.launch import CAUSE
from umbel.flower.run_config import check_paths, given_in
from umbel.flower.trained_exchange import strategy_for
from umbel.provenance import versions
from umbel.settings import Settings
from umbel.simulation.on_flower import run_staged
from umbel.simulation.simulate import run_simulation
from umbel.simulation.staging import read_plan
from umbel.stopwatch import Stopwatch

app = ServerApp()
log = logging.getLogger("flwr")  # The one whose lines `flwr run --stream` shows.


@app.main()
def main(grid: Grid, context: Context) -> None:
    ours = logging.getLogger("umbel")
    ours.handlers, ours.propagate = log.handlers, False
    ours.setLevel(logging.INFO)
    given = given_in(context.run_config)
    staged = given.pop("staged", None)
    try:
        settings = Settings.parse({"out": home() / "runs" / str(context.run_id), **given, "engine": "flower"})
        check_paths(settings)
        if staged:  # `umbel simulate --engine flower` has dealt out the graph, and will score the outcome.
            outcome = _run_parts(grid, Path(staged), settings.deadline)
            outcome.write(Path(staged), outcome.record)
        elif settings.members:
            _coordinate(grid, settings)
        else:
            _simulate(grid, settings)
    except (UmbelError, OSError) as error:
        raise RunError(f"{CAUSE}{error}") from None


def _simulate(grid: Grid, settings: Settings) -> None:
    result = run_simulation(
        settings.data,
        settings,
        lambda scenario: run_staged(scenario, lambda folder: _run_parts(grid, folder, settings.deadline)),
    )
    log.info("\n%s\nWrote %s", result, settings.out)


def _run_parts(grid: Grid, folder: Path, deadline: float) -> Outcome:
    """Nodes take turns if there are fewer than sites, so Flower's default of two changes no result."""
    method, parts, quorum = read_plan(folder)
    nodes = cycle(Dispatcher(grid).simulated_nodes(deadline))
    sites = {site: Address(next(nodes), part) for site, part in parts.items()}
    return strategy_for(method, sites, quorum).exchange(grid, deadline)


def _coordinate(grid: Grid, settings: Settings) -> None:
    """A deployment: the sites have their own data, and only the model and totals come here."""
    stopwatch, sites = Stopwatch(), {}
    for name, _, node in (member.rpartition("=") for member in settings.members):
        if not name or not node.isdecimal():
            raise SettingsError("Write members as name=node-id pairs, separated by commas.")
        sites[name] = Address(int(node))
    method = settings.method
    if method.masked and not method.round:
        method = method.model_copy(update={"round": os.urandom(16).hex()})
    strategy = strategy_for(method, sites, settings.quorum or len(sites))
    outcome = strategy.exchange(grid, settings.deadline)
    used = strategy.method.model_dump(mode="json") | {"members": list(sites), "quorum": strategy.quorum}
    seconds = {**outcome.seconds, "total": stopwatch.total}
    record = {"settings": used, "versions": versions(), **outcome.record, "seconds": seconds}
    outcome.write(Path(str(settings.out)).expanduser(), record)
    log.info("%s took part. Wrote %s", ", ".join(outcome.model.sites), settings.out)
