"""What an upload or a model discloses, in words and numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from umbel.exchange import codec
from umbel.exchange.codec import naming
from umbel.exchange.privacy.noise import noise_scale
from umbel.exchange.protocol import UploadProtocol
from umbel.exchange.upload import Model, Upload, decode
from umbel.files import File, as_path
from umbel.site_effects import EFFECTS
from umbel.summary import Summary

NAMES_SHOWN = 30
SMALL_CLASS = 3


@dataclass(frozen=True)
class Disclosure:
    """Print it for the account in words. `item` and `arrays` are the file's whole contents."""

    item: Upload | Model
    size: int

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return self.item.arrays

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def record(self) -> dict[str, Any]:
        """For reports: the classes that it names, with any readable counts, and what holds of the rest."""
        item = self.item
        content = item.content if isinstance(item, Upload) else item.summary
        readable = isinstance(content, Summary)
        counts = content.counts.tolist() if isinstance(content, Summary) else [None] * len(content.classes)
        statements = [
            *(_prototype_lines(content, item.protocol) if isinstance(content, Summary) else ()),
            *([] if readable else ["It has a row for each class of the public list."]),
            *_protection_lines(item),
            *_settings_lines(item.protocol, everything=False),
        ]
        return {
            "classes": dict(zip(content.classes, counts, strict=True)),
            "statements": list(filter(None, statements)),
        }

    def lines(self, *, everything: bool = False) -> Iterator[str]:
        """The account in words; with `everything`, every column name and every number too."""
        item, protocol = self.item, self.item.protocol
        if isinstance(item, Upload):
            yield f"An upload from the site {item.site!r}: {self.size:,} bytes, format {codec.VERSION}."
        else:
            yield f"A model made by {item.strategy!r}: {self.size:,} bytes, format {codec.VERSION}."
            yield f"It combines {len(item.sites)} sites: {_names(item.sites, everything)}."
        yield ""
        content = item.content if isinstance(item, Upload) else item.summary
        if isinstance(content, Summary):
            yield from _summary_lines(content, protocol)
        else:
            yield f"It has a row for each class of the public list: {_names(content.classes, everything)}."
        yield from _protection_lines(item)
        yield from _settings_lines(protocol, everything)
        yield ""
        yield "Its arrays, which are all the numbers in it:"
        for name, values in self.arrays.items():
            yield f"  {name!r}: {' × '.join(map(str, values.shape)) or 1} {values.dtype}"
            if everything:
                yield from (f"    {' '.join(map(str, row.ravel()))}" for row in np.atleast_2d(values))
        yield "It holds no node id, no edge list and no text from a cell, other than class names."


def inspect(file: Upload | Model | File) -> Disclosure:
    """Say exactly what an upload or a model would tell whoever reads it."""
    if isinstance(file, Upload | Model):
        return Disclosure(file, len(file.to_bytes()))
    with naming(file):
        data = codec.read_bytes(as_path(file, "file"))
        return Disclosure(decode(data), len(data))


def _summary_lines(summary: Summary, protocol: UploadProtocol) -> Iterator[str]:
    exact = not protocol.recipe.epsilon
    if not summary.classes:
        yield "It names no class: the site has no labels, or too few of each class."
        return
    yield f"For each of {len(summary.classes)} classes it gives the name, the count of labels and a prototype:"
    for name, count in zip(summary.classes, summary.counts.tolist(), strict=True):
        warning = "  (so few that the prototype is close to single nodes' features)"
        yield f"  {name!r}: {count:,.0f}{warning if exact and count < SMALL_CLASS else ''}"
    yield from _prototype_lines(summary, protocol)


def _prototype_lines(summary: Summary, protocol: UploadProtocol) -> Iterator[str]:
    recipe, exact = protocol.recipe, not protocol.recipe.epsilon
    if not summary.prototypes.size:
        return
    smoothing = ", each first mixed with its neighbours'" if exact and recipe.alpha and recipe.hops else ""
    yield f"A prototype is the mean of the class's feature rows, scaled to length 1{smoothing}."
    if exact:
        yield "It shows which words and categories occur in a class, to a reader who tries them out."
    if summary.means is not None or EFFECTS in summary.extras:
        yield "It also has each class's mean row, its neighbours' mean at one and two hops, and its mean log degree."
    if summary.extras.keys() - {"noise", "receipts", "shrinkage", "gamma", EFFECTS}:
        yield f"It also holds what {recipe.summary!r} computes, which can expose single nodes of a small site."


def _protection_lines(item: Upload | Model) -> Iterator[str]:
    recipe, roster = item.protocol.recipe, item.protocol.roster
    if roster and isinstance(item, Upload):
        yield "It is masked: alone, its numbers are uniformly random. Only the sum over all sites can be read."
    if roster:
        yield f"Masking round {recipe.round!r}, among {_names(roster, True)}."
        yield f"Roster fingerprint: {item.protocol.roster_fingerprint!r}"
    if recipe.epsilon and recipe.delta:
        yield (
            f"Counts and class sums carry Gaussian noise for node-level privacy at ε = {recipe.epsilon:g}, "
            f"δ = {recipe.delta:g} (standard deviation {noise_scale(recipe.epsilon, recipe.delta):.3g} "
            f"{'over all sites together' if roster else 'at each site'})."
        )
    elif not roster:
        yield "It has no noise and no mask, so no formal privacy guarantee."


def _settings_lines(protocol: UploadProtocol, everything: bool) -> Iterator[str]:
    recipe, space = protocol.recipe, protocol.space
    yield ""
    edges = "as stored" if protocol.as_stored else "undirected"
    params = f", params {recipe.params!r}" if recipe.params else ""
    yield f"Settings: alpha {recipe.alpha:g}, {recipe.hops} hops, edges {edges}{params}."
    yield f"Features: {space.width:,}" + (f", from the encoder {space.encoder!r}." if space.encoder else ".")
    if space.columns:
        columns = tuple(f"{name} ({kind})" for name, kind in space.columns)
        yield f"Column names: {_names(columns, everything)}."


def _names(names: tuple[str, ...], everything: bool) -> str:
    shown = names if everything else names[:NAMES_SHOWN]
    return ", ".join(map(repr, shown)) + (f" and {len(names) - len(shown):,} more" if shown != names else "")
