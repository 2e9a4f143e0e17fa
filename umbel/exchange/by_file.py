"""The exchange through files, for sites that share no server."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from umbel.datasets import read
from umbel.errors import SettingsError, UploadError
from umbel.estimators.scores import Prediction
from umbel.estimators.summary import Summary
from umbel.exchange import codec
from umbel.exchange.options import AggregateOptions, PredictOptions, SummarizeOptions
from umbel.exchange.server import Server
from umbel.exchange.site import Site
from umbel.exchange.upload import Model, Recipe, Upload, defined_by
from umbel.files import check_output
from umbel.privacy.policy import Policy
from umbel.rules import TrainedRule, find_rule
from umbel.settings import Method, ReadoutOptions, SummaryOptions
from umbel.spreadsheet import write_table

log = logging.getLogger(__name__)

File = str | PathLike[str]
# The built-in strategies that a file can call for, by the class that it names.
STRATEGY_OF = {"Ridge": "ridge", "Pooled": "pooled"}
VAGUE_NAMES = {"", "data", "enriched", "graph", "nodes", "site"}


def summarize(data: Any, out: File | None = None, **options: Any) -> Upload:
    """Make a site's upload from every label that is not marked validation or test."""
    given = SummarizeOptions.parse(options)
    method = Method.parse(
        given.model_dump(include=set(SummaryOptions.model_fields)) | {"masked": bool(given.roster)}
    )
    rule = find_rule(method)
    if isinstance(rule, TrainedRule):
        raise SettingsError(f"'{method.strategy}' takes many rounds, so it cannot go through files.")
    check_output(out, inputs=[data, given.nodes, given.edges, given.key, given.roster, given.ledger])
    site = Site.real(given.site or _default_name(data, out), read(data, given), given)
    upload = site.summarize(rule)
    if not upload.site:
        upload = replace(upload, site=f"site-{_fingerprint(upload)[:8]}")
    if out:
        codec.write(Path(out), upload)
    return upload


def aggregate(uploads: Iterable[Upload | File], out: File | None = None, **options: Any) -> Model:
    """Combine uploads, or their files, into a model. One bad upload stops it, unless `quorum` is set."""
    given, sources = AggregateOptions.parse(options), list(uploads)
    check_output(out, inputs=sources)
    server, first, unreadable = None, None, {}
    seen: dict[str, tuple[str, str]] = {}
    if given.quorum and (recipe := _commonest_recipe(sources)):
        server = Server(find_rule(_method(recipe, given)))
    for source in sources:
        name = f"the upload of {source.site!r}" if isinstance(source, Upload) else str(source)
        try:
            upload = _opened(source)
            fingerprint = _fingerprint(upload)
            if _is_repeat(upload, fingerprint, name, seen):
                continue
            first = first or (name, upload.protocol)
            if not given.quorum and (difference := first[1].difference(upload.protocol)):
                raise UploadError(f"unlike {first[0]}, {difference}")
            server = server or Server(find_rule(_method(upload.protocol.recipe, given)))
            server.add(upload)
        except UploadError as error:
            if not given.quorum:
                raise UploadError(f"{name} cannot be used: {error}.") from None
            unreadable[name] = str(error)
    if not server:
        raise UploadError("There is no usable upload to combine.")
    server.left_out |= unreadable
    model = server.finish(given.quorum or len(seen))
    if out:
        codec.write(Path(out), model)
    return model


def predict(model: Model | File, data: Any, out: File | None = None, **options: Any) -> Prediction:
    """Label every node of a graph, which need not have taken part in the model."""
    given = PredictOptions.parse(options)
    check_output(out, inputs=[model, data, given.nodes, given.edges])
    if not isinstance(model, Model):
        with naming(model):
            model = codec.decode(codec.read_bytes(Path(model)), Model)
    recipe = model.protocol.recipe
    shaped: dict[str, Any] = {"alpha": recipe.alpha, "hops": recipe.hops, "epsilon": recipe.epsilon}
    if "strategy" not in given.model_fields_set and model.predictor in STRATEGY_OF:
        shaped["strategy"] = STRATEGY_OF[model.predictor]
    rule = find_rule(Method.parse(given.model_dump(include=set(ReadoutOptions.model_fields)) | shaped))
    if defined_by(rule, "predict") != model.predictor:  # A file never decides what code is imported.
        raise SettingsError(
            f"This model was made by the strategy {model.strategy!r}, whose way of predicting differs. "
            "Name that strategy with --strategy."
        )
    graph = read(data, given.model_copy(update={"as_stored": model.protocol.as_stored}), model.protocol.space)
    prediction = Site("", graph, Policy()).predict(model, rule, with_gain=True)
    if out:
        write_table(Path(out), prediction.columns)
    return prediction


@contextmanager
def naming(file: File) -> Iterator[None]:
    """Put the file's name into any complaint about its contents."""
    try:
        yield
    except UploadError as error:
        raise UploadError(f"{file} cannot be used: {error}.") from None


def _opened(source: Upload | File) -> Upload:
    return source if isinstance(source, Upload) else codec.decode(codec.read_bytes(Path(source)), Upload)


def _commonest_recipe(sources: Iterable[Upload | File]) -> Recipe | None:
    """Where bad uploads are left out, the odd one must not set the standard by coming first."""
    recipes: Counter[Recipe] = Counter()
    for source in sources:
        with suppress(UploadError):
            recipes[_opened(source).protocol.recipe] += 1
    return max(sorted(recipes, key=repr), key=recipes.__getitem__, default=None)


def _method(recipe: Recipe, given: AggregateOptions) -> Method:
    """The settings that the sites used, and for the rest, the coordinator's."""
    from_sites = {
        "strategy": STRATEGY_OF.get(recipe.summary) or STRATEGY_OF.get(recipe.terms),
        "params": recipe.params,
        "gamma": recipe.gamma,
        "alpha": recipe.alpha,
        "hops": recipe.hops,
        "epsilon": recipe.epsilon,
        "delta": recipe.delta,
        "classes": recipe.classes,
        "round": recipe.round,
        "masked": bool(recipe.terms),
    }
    chosen = given.model_dump(exclude_unset=True, exclude={"quorum"})
    return Method.parse({key: value for key, value in from_sites.items() if value is not None} | chosen)


def _is_repeat(upload: Upload, fingerprint: str, name: str, seen: dict[str, tuple[str, str]]) -> bool:
    """Whether this upload was given before, under any name. `seen` maps a site to its fingerprint and file."""
    empty = isinstance(upload.content, Summary) and not upload.content.classes
    for site, (earlier, file) in seen.items():
        if earlier == fingerprint and (site == upload.site or not empty):
            log.warning("%s repeats %s, and counts once.", name, file)
            return True
    if upload.site in seen:
        raise UploadError(
            f"it and {seen[upload.site][1]} are different uploads from a site named {upload.site!r}. "
            "Give only the newer one or, if they are two sites, summarize one again with another --site"
        )
    seen[upload.site] = (fingerprint, name)
    return False


def _fingerprint(upload: Upload) -> str:
    return hashlib.sha256(codec.encode(replace(upload, site=""))).hexdigest()


def _default_name(data: Any, out: File | None) -> str:
    """The name of the data's folder or file or, if that says little, of the upload's."""
    names = [Path(path).resolve().stem for path in (data, out) if isinstance(path, str | PathLike)]
    return next((name for name in names if name.lower() not in VAGUE_NAMES), "")
