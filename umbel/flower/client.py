"""A site's answers over Flower. Each kind of ClientApp says where its site is, and what it keeps."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any, ClassVar

from flwr.app import ArrayRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp

from umbel.errors import PolicyError, describe
from umbel.exchange.site import Site
from umbel.exchange.site_model import SiteModel
from umbel.exchange.upload import Model
from umbel.flower.messages import (
    arrays_of,
    as_arrays,
    as_record,
    config_of,
    content,
    from_arrays,
    from_record,
    sealed_of,
    with_sealed,
)
from umbel.readout.prediction import Prediction
from umbel.settings import Method
from umbel.stopwatch import Stopwatch
from umbel.strategies import Rule, find_rule
from umbel.strategies.base import Arrays

log = logging.getLogger("flwr")


class Client(ABC):
    """Answers one message. Flower may start a new process for the next."""

    simulated: ClassVar[bool] = False  # Only then may timings and errors' texts go to the server.

    def __init__(self, message: Message, context: Context) -> None:
        self.message, self.context = message, context
        self.request: Mapping[str, Any] = config_of(message)

    @abstractmethod
    def site(self, model: Model | None = None) -> Site:
        """The site, with its columns read as the model names them."""

    @abstractmethod
    def keep(self, model: Model, prediction: Prediction, site_model: SiteModel | None) -> None:
        """Save what the site gained from the run."""

    @abstractmethod
    def permit(self, method: Method) -> None:
        """Raise `PolicyError` unless the site has agreed to such a run."""

    @cached_property
    def method(self) -> Method:
        method = Method.model_validate_json(self.request["method"])
        self.permit(method)
        return method

    def rule(self) -> Rule:
        return find_rule(self.method)

    def read_memory(self) -> Arrays:
        return from_record(self.context.state.array_records.get("memory", ArrayRecord()))

    def write_memory(self, memory: Arrays) -> None:
        self.context.state["memory"] = as_record(memory)

    def introduce(self) -> RecordDict:
        rule, site = self.rule(), self.site()
        return content({"site": site.name, "classes": list(site.offered_classes(rule.method))})

    def count(self) -> RecordDict:
        rule, site = self.rule(), self.site()
        return with_sealed(content({}), site.count(rule))

    def upload(self) -> RecordDict:
        """The census cannot be skipped: a sum with the small classes, less one without, would expose them."""
        rule, site, stopwatch = self.rule(), self.site(), Stopwatch()
        with stopwatch("seconds"):
            census = site.read_census(rule, sealed_of(self.message)) if rule.method.takes_census else None
            upload = site.summarize(rule, census)
        return content(stopwatch.seconds if self.simulated else {}, as_arrays(upload.to_bytes()))

    def train(self) -> RecordDict:
        rule, memory = self.rule(), self.read_memory()
        graph = self.site().for_rounds(rule, tuple(self.request["classes"]))
        reply = rule.answer(graph, self.message.content, memory)
        self.write_memory(memory)
        return reply

    def predict(self) -> RecordDict:
        rule, model = self.rule(), Model.from_bytes(from_arrays(arrays_of(self.message)))
        site = self.site(model)
        model = model.with_extras(rule.personal_arrays(self.read_memory()))
        prediction, site_model = site.label(model, rule)
        self.keep(model, prediction, site_model)
        tally = site.tally(prediction, rule.method)
        return content(asdict(tally) if tally else {})

    def reply(self, step: str) -> Message:
        """Flower would send an exception's text to the server. It may quote data, so it stays in the site's log."""
        try:
            answer = getattr(self, step)()
        except Exception as error:
            log.exception("This site could not answer.")
            withheld = f"it raised {type(error).__name__}; its own log has the details"
            refused = isinstance(error, PolicyError)
            failure = describe(error) if refused or self.simulated else withheld
            answer = content({"failure": failure, "refused": refused})
        return Message(answer, reply_to=self.message)


def build_app(client: Callable[[Message, Context], Client]) -> ClientApp:
    app = ClientApp()
    for register, step in (
        (app.query(), "introduce"),
        (app.query("census"), "count"),
        (app.train(), "upload"),
        (app.train("round"), "train"),
        (app.evaluate(), "predict"),
    ):
        register(partial(_answer, client, step))
    return app


def _answer(
    client: Callable[[Message, Context], Client], step: str, message: Message, context: Context
) -> Message:
    return client(message, context).reply(step)
