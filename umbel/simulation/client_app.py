"""The ClientApp of a simulation. Sites can share a node, so each request names the file of one site's part."""

from pathlib import Path

from umbel.errors import SettingsError
from umbel.exchange.site import Site
from umbel.exchange.site_model import SiteModel
from umbel.exchange.upload import Model
from umbel.flower.client import Client, build_app
from umbel.readout.prediction import Prediction
from umbel.settings import Method
from umbel.simulation import staging
from umbel.strategies.base import Arrays


class SimulatedClient(Client):
    simulated = True

    @property
    def part(self) -> Path:
        if not (part := Path(self.request["part"])).exists():
            raise SettingsError(
                f"its host cannot see {part}. Set TMPDIR to a folder that the cluster shares."
            )
        return part

    def site(self, model: Model | None = None) -> Site:
        return staging.load_site(self.part)

    def permit(self, method: Method) -> None:
        """A simulated site agrees to everything."""

    def keep(self, model: Model, prediction: Prediction, site_model: SiteModel | None) -> None:
        staging.save_prediction(self.part, prediction)

    def read_memory(self) -> Arrays:
        return staging.load_memory(self.part)

    def write_memory(self, memory: Arrays) -> None:
        staging.save_memory(self.part, memory)


app = build_app(SimulatedClient)
