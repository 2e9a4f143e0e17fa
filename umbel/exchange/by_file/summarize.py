"""At a site: make the one file that leaves it."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from umbel.datasets import read
from umbel.errors import SettingsError
from umbel.exchange.by_file.options import SummarizeOptions
from umbel.exchange.site import Site
from umbel.exchange.upload import Upload
from umbel.files import File, check_output
from umbel.keywords import SummarizeKeywords
from umbel.settings import Method, SummaryOptions
from umbel.strategies import find_rule

VAGUE_NAMES = {"", "data", "enriched", "graph", "nodes", "site"}


def summarize(data: object, out: File | None = None, **options: Unpack[SummarizeKeywords]) -> Upload:
    """Make a site's upload from every label that is not marked validation or test.

    `data` is anything that `umbel.load` takes. The options are those of `umbel summarize`, with
    underscores. A file is written only if `out` names one.
    """
    given = SummarizeOptions.parse(options)
    method = Method.parse(
        given.model_dump(include=set(SummaryOptions.model_fields)) | {"masked": bool(given.roster)}
    )
    rule = find_rule(method)
    if not rule.one_shot:
        raise SettingsError(f"'{method.strategy}' takes many rounds, so it cannot go through files.")
    check_output(out, inputs=[data, given.nodes, given.edges, given.key, given.roster, given.ledger])
    graph = read(data, given.pinned_to(method.noisy_classes))
    site = Site.real(given.site or _default_name(data, out), graph, given)
    check_output(out, inputs=[*graph.files, site.ledger])
    with site.release(rule) as upload:
        if not upload.site:
            upload = replace(upload, site=f"site-{upload.fingerprint[:8]}")
        if out:
            upload.write(out)
    return upload


def _default_name(data: Any, out: File | None) -> str:
    """The name of the data's folder or file or, if that says little, of the upload's."""
    names = [Path(path).resolve().stem for path in (data, out) if isinstance(path, str | PathLike)]
    return next((name for name in names if name.lower() not in VAGUE_NAMES), "")
