"""The Flower ClientApp: load the site's graph, answer the server, and let no data into an error."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp

from umbel.errors import PolicyError, describe
from umbel.exchange import codec
from umbel.exchange.labelling import label_nodes
from umbel.exchange.outcome import MODEL_FILE
from umbel.exchange.site import Site
from umbel.exchange.upload import Model
from umbel.flower.messages import arrays_of, as_arrays, config_of, content, from_arrays
from umbel.flower.node import NodeConfig
from umbel.flower.trained import TrainedRule
from umbel.flower.training import Memory, train_once
from umbel.graph import FeatureSpace
from umbel.settings import Method
from umbel.simulation.result import PREDICTIONS_FILE
from umbel.simulation.staging import load_site, save_prediction
from umbel.spreadsheet import write_table
from umbel.stopwatch import Stopwatch
from umbel.strategies import find_rule

log = logging.getLogger("flwr")


def guard(message: Message, context: Context, answer: Callable[[Message, Context], Message]) -> Message:
    """Flower would send an exception's text to the server. It may quote data, so it stays in the site's log."""
    try:
        return answer(message, context)
    except Exception as error:
        log.exception("This site could not answer.")
        safe = isinstance(error, PolicyError) or _simulated(context)
        failure = (
            describe(error) if safe else f"it raised {type(error).__name__}; its own log has the details"
        )
        return Message(content({"failure": failure}), reply_to=message)


app = ClientApp(mods=[guard])


@app.query()
def name_classes(message: Message, context: Context) -> Message:
    request = config_of(message)
    classes = _site(request, context).offered_classes(Method.model_validate_json(request["method"]))
    return Message(content({"classes": list(classes)}), reply_to=message)


@app.train()
def upload(message: Message, context: Context) -> Message:
    request, stopwatch = config_of(message), Stopwatch()
    site, rule = _site(request, context), find_rule(Method.model_validate_json(request["method"]))
    with stopwatch("seconds"):
        summary = site.summarize(rule)
    reply: RecordDict = content(
        stopwatch.seconds if _simulated(context) else {}, as_arrays(codec.encode(summary))
    )
    return Message(reply, reply_to=message)


@app.train("round")
def train(message: Message, context: Context) -> Message:
    request = config_of(message)
    rule = find_rule(Method.model_validate_json(request["method"]))
    if not isinstance(rule, TrainedRule):
        raise PolicyError(f"'{rule.method.strategy}' has no rounds.")
    graph, store = (
        _site(request, context).for_rounds(rule, tuple(request["classes"])),
        _memory(request, context),
    )
    reply = train_once(rule, graph, message.content, memory := store.read())
    store.write(memory)
    return Message(reply, reply_to=message)


@app.evaluate()
def predict(message: Message, context: Context) -> Message:
    request, model = config_of(message), codec.decode(from_arrays(arrays_of(message)), Model)
    rule = find_rule(Method.model_validate_json(request["method"]))
    site = _site(request, context, model.protocol.space)
    if isinstance(rule, TrainedRule):
        model = rule.own_model(model, _memory(request, context).read())
    prediction = label_nodes(site.graph, model, rule, with_gain=not _simulated(context))
    if _simulated(context):
        save_prediction(Path(request["part"]), prediction)
    else:
        out = Path(NodeConfig.of(context.node_config).out)
        codec.write(out / MODEL_FILE, model)
        write_table(out / PREDICTIONS_FILE, prediction.columns)
        log.info("Wrote %s. %s", out / PREDICTIONS_FILE, prediction.gain or "")
    tally = site.tally(prediction, rule.method)
    return Message(content(asdict(tally) if tally else {}), reply_to=message)


def _simulated(context: Context) -> bool:
    """Flower's simulation gives a node exactly these two keys. Any other node is a real site."""
    return context.node_config.keys() == {"partition-id", "num-partitions"}


def _memory(request: Mapping[str, Any], context: Context) -> Memory:
    return Memory(context, Path(request["part"]) if _simulated(context) and request["part"] else None)


def _site(request: Mapping[str, Any], context: Context, like: FeatureSpace | None = None) -> Site:
    if _simulated(context) and request["part"]:
        return load_site(Path(request["part"]))
    return NodeConfig.of(context.node_config).site(request["site"], like)
