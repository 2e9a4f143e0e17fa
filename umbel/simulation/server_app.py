"""The ServerApp of a simulation, under `flwr run .` or `--engine flower`."""

import logging
from functools import partial
from itertools import cycle
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from umbel.exchange.result import Result
from umbel.flower.dispatcher import wait_for_nodes
from umbel.flower.exchange import Address, Exchange
from umbel.flower.server import run_settings
from umbel.simulation.on_flower import run_staged
from umbel.simulation.simulate import run_simulation
from umbel.simulation.staging import read_plan

app = ServerApp()
log = logging.getLogger(__name__)


@app.main()
def main(grid: Grid, context: Context) -> None:
    with run_settings(context) as settings:
        exchange = partial(_run_parts, grid, settings.deadline)
        if staged := str(
            context.run_config["staged"]
        ):  # `--engine flower` has dealt out the graph, and will score.
            exchange(Path(staged)).write(staged)
        else:
            result = run_simulation(settings.data, settings, partial(run_staged, exchange=exchange))
            log.info("\n%s\nWrote %s", result, settings.out)


def _run_parts(grid: Grid, deadline: float, folder: Path) -> Result:
    """Nodes take turns if there are fewer than sites, so Flower's default of two changes no result."""
    method, parts, quorum = read_plan(folder)
    nodes = cycle(wait_for_nodes(grid, deadline))
    sites = {site: Address(next(nodes), part) for site, part in parts.items()}
    return Exchange(grid, method, sites, quorum, deadline).run()
