"""The report of a benchmark."""

from collections.abc import Mapping
from typing import Any

from umbel.reporting.figures import counted
from umbel.reporting.frontier import frontier_picture
from umbel.reporting.markup import Html
from umbel.reporting.page import page, section, table, warnings
from umbel.reporting.tables import INTERVALS, failure_table, measure_tables


def benchmark_page(record: Mapping[str, Any]) -> Html:
    title, header, failures = failure_table(record)
    return page(
        record["grid"]["title"],
        f"{counted(len(record['runs']), 'run')} on {counted(len(record['graphs']), 'graph')}.",
        {**record, "settings": record["grid"]["settings"] | record["grid"]["methods"]},
        warnings([f"{counted(len(failures), 'run')} failed. The last table says why."] if failures else []),
        section(
            "Accuracy against time and traffic",
            "Up and to the left is better. Both axes of cost are logarithmic, and a hollow dot costs nothing.",
            frontier_picture(record),
        ),
        [section(name, INTERVALS, table(columns, rows)) for name, columns, rows in measure_tables(record)],
        section(title, "They run again next time.", table(header, failures, text=(0, 3)))
        if failures
        else None,
    )
