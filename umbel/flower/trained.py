"""Rules that train over many rounds, under any Flower strategy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from umbel.errors import SettingsError
from umbel.graph import Graph
from umbel.settings import Settings
from umbel.strategies.base import Rule, check_prototypes
from umbel.summary import Summary, held_classes

if TYPE_CHECKING:
    from flwr.serverapp.strategy import Strategy

    from umbel.exchange.upload import Model

Arrays = dict[str, np.ndarray]


class TrainedRule(Rule):
    """The usual upload only names and counts each site's classes. Then come rounds of `train`.

    `predict` finds the strategy's last arrays in the model's `extras`.
    """

    rounds: PositiveInt = 100
    seed: NonNegativeInt = 0
    has_global_model = True  # If not, only a site's own memory can label nodes.

    def strategy(self) -> "Strategy":
        """The server's side. Each site is one node of its grid, and replies with `num-examples`."""
        raise NotImplementedError

    def initial(self, width: int, classes: int) -> Arrays:
        """The arrays that the first round sends out."""
        raise NotImplementedError

    def train(self, site: Graph, arrays: Arrays, config: Mapping[str, Any], memory: Arrays) -> Arrays:
        """One round at a site, whose classes are in the model's order. Returns what leaves it.

        `memory` stays at the site from round to round. It starts empty; change it in place.
        """
        raise NotImplementedError

    def personal_arrays(self, memory: Arrays) -> Arrays:
        """Arrays that replace, or add to, the model's extras when a site labels its own nodes."""
        return {}

    def own_model(self, model: "Model", memory: Arrays) -> "Model":
        extras = {**model.summary.extras, **self.personal_arrays(memory)}
        return replace(model, summary=replace(model.summary, extras=extras))

    def simulated(self, settings: Settings) -> Settings:
        """A simulation's settings as this rule needs them: no label withheld unasked, and the run's seed."""
        if settings.attack:
            raise SettingsError(f"--attack forges prototypes, and '{settings.strategy}' sends none.")
        changes: dict[str, Any] = {}
        if "min_class_count" not in settings.model_fields_set:
            changes["min_class_count"] = 1
        if "seed" not in vars(self):
            changes["params"] = ", ".join(filter(None, [f"seed={settings.seed}", settings.params]))
        return settings.model_copy(update=changes)

    def summarize(self, site: Graph) -> Summary:
        classes, _, labels = held_classes(site)
        return Summary(classes, np.bincount(labels), np.empty((len(classes), 0), np.float32))

    def check(self, summary: Summary, width: int) -> None:
        check_prototypes(summary, 0, extras={})
