"""Label a graph that is split over sites, in one exchange and with no training.

graph → `summarize` → upload → `aggregate` → global model → `adapt` → site model → `predict` → prediction.
`simulate` runs it all on one machine.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from umbel.about import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from umbel.bosq import explain as explain
    from umbel.datasets import load as load
    from umbel.errors import UmbelError as UmbelError
    from umbel.exchange.by_file.adapt import adapt as adapt
    from umbel.exchange.by_file.aggregate import aggregate as aggregate
    from umbel.exchange.by_file.predict import predict as predict
    from umbel.exchange.by_file.summarize import summarize as summarize
    from umbel.exchange.disclosure import inspect as inspect
    from umbel.exchange.privacy.keys import keys as keys
    from umbel.exchange.result import Result as Result
    from umbel.exchange.site_model import SiteModel as SiteModel
    from umbel.exchange.upload import Model as Model
    from umbel.exchange.upload import Upload as Upload
    from umbel.flower.site_app import site_app as site_app
    from umbel.flower.spear import Spear as Spear
    from umbel.flower.trained import TrainedRule as TrainedRule
    from umbel.graph import Graph as Graph
    from umbel.readout.prediction import Prediction as Prediction
    from umbel.readout.scores import Scores as Scores
    from umbel.reporting import report as report
    from umbel.simulation.benchmark.sweep import benchmark as benchmark
    from umbel.simulation.simulate import simulate as simulate
    from umbel.strategies import AdditiveRule as AdditiveRule
    from umbel.strategies import Rule as Rule
    from umbel.summary import Summary as Summary
else:  # The same names, imported on first use, so that no command pays for another's libraries.
    _HOMES = {
        "Graph": "umbel.graph",
        "UmbelError": "umbel.errors",
        "Summary": "umbel.summary",
        "Scores": "umbel.readout.scores",
        "Prediction": "umbel.readout.prediction",
        "Upload": "umbel.exchange.upload",
        "Model": "umbel.exchange.upload",
        "SiteModel": "umbel.exchange.site_model",
        "Result": "umbel.exchange.result",
        "Rule": "umbel.strategies",
        "AdditiveRule": "umbel.strategies",
        "TrainedRule": "umbel.flower.trained",
        "Spear": "umbel.flower.spear",
        "site_app": "umbel.flower.site_app",
        "load": "umbel.datasets",
        "summarize": "umbel.exchange.by_file.summarize",
        "aggregate": "umbel.exchange.by_file.aggregate",
        "adapt": "umbel.exchange.by_file.adapt",
        "predict": "umbel.exchange.by_file.predict",
        "inspect": "umbel.exchange.disclosure",
        "keys": "umbel.exchange.privacy.keys",
        "simulate": "umbel.simulation.simulate",
        "benchmark": "umbel.simulation.benchmark.sweep",
        "report": "umbel.reporting",
        "explain": "umbel.bosq",
    }
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'umbel' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__():
        return __all__
