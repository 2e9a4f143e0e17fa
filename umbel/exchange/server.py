"""The server's half of the exchange: check each upload, fold it in, and make the model."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from umbel.errors import RunError, UploadError
from umbel.exchange.checks import check_summary, check_upload
from umbel.exchange.columns import in_space, shared_space
from umbel.exchange.disclosure import Disclosure
from umbel.exchange.odd_columns import OddColumns
from umbel.exchange.privacy.census import Sealed
from umbel.exchange.protocol import UploadProtocol
from umbel.exchange.result import Result
from umbel.exchange.sketches import Sketches
from umbel.exchange.totals import LARGEST, ONE, RunningTotals, Totals, magnitude
from umbel.exchange.upload import Model, Tally, Upload, named_arrays
from umbel.graph.classes import class_key, look_alikes
from umbel.site_effects import EFFECTS, pooled_effects
from umbel.stopwatch import Stopwatch
from umbel.strategies import Rule
from umbel.summary import Summary

log = logging.getLogger(__name__)


@dataclass
class Group:
    """Uploads that agree with one another. An honest run has one group."""

    sites: list[str] = field(default_factory=list)
    spellings: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    totals: RunningTotals = field(default_factory=RunningTotals)
    reach: float = 0  # No total is larger than this.
    # For tables, and a rule that is not additive.
    summaries: dict[str, Summary] = field(default_factory=dict)
    # Of each readable class.
    holders: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    sketches: Sketches = field(default_factory=Sketches)


class Server:
    """Takes uploads one at a time. Neither the model nor who is left out depends on their order."""

    def __init__(self, rule: Rule, *, one_source: bool = False) -> None:
        self.rule = rule
        self.one_source = one_source  # Sites cut from one graph cannot name a class differently.
        self.upload_bytes: dict[str, int] = {}
        self.left_out: dict[str, str] = {}  # The reason, by site.
        self.flagged: list[str] = []  # Sites that disagree sharply with their peers.
        self.ignored: list[str] = []  # Sites whose valid uploads the rule chose not to use.
        self.received: dict[str, dict[str, Any]] = {}  # What each upload disclosed, used or not.
        self.earlier_trips: list[str] = []  # Any before the upload: "classes", "census".
        self.download_bytes = 0
        self.rounds = 0  # Of training, after the upload.
        self.stopwatch = Stopwatch()
        self._groups: dict[tuple[UploadProtocol, object], Group] = defaultdict(Group)
        self._tables: dict[str, Upload] = {}  # They wait until it is known which columns they share.
        self._fingerprints: dict[str, str] = {}
        self._rare_below: dict[str, int] = {}

    def relay(self, census: Mapping[str, Sealed]) -> dict[str, Sealed]:
        """Sort the sites' sealed counts by the site that each is for. The server cannot read them."""
        self.earlier_trips += ["census"] if census else []
        for site, sealed in census.items():
            self.upload_bytes[site] = sum(map(len, sealed.values()))
            self.download_bytes += self.upload_bytes[site]
        return {
            site: {sender: sealed[site] for sender, sealed in census.items() if site in sealed}
            for site in census
        }

    def receive(self, site: str, data: bytes) -> None:
        """Take the bytes that `site` sent. A bad upload is noted in `left_out`."""
        self.upload_bytes[site] = self.upload_bytes.get(site, 0) + len(data)
        try:
            upload = Upload.from_bytes(data)
            self.received[site] = Disclosure(upload, len(data)).record()
            if upload.site != site:
                raise UploadError(f"it is in the name of another site, {upload.site[:80]!r}")
            self.add(upload)
        except UploadError as error:
            self.left_out[site] = str(error)

    def add(self, upload: Upload) -> None:
        """Fold in an upload, or raise `UploadError` and change nothing."""
        check_upload(upload.site, upload.protocol, upload.content, self.rule)
        if upload.protocol.space.blocks and isinstance(upload.content, Summary):
            self._tables[upload.site] = upload
        else:
            self._fold_in(upload)
        self._fingerprints[upload.site] = upload.fingerprint
        self._rare_below[upload.site] = upload.rare_below

    def _fold_in_tables(self) -> None:
        uploads, self._tables = dict(sorted(self._tables.items())), {}
        tables = {
            site: (u.protocol.space, u.content)
            for site, u in uploads.items()
            if isinstance(u.content, Summary)
        }
        by_column = self.rule.summary_format == Rule.summary_format
        differ = len({space for space, _ in tables.values()}) > 1
        shared, sites = shared_space(tables) if by_column and differ else (None, [])
        for site, upload in uploads.items():
            if shared and site in sites:
                upload = Upload(
                    site,
                    replace(upload.protocol, space=shared),
                    in_space(tables[site][1], tables[site][0], shared),
                )
            try:
                self._fold_in(upload)
            except UploadError as error:
                self.left_out[site] = str(error)

    def _fold_in(self, upload: Upload) -> None:
        content = upload.content
        with self.stopwatch("aggregate"):
            terms = content
            if isinstance(content, Summary) and self.rule.additive:
                terms = Totals.of(content.classes, self.rule.terms(content), content.extras)
            group = self._groups[upload.protocol, _layout(terms)]
            if isinstance(terms, Totals):
                group.totals.add(terms)
            if isinstance(content, Summary) and (upload.protocol.space.blocks or not self.rule.additive):
                group.summaries[upload.site] = content
        group.sites.append(upload.site)
        for name in content.classes:
            group.spellings[class_key(name)].add(name)
        if isinstance(terms, Totals) and not upload.protocol.roster:
            group.reach += max(map(magnitude, named_arrays(terms).values())) / ONE
        if isinstance(content, Summary) and content.prototypes.size:
            group.sketches.add(upload.site, content, upload.protocol.space.width)
            for name in content.classes:
                group.holders[class_key(name)].append(upload.site)

    def finish(self, quorum: int) -> Model:
        """The model, if at least `quorum` sites sent valid uploads that agree."""
        self._fold_in_tables()
        protocol, group = self._largest_group(quorum)
        classes = tuple(min(group.spellings[key]) for key in sorted(group.spellings))
        if not classes:
            raise _no_classes()
        for names in (sorted(names) for names in group.spellings.values() if len(names) > 1):
            log.warning("Treating %s as one class.", " and ".join(map(repr, names)))
        for alike in look_alikes(classes):
            log.warning("%s may be one class. If so, the sites can agree on a name with --rename.", alike)
        with self.stopwatch("aggregate"):
            if self.rule.additive:
                summary = self._solve(self.rule, protocol, group, classes)
            else:
                summary = self._aggregate(dict(sorted(group.summaries.items())))
            odd = OddColumns(protocol.space, group.summaries)
            extras, summaries = dict(summary.extras), odd.levelled()
            with_means = [each.means is not None for each in summaries if each.classes]
            if self.rule.uses_means and with_means and all(with_means):
                extras[EFFECTS] = pooled_effects(summary.classes, summaries)
        summary = Summary(summary.classes, summary.counts, summary.prototypes.astype(np.float32), extras)
        try:
            check_summary(summary, exact_counts=False)
        except UploadError as error:
            raise RunError(f"'{self.rule.method.strategy}' made an unusable model: {error}.") from error
        self.flagged = group.sketches.suspects()
        for site in self.flagged:
            log.warning("Site %r disagrees sharply with its peers. Check its labels, or use 'robust'.", site)
        lone = [] if self.one_source else _lone_classes(group)
        for remark in [*odd.remarks(), *lone]:
            log.warning("%s", remark)
        sites = tuple(sorted(group.sites))
        uploads = tuple(self._fingerprints[site] for site in sites)
        rare_below, strategy = min(self._rare_below[site] for site in sites), self.rule.method.strategy
        return Model(protocol, strategy, self.rule.model_format, sites, summary, uploads, rare_below)

    def result(self, model: Model, tallies: Sequence[Tally]) -> Result:
        """What the coordinator knows when the exchange is over."""
        tested, correct = sum(tally.tested for tally in tallies), sum(tally.correct for tally in tallies)
        record = {
            "accuracy_at_sites": correct / tested if tested else None,
            "accuracy_full_graph": None,
            "upload_bytes": sum(self.upload_bytes.values()),
            "llm_calls": 0,
            "took_part": list(model.sites),
            "left_out": self.left_out,
            "flagged": self.flagged,
            "ignored": self.ignored,
            "uploads": _by_statements(self.received),
            "earlier_trips": self.earlier_trips,
            "tallies": len(tallies),
            "upload_bytes_by_site": dict(sorted(self.upload_bytes.items())),
            "download_bytes": self.download_bytes,
            "tested": tested,
            "correct": correct,
            "seconds": dict(self.stopwatch.seconds),
            "rounds": self.rounds or 1,
        }
        return Result(record, model)

    def _largest_group(self, quorum: int) -> tuple[UploadProtocol, Group]:
        ranked = sorted(self._groups.items(), key=lambda item: (-len(item[1].sites), min(item[1].sites)))
        for (other, _), group in ranked[1:]:
            (protocol, _), largest = ranked[0]
            difference = protocol.difference(other) or "its arrays have other shapes"
            self.left_out |= dict.fromkeys(group.sites, f"unlike {min(largest.sites)!r}, {difference}")
        present = ranked[0][1].sites if ranked else []
        roster = ranked[0][0][0].roster if ranked else ()
        absent = [site for site in roster if site not in present]
        self.left_out = dict(sorted((dict.fromkeys(absent, "it sent no upload") | self.left_out).items()))
        why = reasons(self.left_out)
        if absent:
            raise RunError(f"Masks cancel only if every site on the roster takes part. Left out:{why}")
        if len(present) < quorum:
            raise RunError(f"{quorum} valid uploads are needed, and there are {len(present)}. Left out:{why}")
        if len(ranked) > 1 and len(ranked[1][1].sites) == len(present):
            raise RunError(f"The sites are evenly split between different settings or features:{why}")
        if why:
            log.warning("Left out:%s", why)
        return ranked[0][0][0], ranked[0][1]

    def _aggregate(self, summaries: dict[str, Summary]) -> Summary:
        self.ignored = list(compress(summaries, self.rule.ignores(list(summaries.values()))))
        if self.ignored:
            log.warning(
                "The model ignores %s, for disagreeing sharply with the rest.", ", ".join(self.ignored)
            )
        return self.rule.aggregate(
            [summary for site, summary in summaries.items() if site not in self.ignored]
        )

    def _solve(self, rule: Rule, protocol: UploadProtocol, group: Group, classes: tuple[str, ...]) -> Summary:
        if group.reach >= LARGEST:
            raise RunError("The sites' values are so large that their sum would overflow.")
        total = group.totals.result(classes)
        if protocol.roster:
            from umbel.exchange.privacy.masking import unmasked

            total = unmasked(total)
        sums, extras = total.table / ONE, {name: values / ONE for name, values in total.extras.items()}
        extras.pop("receipts", None)  # Masked uploads of format 1 have them.
        effects = extras.pop(EFFECTS, None)
        solve = rule.solve_masked if protocol.masking_version > 1 else rule.solve
        if noise := protocol.noise(len(group.sites)):
            sums[:, 0] = np.maximum(sums[:, 0], 1)
            return replace(solve(classes, sums, extras), extras={"noise": np.array(noise)})
        held = sums[:, 0] > 0  # A public class that nobody holds must never win.
        if not held.any():
            raise _no_classes()
        summary = solve(tuple(compress(classes, held)), sums if held.all() else sums[held], extras)
        if protocol.roster and protocol.recipe.summary == "prototypes":
            try:  # Masks hide each upload from the checks, but not their sum.
                rule.check(replace(summary, extras=extras), protocol.space.width)
            except UploadError as error:
                raise RunError(f"No honest sites could have made this masked sum: {error}.") from error
        if effects is None:
            return summary
        return replace(summary, extras={**summary.extras, EFFECTS: effects[held].astype(np.float32)})


def reasons(by_site: Mapping[str, str]) -> str:
    """A line for each reason, with the sites that it applies to."""
    sites = defaultdict(list)
    for site, reason in sorted(by_site.items()):
        sites[reason].append(site if site.isprintable() else repr(site))
    return "".join(f"\n  {', '.join(names)}: {reason}" for reason, names in sites.items())


def _lone_classes(group: Group) -> list[str]:
    lone = [
        f"{min(group.spellings[key])!r} (from {sites[0]!r})"
        for key, sites in sorted(group.holders.items())
        if not sites[1:]
    ]
    if not lone or len(group.sites) < 2:
        return []
    more = f" and {len(lone) - 10:,} more" * (len(lone) > 10)
    return [
        f"Only one site sent {', '.join(lone[:10])}{more}. If others know such a class by another name, use --rename."
    ]


def _by_statements(received: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Most uploads disclose the same kinds of thing, so each account is kept once, with its sites' classes."""
    classes: dict[tuple[str, ...], dict[str, Any]] = defaultdict(dict)
    for site, record in sorted(received.items()):
        classes[tuple(record["statements"])][site] = record["classes"]
    return [{"statements": list(statements), "classes": by_site} for statements, by_site in classes.items()]


def _layout(content: Summary | Totals) -> object:
    """The shapes that must agree between sites, which may hold different numbers of classes."""
    if isinstance(content, Summary):
        return content.prototypes.shape[1], frozenset(content.extras)
    return content.table.shape[1], frozenset((name, values.shape) for name, values in content.extras.items())


def _no_classes() -> RunError:
    return RunError(
        "No site uploaded a class. A site needs as many training labels of one class as min-class-count."
    )
