"""A run's result as plain text, which a terminal or a Flower log can show."""

from collections.abc import Mapping
from typing import Any

from umbel.errors import printable
from umbel.reporting.figures import counted, duration, percent
from umbel.reporting.gains import answer

CLASSES_NAMED = 10
COLUMNS = {  # By where a score is taken, its key and its heading.
    "at sites": {
        "auc_at_sites": "AUC",
        "average_precision_at_sites": "avg.prec.",
        "accuracy_at_sites": "accuracy",
        "macro_f1_at_sites": "macro-F1",
        "calibration_error_at_sites": "cal.error",
    },
    "full graph": {"accuracy_full_graph": "accuracy", "macro_f1_full_graph": "macro-F1"},
}
WIDTH = 11


def run_text(record: Mapping[str, Any]) -> str:
    """A simulation's methods side by side, or what a coordinator knows."""
    if "methods" not in record:
        tally = (
            f" {record['correct']:,} of {record['tested']:,} test nodes are right."
            if record["tested"]
            else ""
        )
        return printable(f"{', '.join(record['took_part'])} took part.{tally}")
    settings = record["settings"]
    data, seconds = record["data"], record["seconds"]
    lines = [
        f"{data['name']}: {data['nodes']:,} nodes and {len(data['classes'])} classes, "
        f"over {settings['sites']} sites ({settings['partition']}, seed {settings['seed']})",
        "",
        *_table(record["methods"]),
        "",
        answer(record),
        f"The whole job took {duration(seconds['exchange'])}, with every site's readout; "
        f"{duration(seconds['total'])} with loading, scoring and comparisons.",
        f"{record['upload_bytes']:,} bytes uploaded by {counted(len(record['took_part']), 'site')}.",
    ]
    if llm := record.get("llm"):
        tokens = llm["prompt_tokens"] + llm["completion_tokens"]
        lines.append(f"{counted(llm['calls'], 'LLM call')} at all the sites, with {tokens:,} tokens.")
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


def _table(methods: list[Mapping[str, Any]]) -> list[str]:
    """A column for each score that some method has."""
    shown = {
        where: {
            key: heading for key, heading in columns.items() if any(m.get(key) is not None for m in methods)
        }
        for where, columns in COLUMNS.items()
    }
    headings = {key: heading for columns in shown.values() for key, heading in columns.items()}
    rows = [
        ("", list(headings.values())),
        *((m["name"], [percent(m[key]) for key in headings]) for m in methods),
    ]
    first = max(len(name) for name, _ in rows)
    spans = "".join(where.center(WIDTH * len(columns)) for where, columns in shown.items() if columns)
    body = (name.ljust(first) + "".join(cell.rjust(WIDTH) for cell in cells) for name, cells in rows)
    return [f"{'':{first + 2}}{spans}".rstrip(), *body]
