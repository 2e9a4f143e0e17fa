"""Anywhere: combine the sites' uploads into a model."""

import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Unpack

from umbel.errors import SettingsError, UploadError
from umbel.exchange import codec
from umbel.exchange.by_file.options import AggregateOptions
from umbel.exchange.protocol import Recipe
from umbel.exchange.server import Server
from umbel.exchange.upload import Model, Upload
from umbel.files import File, as_path, check_output
from umbel.keywords import AggregateKeywords
from umbel.settings import Method
from umbel.strategies import find_rule
from umbel.summary import Summary

log = logging.getLogger(__name__)


def aggregate(
    uploads: Iterable[Upload | File], out: File | None = None, **options: Unpack[AggregateKeywords]
) -> Model:
    """Combine uploads, or their files, into a model. One bad upload stops it, unless `quorum` is set.

    The settings are the sites' own, unless an option says otherwise. A file is written only if `out` names one.
    """
    if isinstance(uploads, str | bytes) or not isinstance(uploads, Iterable):
        raise SettingsError(
            f"uploads must be a list of uploads or their files, not {type(uploads).__name__}."
        )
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
            fingerprint = upload.fingerprint
            if _is_repeat(upload, fingerprint, name, seen):
                continue
            first = first or (name, upload.protocol)
            tables = (
                first[1].space.blocks and upload.protocol.space.blocks and isinstance(upload.content, Summary)
            )
            if not given.quorum and (difference := first[1].difference(upload.protocol, features=not tables)):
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
        model.write(out)
    return model


def _opened(source: Upload | File) -> Upload:
    return (
        source
        if isinstance(source, Upload)
        else Upload.from_bytes(codec.read_bytes(as_path(source, "An upload")))
    )


def _commonest_recipe(sources: Iterable[Upload | File]) -> Recipe | None:
    """Where bad uploads are left out, the odd one must not set the standard by coming first."""
    recipes: Counter[Recipe] = Counter()
    for source in sources:
        with suppress(UploadError):
            recipes[_opened(source).protocol.recipe] += 1
    return max(sorted(recipes, key=repr), key=recipes.__getitem__, default=None)


def _method(recipe: Recipe, given: AggregateOptions) -> Method:
    """The settings that the sites used, and for the rest, the coordinator's."""
    chosen = given.model_dump(exclude_unset=True, exclude={"quorum"})
    return Method.parse(recipe.settings | chosen)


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
