"""Anywhere: combine the sites' uploads into a model."""

import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from umbel.errors import UploadError
from umbel.exchange import codec
from umbel.exchange.by_file.options import AggregateOptions
from umbel.exchange.server import Server
from umbel.exchange.upload import STRATEGY_OF, Model, Recipe, Upload
from umbel.files import File, check_output
from umbel.settings import Method
from umbel.strategies import find_rule
from umbel.summary import Summary

log = logging.getLogger(__name__)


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
            fingerprint = codec.fingerprint(upload)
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
