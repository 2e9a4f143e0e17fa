"""A real site's own page: what it gained, how each class fares, and what it sent."""

from pathlib import Path

from umbel.files import atomic
from umbel.reporting.cells import Cell, Table, share_cell
from umbel.reporting.figures import counted, percent, size
from umbel.reporting.gains import comparison, gain_cell
from umbel.reporting.page import Record, page
from umbel.reporting.uploads import class_list


def write_site_page(path: Path, record: Record) -> None:
    """The record has a site model's `origin`, its `gain` or the reason for none, and `versions`."""
    origin, gain = record["origin"], record["gain"]
    judged = {} if isinstance(gain, str) else _judged(gain)
    text = page(
        "site",
        origin["name"],
        {"settings": {"strategy": origin["strategy"]}, "versions": record["versions"]},
        subtitle=f"From a global model of {counted(len(origin['sites']), 'site')}. This page stays here.",
        reason=gain if isinstance(gain, str) else "",
        doubt=origin["doubt"],
        sent=[
            (size(sent["bytes"]), class_list(sent["classes"]), sent["statements"]) for sent in origin["sent"]
        ],
        **judged,
    )
    with atomic(path) as scratch:
        scratch.write_text(text, "utf-8")


def _judged(gain: Record) -> dict[str, object]:
    headline = accuracy = {**gain, "measure": "accuracy"}
    rows: list[tuple[str | Cell, ...]] = [
        ("accuracy", percent(gain["majority"]), *_sides(accuracy), gain_cell(accuracy))
    ]
    if ranked := gain["ranking"]:
        headline = {**ranked, "measure": "auc", "federated": ranked["auc"], "alone": ranked["auc_alone"]}
        precisions = (ranked[key] for key in ("share", "average_precision_alone", "average_precision"))
        rows += [
            (f"AUC for {ranked['of']}", percent(0.5), *_sides(headline), gain_cell(headline)),
            (f"average precision for {ranked['of']}", *map(percent, precisions), gain_cell(None)),
        ]
    classes = [
        (each["name"], f"{each['labels']:,}", share_cell(each["precision"]), share_cell(each["recall"]))
        for each in gain["classes"]
    ]
    return {
        "answer": f"On {counted(gain['labels'], 'label')} of this site, {comparison(headline)}",
        "is_fair_sample": gain["is_fair_sample"],
        "scores": Table(("measure", "a guess", "alone", "federated", "gain"), rows),
        "classes": Table(("class", "labels", "precision", "recall"), classes),
    }


def _sides(gain: Record) -> tuple[str, str]:
    return percent(gain["alone"]), percent(gain["federated"])
