"""A deployed site's ClientApp. Its node config says where its graph is, and what may leave it."""

import logging
from pathlib import Path

from umbel.exchange.result import MODEL_FILE, PREDICTIONS_FILE, SITE_MODEL_FILE
from umbel.exchange.site import Site
from umbel.exchange.site_model import SiteModel
from umbel.exchange.upload import Model
from umbel.flower.client import Client, build_app
from umbel.flower.node import NodeConfig
from umbel.readout.prediction import Prediction
from umbel.reporting.render import REPORT_FILE
from umbel.settings import Method
from umbel.spreadsheet import write_table

log = logging.getLogger("flwr")


class DeployedClient(Client):
    def site(self, model: Model | None = None) -> Site:
        config = NodeConfig.of(self.context.node_config).pinned_to(self.method.noisy_classes)
        return config.site(self.request["site"], model)

    def permit(self, method: Method) -> None:
        NodeConfig.of(self.context.node_config).permit(method)

    def keep(self, model: Model, prediction: Prediction, site_model: SiteModel | None) -> None:
        config = NodeConfig.of(self.context.node_config)
        out = Path(config.out)
        model.write(out / MODEL_FILE)
        if site_model:
            site_model.write(out / SITE_MODEL_FILE)
            site_model.report(out / REPORT_FILE)
        write_table(out / PREDICTIONS_FILE, prediction.columns)
        log.info("Wrote %s. %s", out / PREDICTIONS_FILE, prediction.gain_note)


app = build_app(DeployedClient)
