"""A run's result as plain text, which a terminal or a Flower log can show."""

from collections.abc import Mapping
from typing import Any

from umbel.reporting.gains import answer

CLASSES_NAMED = 10
COLUMNS = {
    "accuracy_at_sites": 8,
    "macro_f1_at_sites": 8,
    "calibration_error_at_sites": 9,
    "accuracy_full_graph": 8,
    "macro_f1_full_graph": 8,
}


def run_text(record: Mapping[str, Any]) -> str:
    """A simulation's methods side by side, or what a coordinator knows."""
    if "methods" not in record:
        tally = (
            f" {record['correct']:,} of {record['tested']:,} test nodes are right."
            if record["tested"]
            else ""
        )
        return f"{', '.join(record['took_part'])} took part.{tally}"
    settings = record["settings"]
    data, seconds = record["data"], record["seconds"]
    width = max(len(method["name"]) for method in record["methods"])
    lines = [
        f"{data['name']}: {data['nodes']:,} nodes and {len(data['classes'])} classes, "
        f"over {settings['sites']} sites ({settings['partition']}, seed {settings['seed']})",
        "",
        f"{'':{width}}  {'at sites':^29}  {'full graph':^18}".rstrip(),
        f"{'':{width}}  accuracy  macro-F1  cal.error  accuracy  macro-F1",
    ]
    for method in record["methods"]:
        cells = (_percent(method[key]).rjust(size) for key, size in COLUMNS.items())
        lines.append("  ".join([method["name"].ljust(width), *cells]))
    lines += [
        "",
        answer(record),
        f"{record['upload_bytes']:,} bytes uploaded by {len(record['took_part'])} sites; "
        f"{seconds['compute']:.3f} s of compute, {seconds['total']:.1f} s in all.",
    ]
    if record.get("withheld"):
        lines.append(withheld_text(record))
    if settings["partition"] == "dirichlet" and not settings["unseen"]:
        lines.append("This partition is drawn from test labels too, which flatters scores. See --unseen.")
    return "\n".join(lines)


def withheld_text(record: Mapping[str, Any]) -> str:
    """Which classes a simulation's sites kept out of their uploads, and what would keep them in."""
    settings, withheld = record["settings"], record["withheld"]
    most = sorted(withheld, key=lambda name: -withheld[name]["labels"])
    named = ", ".join(f"{name!r} ({withheld[name]['labels']:,})" for name in most[:CLASSES_NAMED])
    more = f" and {len(most) - CLASSES_NAMED} more classes" if len(most) > CLASSES_NAMED else ""
    if settings["epsilon"]:
        remedy = (
            "Under noise a site sends a class that --classes lists, unless it has raised --min-class-count."
        )
    elif settings["masked"]:
        remedy = "Even together, the sites have too few. More labels, or a lower --min-class-count, would keep them."
    else:
        remedy = (
            f"A site with fewer than {settings['min_class_count']} labels of a class keeps them. "
            "--masked counts them on the total, and --min-class-count 1 sends them all."
        )
    return f"Labels withheld: {named}{more}. {remedy}"


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"
