"""The map of nodes and prototypes. In the saved layout, the global prototypes lie on the unit circle."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import atan2, degrees, hypot
from typing import Any

from umbel.reporting.figures import clipped
from umbel.reporting.markup import Html, tag
from umbel.reporting.page import INK, LETTER, RULE, UPRIGHT_UP_TO, colour, picture

REACH = 1.75  # The whole plane outside the ring is drawn smoothly into this radius.
MOST_NAMES = 80


def map_picture(layout: Mapping[str, Any], classes: Sequence[str]) -> Html:
    unit = 110 if len(layout["global"]) <= 15 else 170
    names = [clipped(classes[label], 16) for _, _, label in layout["global"]]
    half = REACH * unit + 14 + LETTER * max(map(len, names), default=0)

    def place(x: float, y: float) -> tuple[int, int]:
        radius = max(hypot(x, y), 1)
        scale = unit * (REACH - (REACH - 1) * radius ** (-1 / (REACH - 1))) / radius
        return round(half + scale * x), round(half - scale * y)

    marks = [tag("circle", cx=half, cy=half, r=unit, fill="none", stroke=RULE)]
    dots = defaultdict(list)  # One path for each class is far smaller than an element for each node.
    for x, y, label in layout["nodes"]:
        dots[label].append("M{} {}h.1".format(*place(x, y)))
    for label, path in sorted(dots.items()):
        look = {"stroke": colour(label) if label >= 0 else "#b6bcc6", "stroke_linecap": "round"}
        marks.append(tag("path", d="".join(path), stroke_width=3.5, stroke_opacity=0.45, **look))
    anchors = {label: place(x, y) for x, y, label in layout["global"]}
    for x, y, label, site, count in layout["local"]:
        (cx, cy), ink = place(x, y), colour(label)
        if label in anchors:
            stalk = "M{} {}L{} {}".format(cx, cy, *anchors[label])
            marks.append(tag("path", d=stalk, stroke=ink, stroke_opacity=0.5))
        tip = tag("title", f"{classes[label]} at site {site}, from {count:,} labels")
        marks.append(tag("circle", tip, cx=cx, cy=cy, r=3.5, fill="white", stroke=ink, stroke_width=2))
    for (x, y, label), name in zip(layout["global"], names, strict=True):
        outline = "M{} {}m0-9l9 9-9 9-9-9z".format(*anchors[label])
        marks.append(tag("path", tag("title", classes[label]), d=outline, fill=colour(label), stroke=INK))
        if len(names) <= MOST_NAMES:
            marks.append(_name(name, colour(label), degrees(atan2(-y, x)), half, REACH * unit + 8))
    return picture(2 * half, 2 * half, "Map of nodes and prototypes", marks)


def _name(name: str, ink: str, angle: float, centre: float, radius: float) -> Html:
    """Along the ray from the centre, and never upside down."""
    left = abs(angle) > 90
    turn = f"translate({centre:g} {centre:g}) rotate({angle + 180 * left:.1f})"
    place = {"x": -radius if left else radius, "y": 4, "text_anchor": "end" if left else "start"}
    if len(name) <= UPRIGHT_UP_TO:
        turn += f" rotate({-angle - 180 * left:.1f} {place['x']} 0)"
    return tag("text", name, transform=turn, fill=ink, font_weight=600, **place)
