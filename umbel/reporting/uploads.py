"""What left each site, from the server's account of the uploads that really arrived."""

from collections.abc import Iterator, Mapping

from umbel.reporting.cells import Table
from umbel.reporting.figures import MISSING, counted
from umbel.reporting.page import Record

EARLIER_TRIPS = {
    "classes": "Before its upload, each site named the classes that it could send, with no mask.",
    "census": "Before its upload, each site sent the others its capped counts of each class, masked and sealed.",
}


def what_left(record: Record) -> dict[str, object]:
    groups = record.get("uploads", ())
    named = {site: classes for group in groups for site, classes in group["classes"].items()}
    sizes = record["upload_bytes_by_site"]
    held = {site["name"]: site["labels"] for site in record.get("sites", ())}
    rows = [
        (
            site,
            f"{sizes.get(site, 0):,}",
            _fate(site, record),
            class_list(named.get(site, {})),
            class_list(
                {name: n for name, n in held.get(site, {}).items() if name not in named.get(site, ())}
            ),
        )
        for site in held or sorted({*sizes, *record["left_out"]})
    ]
    header = ("site", "bytes sent", "the server", "classes sent", "classes held and not sent")
    known = 3 if "uploads" not in record else 5 if held else 4  # A coordinator does not know what sites hold.
    return {
        "accounts": [(list(group["classes"]), group["statements"]) for group in groups],
        "besides": list(_besides(record)),
        "uploads": Table(header[:known], [row[:known] for row in rows], (0, 2, 3, 4)),
    }


def class_list(counts: Mapping[str, float | None]) -> str:
    """Names, each with its count if that can be read."""
    return ", ".join(name if n is None else f"{name} ({n:,.0f})" for name, n in counts.items()) or MISSING


def _fate(site: str, record: Record) -> str:
    if site in record["left_out"]:
        return f"left it out: {record['left_out'][site]}"
    if "ignored" not in record:
        return "accepted it"
    return "ignored it, for disagreeing with the rest" if site in record["ignored"] else "used it"


def _besides(record: Record) -> Iterator[str]:
    if "uploads" not in record:
        yield "This result does not record what the uploads held. Run it again to see that."
    yield from (EARLIER_TRIPS[trip] for trip in record.get("earlier_trips", ()))
    if "train" in record["seconds"]:
        yield f"Then, in {counted(record['rounds'], 'round')}, each site sent the arrays that it had trained."
    if record.get("tallies"):
        yield f"At the end, {counted(record['tallies'], 'site')} sent two totals: test nodes, and how many were right."
