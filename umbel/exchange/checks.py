"""What a site insists on before it sends an upload, and a server before it uses one."""

import numpy as np

from umbel.errors import UploadError
from umbel.exchange.protocol import Recipe, UploadProtocol
from umbel.exchange.totals import Totals
from umbel.graph import Graph
from umbel.graph.classes import class_key
from umbel.strategies import Rule
from umbel.summary import Members, Summary

MOST_CLASSES = 10_000
MOST_LABELS = 100_000_000  # At one site.
LARGEST_MEAN = 22  # The logarithm of the largest degree, which is more than any feature of a table.


def check_summary(summary: Summary, *, exact_counts: bool = True) -> None:
    """Insist on what every rule assumes: matching shapes, finite values and possible counts."""
    _check_classes(summary.classes, summary.prototypes)
    if summary.counts.shape != (len(summary.classes),):
        raise UploadError(f"it has {len(summary.classes)} classes but counts of shape {summary.counts.shape}")
    for name, values in {
        "counts": summary.counts,
        "prototypes": summary.prototypes,
        **summary.extras,
    }.items():
        if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
            raise UploadError(f"its array {name[:80]!r} holds something other than finite numbers")
    counts = summary.counts.astype(float)
    if exact_counts and ((counts < 1).any() or (counts % 1).any() or counts.sum() > MOST_LABELS):
        raise UploadError(f"its counts are not whole numbers from 1 that total {MOST_LABELS:,} at most")


def check_upload(site: str, protocol: UploadProtocol, content: Summary | Totals, rule: Rule) -> None:
    """Raise `UploadError` unless an honest site, running `rule`, could have sent this."""
    recipe, expected = protocol.recipe, Recipe.of(rule)
    if recipe != expected:
        raise UploadError(expected.difference(recipe))
    if isinstance(content, Totals) != bool(recipe.classes) or bool(protocol.roster) != bool(recipe.terms):
        raise UploadError("it is not masked or noisy in the way that its settings say")
    if isinstance(content, Summary):
        check_summary(content)
        rule.check(content, protocol.space.width)
        if content.means is not None:
            _check_means(content.means, (len(content.classes), 3 * protocol.space.width + 1))
        return
    _check_classes(content.classes, content.table)
    if any(values.dtype != np.int64 for values in (content.table, *content.extras.values())):
        raise UploadError("its sums are not 64-bit integers")
    if tuple(map(class_key, content.classes)) != recipe.classes:
        raise UploadError("its rows are not those of the public class list")
    if recipe.epsilon and content.table.shape[1] != 1 + protocol.space.width:
        raise UploadError(f"its sums do not have {protocol.space.width} features")
    if protocol.roster and site not in protocol.roster:
        raise UploadError("its site is not on the roster")


def beyond_class_means(summary: Summary, graph: Graph) -> str:
    """What a summary of `graph` holds besides a count and a mean row for each class; empty if nothing."""
    members = Members(graph)
    counts = dict(zip(members.classes, members.counts.tolist(), strict=True))
    if summary.extras:
        return ", ".join(summary.extras)
    if summary.prototypes.shape != (len(summary.classes), graph.space.width):
        return f"prototypes other than one row of {graph.space.width} features for each class"
    if len(set(summary.classes)) < len(summary.classes) or not np.array_equal(
        summary.counts, [counts.get(name, np.nan) for name in summary.classes]
    ):
        return "names or counts that are not those of its classes"
    return ""


def _check_means(means: np.ndarray, shape: tuple[int, int]) -> None:
    if means.shape != shape or means.dtype != np.float32 or not (np.abs(means) <= LARGEST_MEAN).all():
        raise UploadError("its means over neighbours are not those of a table with its columns")


def _check_classes(classes: tuple[str, ...], rows: np.ndarray) -> None:
    if len(classes) > MOST_CLASSES:
        raise UploadError(f"it has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}")
    if len(set(map(class_key, classes)) - {""}) < len(classes):
        raise UploadError("a class has no name, or is listed twice")
    if rows.ndim != 2 or len(rows) != len(classes):
        raise UploadError(f"it has {len(classes)} classes but an array of shape {rows.shape}")
