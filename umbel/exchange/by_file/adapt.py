"""At a site: fit its own model, once, from the global one."""

from contextlib import suppress
from os import fspath
from typing import Any, Unpack

from umbel.datasets import read
from umbel.errors import DataError, SettingsError
from umbel.exchange.by_file.options import AdaptOptions
from umbel.exchange.contribution import Contribution, contribution, records_of
from umbel.exchange.labelling import adapt_site
from umbel.exchange.outbox import Outbox
from umbel.exchange.site_model import SiteModel
from umbel.exchange.upload import Model
from umbel.files import File, as_path, check_output
from umbel.graph import Graph
from umbel.graph.classes import match_classes
from umbel.keywords import AdaptKeywords
from umbel.settings import Method, ReadoutOptions
from umbel.strategies import Rule, find_rule
from umbel.strategies.lookup import strategy_for
from umbel.summary import held_classes


def adapt(
    model: Model | File, data: object, out: File | None = None, **options: Unpack[AdaptKeywords]
) -> SiteModel:
    """Fit a site model from the global model and a site's graph and labels. It stays at the site.

    `data` is anything that `umbel.load` takes. The options are those of `umbel adapt`, with
    underscores. Only if `out` names a file is the model written, with the site's page beside it as `OUT.html`.
    """
    given = AdaptOptions.parse(options)
    check_output(out, inputs=[model, data, given.nodes, given.edges])
    if not isinstance(model, Model):
        model = Model.read(as_path(model, "model"))
    rule = rule_for(model, given)
    graph, sent = read_site(data, model, given)
    check_output(out, inputs=graph.files)
    site_model = adapt_site(graph, model, rule, sent)
    if out:
        site_model.write(out)
        site_model.report(page_beside(out))
    return site_model


def page_beside(out: File) -> str:
    return f"{fspath(out)}.html"


def rule_for(model: Model, given: ReadoutOptions) -> Rule:
    recipe = model.protocol.recipe
    shaped: dict[str, Any] = {"alpha": recipe.alpha, "hops": recipe.hops, "epsilon": recipe.epsilon}
    if "strategy" not in given.model_fields_set:
        shaped["strategy"] = strategy_for(model_format=model.predictor)
    rule = find_rule(Method.parse(given.model_dump(include=set(ReadoutOptions.model_fields)) | shaped))
    if rule.model_format != model.predictor:  # A file never decides what code is imported.
        raise SettingsError(
            f"This model was made by the strategy {model.strategy!r}, whose way of predicting differs. "
            "Name that strategy with --strategy."
        )
    return rule


def read_site(data: object, model: Model, given: AdaptOptions) -> tuple[Graph, Contribution]:
    """The graph, read as it was for its upload, and what it put into the model.

    Sites that share a home may have been read in different ways, and each is tried.
    """
    outbox, space = Outbox.at_home(), model.protocol.space
    records = records_of(model, outbox)
    facts = [
        record.facts for site, record in records.items() if given.site == site or given.site not in records
    ]
    options = given.model_copy(update={"as_stored": model.protocol.as_stored})
    options = options.with_own_columns(name for each in facts for name in each.space.blocks)
    ways = list({repr(way): way for way in ((each.label_column, each.reading) for each in facts)}.values())
    for column, reading in ways if ways != [("label", {})] else ():
        with suppress(DataError):
            graph = read(data, options.remembering(reading).expecting_label(column), space)
            sent = contribution(model, graph, outbox, given.site)
            is_its_own = any(
                (each.facts.label_column, each.facts.reading) == (column, reading) for each in sent.records
            )
            if is_its_own or (len(ways) == 1 and (graph.label_column or not graph.space.columns)):
                return graph, sent
    graph = read(data, options, space)
    sent, held = contribution(model, graph, outbox, given.site), held_classes(graph.for_training())[0]
    is_known = given.label or any(record.facts.label_column == graph.label_column for record in sent.records)
    if (
        graph.label_column
        and not is_known
        and held
        and (match_classes(held, model.summary.classes) < 0).all()
    ):
        raise DataError(
            f"{graph.name}: the column '{graph.label_column}' holds {', '.join(map(repr, held[:5]))}, and the model "
            f"has none of those classes, but {', '.join(map(repr, model.summary.classes[:5]))}. Name the column of "
            "classes with --label, or give its classes their agreed names with --rename."
        )
    return graph, sent
