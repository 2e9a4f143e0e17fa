"""Label a graph that is split over sites, in one exchange and with no training."""

from importlib import import_module

__version__ = "0.1.0"

# Names are imported on first use, so that no command pays for another's libraries.
_HOMES = {
    "Graph": "umbel.graph",
    "UmbelError": "umbel.errors",
    "explain": "umbel.bosq",
    "load": "umbel.datasets",
    "simulate": "umbel.simulation.simulate",
    "benchmark": "umbel.simulation.benchmark.sweep",
    "report": "umbel.reporting",
    "summarize": "umbel.exchange.by_file.summarize",
    "aggregate": "umbel.exchange.by_file.aggregate",
    "predict": "umbel.exchange.by_file.predict",
    "inspect": "umbel.exchange.disclosure",
    "keys": "umbel.exchange.privacy.keys",
    "Rule": "umbel.strategies",
    "AdditiveRule": "umbel.strategies",
    "TrainedRule": "umbel.flower.trained",
    "Summary": "umbel.summary",
    "Scores": "umbel.readout.scores",
    "Spear": "umbel.flower.exchange",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'umbel' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
