"""A ClientApp for anyone's Flower app, which `Spear` can drive."""

from collections.abc import Callable
from typing import Unpack

from flwr.app import Context
from flwr.clientapp import ClientApp

from umbel.errors import SettingsError
from umbel.exchange.site import Site
from umbel.exchange.site_model import SiteModel
from umbel.exchange.upload import Model
from umbel.flower.client import Client, build_app
from umbel.flower.node import SiteOptions
from umbel.keywords import SiteKeywords
from umbel.readout.prediction import Prediction
from umbel.settings import Method


def site_app(
    load: Callable[[Context], object],
    save: Callable[[Context, Prediction], object] | None = None,
    **options: Unpack[SiteKeywords],
) -> ClientApp:
    """Make a ClientApp whose site holds the graph `load(context)`: anything that `umbel.load` takes.

    `save(context, prediction)` is called at the site once its nodes are labelled. The options say how
    to read the graph and what may leave the site, as in `umbel.summarize`. Here `strategies`, `params`,
    `alpha`, `hops` and `gamma` are what the site agrees to: it refuses a run with others.
    """
    given = SiteOptions.parse(options)
    if not callable(load) or not (save is None or callable(save)):
        raise SettingsError("site_app takes functions: load(context), and perhaps save(context, prediction).")

    class OwnClient(Client):
        def site(self, model: Model | None = None) -> Site:
            options = given.pinned_to(self.method.noisy_classes)
            return options.read_site(load(self.context), self.request["site"], model)

        def permit(self, method: Method) -> None:
            given.permit(method)

        def keep(self, model: Model, prediction: Prediction, site_model: SiteModel | None) -> None:
            if save:
                save(self.context, prediction)

    return build_app(OwnClient)
