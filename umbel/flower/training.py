"""A site's side of one round of training, in Flower's records."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from flwr.app import Array, ArrayRecord, Context, MetricRecord, RecordDict
from safetensors.numpy import load_file, save_file

from umbel.flower.trained import Arrays, TrainedRule
from umbel.graph import UNLABELLED, Graph


def as_record(arrays: Mapping[str, np.ndarray]) -> ArrayRecord:
    return ArrayRecord({name: Array(np.asarray(values)) for name, values in arrays.items()})


def from_record(record: ArrayRecord) -> Arrays:
    return {name: array.numpy() for name, array in record.items()}


def train_once(rule: TrainedRule, site: Graph, request: RecordDict, memory: Arrays) -> RecordDict:
    """Answer a strategy's request, under whatever names it has put its records."""
    arrays = {name: a for record in request.array_records.values() for name, a in from_record(record).items()}
    config = {name: value for record in request.config_records.values() for name, value in record.items()}
    trained = as_record(rule.train(site, arrays, config, memory))
    labels = int(np.count_nonzero(site.labels != UNLABELLED))
    return RecordDict({"arrays": trained, "metrics": MetricRecord({"num-examples": labels})})


class Memory:
    """What a site keeps between Flower's messages, each of which may start a new process.

    A real site has its node's state. Simulated sites can share a node, so each has a file by its part.
    """

    def __init__(self, context: Context, part: Path | None) -> None:
        self._state, self._file = context.state, part and part.with_suffix(".memory")

    def read(self) -> Arrays:
        if self._file:
            return load_file(self._file) if self._file.exists() else {}
        return from_record(self._state.array_records.get("memory", ArrayRecord()))

    def write(self, memory: Arrays) -> None:
        if self._file:
            save_file(
                {name: np.require(values, requirements="C") for name, values in memory.items()}, self._file
            )
        else:
            self._state["memory"] = as_record(memory)
