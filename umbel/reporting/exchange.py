"""The report of a simulation, and of a deployed run, whose coordinator knows much less."""

from collections.abc import Iterator, Mapping
from typing import Any

from umbel.reporting.confusion import confusion_picture
from umbel.reporting.figures import MISSING, counted, duration, percent, points, size
from umbel.reporting.map import map_picture
from umbel.reporting.markup import Html, tag
from umbel.reporting.page import BAD, GOOD, bar, colour, legend, page, section, table, tiles, warnings

Record = Mapping[str, Any]
SCORES = {
    "accuracy at sites": "accuracy_at_sites",
    "macro-F1 at sites": "macro_f1_at_sites",
    "calibration error at sites": "calibration_error_at_sites",
    "accuracy on the full graph": "accuracy_full_graph",
    "macro-F1 on the full graph": "macro_f1_full_graph",
}
CLASSES_SIDE_BY_SIDE = 15  # With more, the map and the matrix each need the page's whole width.


def simulation_page(record: Record, layout: Record | None) -> Html:
    data, settings = record["data"], record["settings"]
    classes = data["classes"]
    subtitle = (
        f"{counted(data['nodes'], 'node')}, {counted(data['edges'], 'edge')} and {counted(len(classes), 'class')}, "
        f"over {counted(settings['sites'], 'site')} ({settings['partition']}, seed {settings['seed']})."
    )
    figures = {
        "accuracy at sites": _share(record["accuracy_at_sites"]),
        "accuracy on the full graph": _share(record["accuracy_full_graph"]),
        **_traffic(record),
        "of compute": duration(record["seconds"]["compute"]),
    }
    scores = [
        (method["name"], *(percent(method[key]) for key in SCORES.values())) for method in record["methods"]
    ]
    pictures = [_map(layout, classes) if layout else None, _confusion(record["confusion"], classes)]
    return page(
        data["name"],
        subtitle,
        record,
        tiles(figures),
        warnings(_cautions(record)),
        section(
            "Methods",
            "In percent. At sites, each site labels its own test nodes from its own subgraph. "
            "On the full graph, the model labels the complete graph, using no labels there.",
            table(["", *SCORES], scores),
        ),
        _sites(record["sites"], classes),
        tag("div", pictures, class_="pair" if len(classes) <= CLASSES_SIDE_BY_SIDE else None),
        _uploads(record),
    )


def deployment_page(record: Record) -> Html:
    figures = {"accuracy, from the sites' tallies": _share(record["accuracy_at_sites"]), **_traffic(record)}
    subtitle = f"{counted(len(record['took_part']), 'site')} took part. Their predictions stay with them."
    return page(
        "Deployed run", subtitle, record, tiles(figures), warnings(_cautions(record)), _uploads(record)
    )


def _share(value: float | None) -> str:
    return MISSING if value is None else f"{percent(value)}%"


def _traffic(record: Record) -> dict[str, str]:
    return {
        f"uploaded, in {counted(record['rounds'], 'round')}": size(record["upload_bytes"]),
        "sent back": size(record["download_bytes"]),
    }


def _cautions(record: Record) -> Iterator[str]:
    if record["settings"].get("partition") == "dirichlet" and not record["settings"]["unseen"]:
        yield "This partition is drawn from test labels too, which flatters scores. See --unseen."
    if record["left_out"]:
        yield f"Left out: {counted(len(record['left_out']), 'site')}. The last table says why."
    if record["flagged"]:
        yield f"These sites disagree sharply with their peers: {', '.join(record['flagged'])}."


def _sites(sites: list[Record], classes: list[str]) -> Html:
    colours = {name: colour(index) for index, name in enumerate(classes)}
    most = max(sum(site["labels"].values()) for site in sites) or 1
    gains = [None if s["accuracy_alone"] is None else s["accuracy"] - s["accuracy_alone"] for s in sites]
    reach = 2 * max(0.05, *(abs(gain or 0) for gain in gains))
    rows = [
        (
            site["name"] + " (attacker)" * site["attacker"],
            f"{site['nodes']:,}",
            bar(
                (count / most, colours[name], f"{name}: {count:,}") for name, count in site["labels"].items()
            ),
            f"{site['test_nodes']:,}",
            percent(site["accuracy_alone"]),
            percent(site["accuracy"]),
            MISSING if gain is None else points(gain),
            (gain and bar([(0.5 + min(gain, 0) / reach, "none", None), _gain_block(gain, reach)])) or None,
        )
        for site, gain in zip(sites, gains, strict=True)
    ]
    header = ["site", "nodes", "training labels by class", "test nodes", "alone", "federated", "gain", ""]
    note = (
        "What each site holds, and its accuracy in percent on its own test nodes, alone and with the model."
    )
    if known := [gain for gain in gains if gain is not None]:
        better, worse = sum(gain > 0 for gain in known), sum(gain < 0 for gain in known)
        note += f" Of {counted(len(known), 'site')}, {better:,} did better than alone and {worse:,} worse."
    return section("Sites", note, legend(colours), table(header, rows, text=(0, 2)))


def _gain_block(gain: float, reach: float) -> tuple[float, str, None]:
    return abs(gain) / reach, GOOD if gain > 0 else BAD, None


def _map(layout: Record, classes: list[str]) -> Html:
    note = (
        "A linear map that sets the global prototypes (diamonds) on a ring, and is squeezed outside it. "
        f"Circles are the local prototypes of {counted(layout['sites'], 'site')}, "
        f"and dots are {len(layout['nodes']):,} of their nodes, by true class."
    )
    unsent = "" if layout["sent"] else " This strategy sends no prototypes; they are here to place the nodes."
    return section("Map", note + unsent, map_picture(layout, classes))


def _confusion(confusion: Record, classes: list[str]) -> Html:
    if not confusion["cells"]:
        return section("Confusion matrix", "There are no test labels to compare with.")
    note = f"Test nodes {confusion['where']}. Rows are true classes, and shade is the share of the row."
    return section("Confusion matrix", note, confusion_picture(confusion["cells"], classes))


def _uploads(record: Record) -> Html:
    sizes, left_out = record["upload_bytes_by_site"], record["left_out"]
    sites = record.get("sites") or [{"name": name} for name in sorted({*sizes, *left_out})]
    header = ["site", "bytes sent", "the server"] + ["classes sent", "classes withheld"] * ("sites" in record)
    rows = [
        (
            name := site["name"],
            f"{sizes.get(name, 0):,}",
            f"left it out: {left_out[name]}" if name in left_out else "used it",
            *_classes_sent(site),
        )
        for site in sites
    ]
    return section("What left each site", _contents(record), table(header, rows, text=(0, 2, 3, 4)))


def _classes_sent(site: Record) -> tuple[str, ...]:
    if "withheld" not in site:
        return ()
    held = {name: f"{name} ({count:,})" for name, count in site["labels"].items()}
    sent = [text for name, text in held.items() if name not in site["withheld"]]
    return ", ".join(sent) or MISSING, ", ".join(held[name] for name in site["withheld"]) or MISSING


def _contents(record: Record) -> str:
    settings = record["settings"]
    what = record.get("sent", f"What '{settings['strategy']}' computes for each class")
    noise = f", with noise for ε = {settings['epsilon']:g}" if settings["epsilon"] else ""
    masks = ", under masks that hide all but the sum over sites" if settings["masked"] else ""
    tally = "" if settings["epsilon"] else " Afterwards, two totals: test nodes, and how many were right."
    return f"{what}{noise}{masks}.{tally}"
