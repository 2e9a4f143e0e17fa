"""What an upload or a model discloses, in words and numbers. Names in it are another party's, so each is quoted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from umbel.exchange import codec
from umbel.exchange.codec import naming
from umbel.exchange.protocol import UploadProtocol
from umbel.exchange.totals import Totals
from umbel.exchange.upload import Model, Upload, decode
from umbel.files import File, as_path
from umbel.site_effects import EFFECTS
from umbel.strategies import Rule
from umbel.summary import Summary

NAMES_SHOWN = 30
SMALL_CLASS = 3


@dataclass(frozen=True)
class Disclosure:
    """Print it for the account in words. `item` and `arrays` are the file's whole contents."""

    item: Upload | Model
    size: int
    version: int = codec.VERSION

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return self.item.arrays

    @property
    def classes(self) -> dict[str, float | None]:
        """The classes that it names, each with its count of labels unless masks or noise hide that."""
        content = self._content
        counts = content.counts.tolist() if isinstance(content, Summary) else [None] * len(content.classes)
        return dict(zip(content.classes, counts, strict=True))

    def statements(self, *, everything: bool = False) -> list[str]:
        """What can be learnt from it. They do not name its site or its classes."""
        item = self.item
        return [
            *(_contents(item, self._content) if self._content.classes else ()),
            *_masks(item),
            *_noise(item),
            *_settings(item.protocol, everything),
        ]

    def record(self) -> dict[str, Any]:
        """For reports."""
        return {"classes": self.classes, "statements": self.statements()}

    def lines(self, *, everything: bool = False) -> Iterator[str]:
        """The account in words; with `everything`, every column name and every number too."""
        item = self.item
        if isinstance(item, Upload):
            yield f"An upload from the site {item.site!r}: {self.size:,} bytes, format {self.version}."
        else:
            yield f"A model made by {item.strategy!r}: {self.size:,} bytes, format {self.version}."
            yield f"It combines {len(item.sites)} sites: {_names(item.sites, everything)}."
        yield ""
        yield from self._class_lines(everything)
        yield ""
        yield from self.statements(everything=everything)
        yield ""
        yield "Its arrays, which are all the numbers in it:"
        for name, values in self.arrays.items():
            yield f"  {name!r}: {' × '.join(map(str, values.shape)) or 1} {values.dtype}"
            if everything:
                yield from (f"    {' '.join(map(str, row.ravel()))}" for row in np.atleast_2d(values))

    def __str__(self) -> str:
        return "\n".join(self.lines())

    @property
    def _content(self) -> Summary | Totals:
        return self.item.content if isinstance(self.item, Upload) else self.item.summary

    def _class_lines(self, everything: bool) -> Iterator[str]:
        content, exact = self._content, not self.item.protocol.recipe.epsilon
        if not content.classes:
            yield "It names no class: the site has no labels, or too few of each class."
        elif isinstance(content, Totals):
            yield f"It has a row for each class of the public list: {_names(content.classes, everything)}."
        else:
            yield f"It names {len(content.classes)} classes, each with its {'' if exact else 'noisy '}count of labels:"
            for name, count in zip(content.classes, content.counts.tolist(), strict=True):
                warning = "  (so few that the mean is close to single nodes' features)"
                yield f"  {name!r}: {count:,.0f}{warning if exact and count < SMALL_CLASS else ''}"


def inspect(file: Upload | Model | File) -> Disclosure:
    """Say exactly what an upload or a model would tell whoever reads it."""
    if isinstance(file, Upload | Model):
        return Disclosure(file, len(file.to_bytes()))
    with naming(file):
        data = codec.read_bytes(as_path(file, "file"))
        return Disclosure(decode(data), len(data), codec.version_of(data))


def account_of(upload: Upload) -> dict[str, Any]:
    """What a site keeps of an upload for its own report."""
    disclosure = inspect(upload)
    return {"site": upload.site, "bytes": disclosure.size, **disclosure.record()}


def _contents(item: Upload | Model, content: Summary | Totals) -> Iterator[str]:
    recipe, is_masked = item.protocol.recipe, isinstance(item, Upload) and item.protocol.roster
    subject = "Added to the other sites' uploads, it gives" if is_masked else "It gives"
    if recipe.epsilon:
        yield f"{subject} a noisy count and a noisy sum of feature rows for each class. No edge shapes them."
        return
    if recipe.summary == Rule.summary_format:
        yield f"{subject} each class's count and mean feature row. It holds no node id and no edge list."
    else:
        yield (
            f"{subject} each class's count, and whatever the strategy's {recipe.summary!r} computes. That is "
            "more than class means, and can expose single nodes: second moments give a small site's rows away."
        )
    hops = recipe.hops if recipe.alpha else 0
    if getattr(content, "means", None) is not None or EFFECTS in content.extras:
        hops = max(hops, 2)
        yield (
            "It also gives, apart, each class's mean of its nodes' own cells, of their neighbours' at one and at "
            "two hops, and of the logarithm of their degrees."
        )
        if isinstance(item, Model) and not item.protocol.roster:
            yield "Their weights are not the prototypes', so with few sites, each site's means can be solved."
    if hops:
        yield (
            f"Nodes up to {hops} edges from a labelled one shape it too, even if they are unlabelled "
            "or their class is withheld."
        )
    yield from _rare_values(item)
    if isinstance(item, Model) and "shrinkage" in content.extras:
        rounded = content.extras.get("gamma", np.zeros(1)).ravel()[-1:].any()
        yield (
            "It says how many sites hold each class, and "
            + (
                "roughly how large their counts are."
                if rounded
                else "with few, their counts can be worked out."
            )
        )
    if isinstance(item, Model) and item.uploads:
        yield "It lists a digest of each upload, by which a site knows its own, and a reader could confirm a guess."
    yield "Two such files, from before and after a few nodes changed, show those nodes by their difference."


def _rare_values(item: Upload | Model) -> Iterator[str]:
    fewest, space = item.rare_below, item.protocol.space
    if fewest <= 1:
        yield (
            "Rare values were not left out. A reader who tries words and numbers can find names and exact "
            "amounts, and in a small class, which of them belong together."
        )
    elif space.blocks:
        yield (
            f"It depends on a cell only through a word, category or range that {fewest} or more of a site's "
            "nodes share, and not on columns that look like identifiers. A reader who tries such values can "
            "tell which occur in or beside a class, even if only one of its nodes has them, and in a small "
            "class, which belong to one node."
        )
    else:
        yield (
            f"A feature that fewer than {fewest} of a site's nodes have is left out. The others enter exactly, "
            "so whoever knows all but one of the rows behind a mean can work out the last."
        )


def _masks(item: Upload | Model) -> Iterator[str]:
    protocol, roster = item.protocol, item.protocol.roster
    if not roster:
        return
    if isinstance(item, Upload):
        yield "It is masked: alone, its numbers are uniformly random. Only the sum over all sites can be read."
        if protocol.masking_version == 1 and protocol.recipe.terms == "Shrinkage":
            yield "An earlier release masked it as three sums, from which single sites can often be solved."
    if not protocol.recipe.epsilon:
        yield "The sum hides a site only among the other holders of a class, and any site can take out its own part."
    yield f"Masking round {protocol.recipe.round!r}, among {_names(roster, True)}."
    yield f"Roster fingerprint: {protocol.roster_fingerprint!r}"


def _noise(item: Upload | Model) -> Iterator[str]:
    protocol, epsilon, delta = item.protocol, item.protocol.recipe.epsilon, item.protocol.recipe.delta
    if not (epsilon and delta):
        yield f"It has no noise{'' if protocol.roster else ' and no mask'}, so no formal privacy guarantee."
        return
    sites = len(item.sites) if isinstance(item, Model) else len(protocol.roster) or 1
    yield (
        f"The noise is Gaussian, with standard deviation {protocol.noise(sites):.3g} on each sum, for adding or "
        f"removing one node at ε = {epsilon:g}, δ = {delta:g}. It does not hide what many nodes have in common."
    )
    if protocol.roster and protocol.masking_version == 1:
        yield "An earlier release sized it, so that against a site, which knows its own share, ε is larger."
    elif protocol.roster:
        yield "That holds against the server together with any one site, and weakens if more sites collude."


def _settings(protocol: UploadProtocol, everything: bool) -> Iterator[str]:
    recipe, space = protocol.recipe, protocol.space
    edges = "as stored" if protocol.as_stored else "undirected"
    params = f", params {recipe.params!r}" if recipe.params else ""
    yield f"Settings: alpha {recipe.alpha:g}, {recipe.hops} hops, edges {edges}{params}."
    yield f"Features: {space.width:,}" + (f", from the encoder {space.encoder!r}." if space.encoder else ".")
    if space.columns:
        columns = tuple(f"{name} ({kind})" for name, kind in space.columns)
        yield f"Column names and kinds: {_names(columns, everything)}."


def _names(names: tuple[str, ...], everything: bool) -> str:
    shown = names if everything else names[:NAMES_SHOWN]
    return ", ".join(map(repr, shown)) + (f" and {len(names) - len(shown):,} more" if shown != names else "")
