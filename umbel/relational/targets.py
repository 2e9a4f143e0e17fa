"""Each cut-off's entities, and their targets over the window that starts there."""

import logging
from datetime import UTC, datetime, timedelta

import numpy as np

from umbel.errors import DataError
from umbel.graph import Split
from umbel.relational.forecast import DAY, NEVER, NO_ROW, Cutoff, Link, date_of
from umbel.relational.task_file import TargetSection, TaskFile

log = logging.getLogger(__name__)


def label_cutoffs(task: TaskFile, link: Link, entity_times: np.ndarray, amounts: np.ndarray) -> list[Cutoff]:
    """`link` joins the target's rows to the entities, and `amounts` is NaN for a row that does not count."""
    target, given = task.target, task.cutoffs
    moments = [
        *((moment, Split.TRAIN) for moment in sorted(set(given.train))),
        (given.validation, Split.VALIDATION),
        (given.last, Split.TEST if given.test else Split.UNMARKED),
    ]
    cutoffs = []
    for moment, split in moments:
        time = (moment - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
        entities = np.flatnonzero(entity_times < time)
        if target.active_days:
            entities = entities[link.count(entities, time - round(target.active_days * DAY), time) > 0]
        if not len(entities):
            active = (
                f" with a row of {target.table} in the {target.active_days:g} days"
                if target.active_days
                else ""
            )
            raise DataError(f"'{target.entity}' has no row{active} before the cut-off {date_of(time)}.")
        totals = np.full(len(entity_times), np.nan)
        if split != Split.UNMARKED:
            totals = _totals(target, link, amounts, time, entities, len(entity_times))
        cutoffs.append(Cutoff(time, split, entities, totals[entities]))
    return cutoffs


def describe_target(target: TargetSection) -> str:
    what = f"{target.aggregate} of {target.column} over its" if target.column else "number of its"
    where = "".join(f" with {column} {wanted}" for column, wanted in target.where.items())
    return target.about or f"the {what} new rows in {target.table}{where} in the next {target.days:g} days."


def _totals(
    target: TargetSection, link: Link, amounts: np.ndarray, start: int, entities: np.ndarray, size: int
) -> np.ndarray:
    end = start + round(target.days * DAY)
    counted = (link.times >= start) & (link.times < end) & (link.parents != NO_ROW) & ~np.isnan(amounts)
    counts = np.bincount(link.parents[counted], minlength=size)
    window, last = (
        f"The window from {date_of(start)} to {date_of(end)}",
        link.times[link.times < NEVER].max(initial=0),
    )
    if not counts[entities].any():
        raise DataError(
            f"{window} is empty: no row of '{target.table}' in it counts towards a target. That table ends on "
            f"{date_of(int(last))}. Check target.where and the dates; a cut-off with an unknown future is 'predict'."
        )
    if last < end - (end - start) // 10:
        log.warning("%s outlasts '%s', which ends on %s.", window, target.table, date_of(int(last)))
    sums = np.bincount(link.parents[counted], amounts[counted], size)
    return sums / np.where(counts, counts, np.nan) if target.aggregate == "mean" else sums
