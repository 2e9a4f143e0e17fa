"""A deployment's ServerApp. The sites have their own data, and only the model and totals come here."""

import logging
from dataclasses import replace

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from umbel.errors import SettingsError
from umbel.flower.exchange import Address, Exchange
from umbel.flower.server import run_settings
from umbel.provenance import versions
from umbel.stopwatch import Stopwatch

app = ServerApp()
log = logging.getLogger(__name__)


@app.main()
def main(grid: Grid, context: Context) -> None:
    with run_settings(context) as settings:
        stopwatch, sites = Stopwatch(), _addresses(settings.members)
        exchange = Exchange(grid, settings.method, sites, settings.quorum or len(sites), settings.deadline)
        result = exchange.run()
        used = exchange.method.model_dump(mode="json") | {"members": list(sites), "quorum": exchange.quorum}
        seconds = {**result.record["seconds"], "total": stopwatch.total}
        record = {"settings": used, "versions": versions(), **result.record, "seconds": seconds}
        replace(result, record=record).write(str(settings.out))
        log.info("%s Wrote %s", result, settings.out)


def _addresses(members: tuple[str, ...]) -> dict[str, Address]:
    pairs = [member.rpartition("=") for member in members]
    if not pairs or not all(name and node.isdecimal() for name, _, node in pairs):
        raise SettingsError("Write members as name=node-id pairs, separated by commas.")
    return {name: Address(int(node)) for name, _, node in pairs}
