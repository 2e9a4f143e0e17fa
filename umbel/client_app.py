"""A deployed site's ClientApp. Its node config says where its graph is, and what may leave it."""

import logging
from pathlib import Path

from umbel.exchange.result import MODEL_FILE, PREDICTIONS_FILE
from umbel.exchange.site import Site
from umbel.exchange.upload import Model
from umbel.flower.client import Client, build_app
from umbel.flower.node import NodeConfig
from umbel.graph import FeatureSpace
from umbel.readout.scores import Prediction
from umbel.settings import Method
from umbel.spreadsheet import write_table

log = logging.getLogger("flwr")


class DeployedClient(Client):
    def site(self, like: FeatureSpace | None = None) -> Site:
        return NodeConfig.of(self.context.node_config).site(self.request["site"], like)

    def permit(self, method: Method) -> None:
        NodeConfig.of(self.context.node_config).permit(method)

    def keep(self, model: Model, prediction: Prediction) -> None:
        out = Path(NodeConfig.of(self.context.node_config).out)
        model.write(out / MODEL_FILE)
        write_table(out / PREDICTIONS_FILE, prediction.columns)
        log.info("Wrote %s. %s", out / PREDICTIONS_FILE, prediction.gain or "")


app = build_app(DeployedClient)
