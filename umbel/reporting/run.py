"""The page of a simulation, and of a deployed run, whose coordinator knows much less."""

from collections import Counter
from collections.abc import Iterator

from umbel.reporting.cells import Cell, Table, share_cell
from umbel.reporting.figures import MISSING, counted, duration, percent, size
from umbel.reporting.gains import MEASURES, answer, gain_cell
from umbel.reporting.page import Record, page
from umbel.reporting.terminal import withheld_text
from umbel.reporting.uploads import what_left

SCORES = {
    "AUC at sites": "auc_at_sites",
    "average precision at sites": "average_precision_at_sites",
    "accuracy at sites": "accuracy_at_sites",
    "macro-F1 at sites": "macro_f1_at_sites",
    "calibration error at sites": "calibration_error_at_sites",
    "accuracy on the full graph": "accuracy_full_graph",
}
CONFUSIONS = 10


def simulation_page(record: Record) -> str:
    data, settings, cells = record["data"], record["settings"], record["confusion"]["cells"]
    measure = record["gain"]["measure"] if record.get("gain") else "accuracy"
    return page(
        "run",
        data["name"],
        record,
        simulated=True,
        subtitle=f"{counted(data['nodes'], 'node')}, {counted(data['edges'], 'edge')} and "
        f"{counted(len(data['classes']), 'class')}, over {counted(settings['sites'], 'site')} "
        f"({settings['partition']}, seed {settings['seed']}).",
        answer=answer(record),
        figures={"for the whole job, with every site's readout": duration(record["seconds"]["exchange"])}
        | _traffic(record),
        cautions=list(_cautions(record)),
        methods=_methods(record["methods"]),
        measure=MEASURES[measure],
        sites=_sites(record["sites"], measure),
        where=record["confusion"]["where"],
        classes=_classes(cells, data["classes"]),
        confusions=_confusions(cells, data["classes"]),
        **what_left(record),
    )


def deployment_page(record: Record) -> str:
    share, tested = percent(record["accuracy_at_sites"]), counted(record["tested"], "test node")
    tallied = f"By their own tallies, {share}% of {tested} are right."
    return page(
        "run",
        "Deployed run",
        record,
        simulated=False,
        subtitle="What the coordinator knows. Each site keeps its predictions, and a page of its own.",
        answer=f"{counted(len(record['took_part']), 'site')} took part. {tallied if record['tested'] else ''}",
        figures=_traffic(record),
        cautions=list(_cautions(record)),
        **what_left(record),
    )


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
    if record.get("withheld"):
        yield withheld_text(record)
    if bare := sum(not site["labels"] for site in record.get("sites", ())):
        yield f"With no training labels, {counted(bare, 'site')} could only guess alone."


def _methods(methods: list[Record]) -> Table:
    shown = {title: key for title, key in SCORES.items() if any(m.get(key) is not None for m in methods)}
    chosen = Cell(methods[0]["name"], "chosen", "this run")
    rows = [
        (
            chosen if method is methods[0] else method["name"],
            *(percent(method[key]) for key in shown.values()),
        )
        for method in methods
    ]
    return Table(("method", *shown), rows)


def _sites(sites: list[Record], measure: str) -> Table:
    def scores(site: Record) -> tuple[str, ...]:
        if gain := site.get("gain"):
            return percent(gain["alone"]), percent(gain["federated"])
        if measure != "accuracy":
            return MISSING, MISSING
        return percent(site["accuracy_alone"]) if site["labels"] else "no labels", percent(site["accuracy"])

    rows: list[tuple[str | Cell, ...]] = [
        (
            Cell(site["name"], note="(attacker)" * site["attacker"]),
            *(f"{count:,}" for count in (site["nodes"], sum(site["labels"].values()), site["test_nodes"])),
            *scores(site),
            gain_cell(site.get("gain")),
        )
        for site in sites
    ]
    return Table(("site", "nodes", "labels", "test nodes", "alone", "federated", "gain"), rows)


def _classes(cells: list[list[int]], names: list[str]) -> Table:
    actual, predicted, right = Counter[int](), Counter[int](), Counter[int]()
    for true, guess, count in cells:
        actual[true] += count
        predicted[guess] += count
        right[true] += count * (true == guess)

    def share(part: int, whole: int) -> Cell:
        return share_cell(part / whole if whole else None)

    rows = [
        (
            name,
            f"{actual[index]:,}",
            share(right[index], predicted[index]),
            share(right[index], actual[index]),
        )
        for index, name in enumerate(names if cells else ())
    ]
    return Table(("class", "test nodes", "precision", "recall"), rows)


def _confusions(cells: list[list[int]], names: list[str]) -> Table:
    mistakes = sorted((cell for cell in cells if cell[0] != cell[1]), key=lambda cell: -cell[2])
    rows = [(names[true], names[guess], f"{count:,}") for true, guess, count in mistakes[:CONFUSIONS]]
    return Table(("true class", "labelled as", "test nodes"), rows, (0, 1))
