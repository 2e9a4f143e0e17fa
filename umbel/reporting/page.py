"""What every page has: a title, and at its end all that is needed to repeat the run."""

from collections.abc import Mapping
from typing import Any

from umbel.reporting.cells import Table
from umbel.reporting.templating import render

Record = Mapping[str, Any]


def page(template: str, title: str, record: Record, /, **context: object) -> str:
    given = {**record["settings"], **{f"{name} version": v for name, v in record["versions"].items()}}
    rows = [
        (name.replace("_", "-"), str(value)) for name, value in given.items() if value not in (None, "", [])
    ]
    return render(f"{template}.html", title=title, settings=Table(("name", "value"), rows, (0, 1)), **context)
