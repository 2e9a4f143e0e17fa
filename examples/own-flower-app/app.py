"""umbel inside a Flower app of your own. See docs/plugins.md for the command."""

from pathlib import Path

import pandas as pd
from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

import umbel

SITES = ["north", "south", "west"]


def folder(context: Context) -> Path:
    return Path(str(context.run_config["data"]), SITES[int(context.node_config["partition-id"])])


def save(context: Context, prediction: umbel.Prediction) -> None:
    pd.DataFrame(prediction.columns).to_csv(folder(context).with_suffix(".csv"), index=False)


client = umbel.site_app(load=folder, save=save)  # `load` may return anything that umbel.load takes.
server = ServerApp()


@server.main()
def main(grid: Grid, context: Context) -> None:
    strategy = umbel.Spear(min_nodes=len(SITES))
    strategy.start(grid)
    strategy.result.model.write(Path(str(context.run_config["data"]), "global.model"))
