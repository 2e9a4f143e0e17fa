"""Rules that train over many rounds, under any Flower strategy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from flwr.app import MetricRecord, RecordDict
from flwr.serverapp.strategy import Strategy
from pydantic import NonNegativeInt, PositiveInt

from umbel.errors import RunError, SettingsError
from umbel.flower.messages import as_record, from_record
from umbel.flower.rounds import run_rounds
from umbel.graph import UNLABELLED, Graph
from umbel.settings import Settings
from umbel.strategies.base import Arrays, Federation, Rule, check_prototypes
from umbel.summary import Summary, held_classes


class TrainedRule(Rule):
    """The usual upload only names and counts each site's classes. Then come rounds of `train`.

    `predict` finds the strategy's last arrays in the model's `extras`.
    """

    rounds: PositiveInt = 100
    seed: NonNegativeInt = 0
    one_shot = False

    @property
    def variant(self) -> str:
        return f"{self.rounds} round{'s' * (self.rounds > 1)}"

    def strategy(self) -> Strategy:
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

    def refine(self, model: Summary, federation: Federation) -> Summary:
        first = self.initial(federation.width, len(model.classes))
        if not (last := run_rounds(self.strategy(), federation, first, self.rounds, self.seed)):
            raise RunError(f"'{self.method.strategy}' made no model: its strategy aggregated no arrays.")
        return replace(model, extras=last)

    def answer(self, site: Graph, request: RecordDict, memory: Arrays) -> RecordDict:
        """Answer a strategy's request, under whatever names it has put its records."""
        arrays = {
            name: a for record in request.array_records.values() for name, a in from_record(record).items()
        }
        config = {name: value for record in request.config_records.values() for name, value in record.items()}
        trained = as_record(self.train(site, arrays, config, memory))
        labels = int(np.count_nonzero(site.labels != UNLABELLED))
        return RecordDict({"arrays": trained, "metrics": MetricRecord({"num-examples": labels})})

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
