"""A benchmark's accuracy against its time and its traffic."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from math import ceil, floor, log10
from typing import Any

from umbel.reporting.figures import clipped, counted, duration, percent, size
from umbel.reporting.markup import Html, tag
from umbel.reporting.page import FAINT, RULE, colour, picture
from umbel.reporting.tables import TITLES, label, title_of

Record = Mapping[str, Any]
LEFT, TOP, WIDTH, HEIGHT, GAP, LINE = 44, 44, 330, 300, 28, 19
AXES = {"seconds": duration, "traffic": size}
MOST_NAMED = HEIGHT // LINE  # With more rows than fit beside the plot, only their methods are named.


def frontier_picture(record: Record) -> Html:
    """A dot for each row that has a figure on every graph. Each name is level with its dots, or joined to them."""
    shown = [name for name in record["grid"]["show"] if "accuracy" in name]
    measure = next(
        (m for m in (*shown, "accuracy_at_sites", "accuracy_full_graph") if _rows(record, m)), None
    )
    if not measure:
        return picture(
            600, 40, "No results", tag("text", "No method has an accuracy on every graph.", x=10, y=24)
        )
    rows = sorted(_rows(record, measure), key=lambda row: -_mean(row, measure))
    low, high = 100 * _mean(rows[-1], measure), 100 * _mean(rows[0], measure)
    step = next(step for step in (1, 2, 5, 10, 20) if high - low <= 8 * step)
    ticks = range(step * ceil(low / step) - step, step * floor(high / step) + step + 1, step)
    heights = [
        TOP + HEIGHT * (ticks[-1] - 100 * _mean(row, measure)) / (ticks[-1] - ticks[0]) for row in rows
    ]
    methods = list(dict.fromkeys(row["method"] for row in record["summary"]))
    colours = [colour(methods.index(row["method"])) for row in rows]

    graphs = record["graphs"]
    scope = f"mean of {counted(len(graphs), 'graph')}" if len(graphs) > 1 else graphs[0]
    right = LEFT + 2 * WIDTH + GAP
    marks = [tag("text", f"{TITLES[measure]} ({scope})", x=LEFT - 24, y=22, font_size=14, font_weight=600)]
    for tick in ticks:
        y = TOP + HEIGHT * (ticks[-1] - tick) / (ticks[-1] - ticks[0])
        marks.append(tag("text", tick, x=LEFT - 8, y=y + 4, text_anchor="end", fill=FAINT))
        marks.append(tag("path", d=f"M{LEFT} {y:.1f}h{WIDTH}m{GAP} 0h{WIDTH}", stroke=RULE))
    marks += _names(rows, heights, colours, measure, right)
    for panel, (cost, written) in enumerate(AXES.items()):
        left = LEFT + panel * (WIDTH + GAP)
        marks += _panel(rows, heights, colours, cost, written, left)
        marks.append(
            tag("text", title_of(cost, record), x=left + WIDTH / 2, y=TOP + HEIGHT + 38, text_anchor="middle")
        )
    return picture(right + 330, TOP + HEIGHT + 50, "Accuracy against time and traffic", marks)


def _rows(record: Record, measure: str) -> list[Record]:
    return [row for row in record["summary"] if row["measures"][measure]["overall"]]


def _mean(row: Record, measure: str) -> float:
    return row["measures"][measure]["overall"]["mean"]


def _panel(
    rows: Sequence[Record],
    heights: Sequence[float],
    colours: Sequence[str],
    cost: str,
    written: Callable[[float], str],
    left: float,
) -> Iterator[Html]:
    """One logarithmic axis. A cost of zero is drawn hollow, at its left end."""
    costs = [_mean(row, cost) if row["measures"][cost]["overall"] else None for row in rows]
    powers = [log10(value) for value in costs if value] or [0]
    high = ceil(max(powers) + 0.1)
    low = min(floor(min(powers) - 0.2), high - 2)  # Two labels at least, or the scale could not be read.
    for power in range(low, high + 1):
        x = left + WIDTH * (power - low) / (high - low)
        yield tag("path", d=f"M{x:.1f} {TOP}v{HEIGHT}", stroke=RULE)
        if power > low or 0 in costs:  # A longer label at the left end would run into the other panel's.
            text = written(10.0**power) if power > low else "0"
            yield tag("text", text, x=x, y=TOP + HEIGHT + 18, text_anchor="middle", fill=FAINT)
    for row, value, y, ink in zip(rows, costs, heights, colours, strict=True):
        if value is None:
            continue
        x = left + (WIDTH * (log10(value) - low) / (high - low) if value else 0)
        look = {"fill": ink, "stroke": "white"} if value else {"fill": "white", "stroke": ink}
        yield tag("circle", tag("title", f"{label(row)}: {written(value)}"), cx=x, cy=y, r=6, **look)


def _names(
    rows: Sequence[Record], heights: Sequence[float], colours: Sequence[str], measure: str, right: float
) -> Iterator[Html]:
    named: dict[str, tuple[float, str]] = {}
    for row, y, ink in zip(rows, heights, colours, strict=True):
        few = len(rows) <= MOST_NAMED
        named.setdefault(f"{percent(_mean(row, measure))}  {label(row)}" if few else row["method"], (y, ink))
    level = float(TOP - LINE)
    for place, (name, (y, ink)) in enumerate(list(named.items())[:MOST_NAMED]):
        below = min(len(named), MOST_NAMED) - place - 1
        level = min(max(y, level + LINE), TOP + HEIGHT - below * LINE)
        leader = f"M{LEFT} {y:.1f}H{right}L{right + 18} {level:.1f}"
        yield tag("path", d=leader, fill="none", stroke=ink, stroke_opacity=0.45, stroke_dasharray="2 3")
        yield tag(
            "text", clipped(name, 34), x=right + 22, y=level + 4, fill=ink, font_size=13, font_weight=600
        )
