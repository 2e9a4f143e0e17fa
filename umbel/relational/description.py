"""An entity as the LLM sees it: its listed columns and its past, as of one cut-off."""

import numpy as np

from umbel.relational.forecast import ALWAYS, DAY, NO_ROW, Forecast, date_of

RECENT_ROWS = 3
OWN_CHARACTERS, OTHER_CHARACTERS = 1000, 120  # Of each cell.


def describe(forecast: Forecast, row: int, now: int) -> str:
    """The counts come before the recent rows, so that shortening takes the least useful part."""
    own = _cells(forecast, forecast.entity, row, now, OWN_CHARACTERS)
    lines, recent, entity = (
        [f"Today is {date_of(now)}.", f"A row of {forecast.entity}: {own}"],
        [],
        np.array([row]),
    )
    for link in forecast.links_to(forecast.entity):
        ever, lately = (link.count(entity, start, now)[0] for start in (ALWAYS, now - forecast.window))
        lines.append(
            f"Its {link.child} (by {link.column}): {ever} so far, {lately} in the last {forecast.window / DAY:g} days."
        )
        for child in link.latest(entity, now, RECENT_ROWS):
            parts = [_cells(forecast, link.child, child, now, OTHER_CHARACTERS)]
            for other in forecast.links_from(link.child):
                parent = other.parents[child]
                if other is not link and parent != NO_ROW and forecast.tables[other.parent].texts:
                    parts.append(_cells(forecast, other.parent, parent, now, OTHER_CHARACTERS))
            recent.append(f"In {link.child}: {'; '.join(filter(None, parts))}")
    return "\n".join([*lines, *recent])


def _cells(forecast: Forecast, name: str, row: int, now: int, limit: int) -> str:
    table = forecast.tables[name]
    if (time := table.times[row]) >= now:  # An earlier row can point at a later one.
        return ""
    cells = [] if time == ALWAYS else [f"{(now - time) // DAY} days old"]
    cells += [
        f"{column}: {values[row]:g}" for column, values in table.numbers.items() if not np.isnan(values[row])
    ]
    words = {**table.categories, **table.texts}
    return "; ".join(
        [*cells, *(f"{column}: {text[row][:limit]}" for column, text in words.items() if text[row])]
    )
