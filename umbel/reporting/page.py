"""The frame and the building blocks of every report. It has no script, and may load nothing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from umbel.reporting.markup import Html, tag

MOST_ROWS = 1000
LETTER = 8  # The room that a picture leaves for each character of a name.
UPRIGHT_UP_TO = 2  # In a picture, a name with more characters may be turned to fit.
INK, FAINT, RULE, GOOD, BAD = "#1d2430", "#667085", "#e3e6eb", "#1f7a5c", "#c4453c"
FONT = "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"
PALETTE = (
    *("#3568b8", "#e8832a", "#2f9e6e", "#d1495b", "#8560b5", "#22a3b8"),
    *("#c9a227", "#d86fb0", "#8a6248", "#56657a", "#7f9c22"),
)
HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
STYLE = Html(f"""
body {{ margin: 0; background: #f5f6f8; color: {INK}; font: 15px/1.5 {FONT}; }}
main {{ max-width: 1080px; margin: auto; padding: 32px 20px; }}
h1 {{ margin: 0; font-size: 28px; overflow-wrap: anywhere; }}
h2 {{ margin: 0; font-size: 18px; }}
p {{ margin: 2px 0 14px; color: {FAINT}; overflow-wrap: anywhere; }}
section, .tile {{ background: white; border: 1px solid {RULE}; border-radius: 10px; }}
section {{ margin-top: 16px; padding: 18px 20px; min-width: 0; }}
svg {{ display: block; width: 100%; height: auto; max-height: 820px; }}
summary {{ cursor: pointer; font-weight: 600; }}
.tiles, .pair {{ display: grid; gap: 0 16px; }}
.tiles {{ grid-template-columns: repeat(auto-fit, minmax(170px, 1fr)); gap: 16px; }}
.pair {{ grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); }}
.tile {{ padding: 12px 18px; color: {FAINT}; font-size: 13px; }}
.tile b {{ display: block; color: {INK}; font-size: 26px; }}
.warning {{ margin: 16px 0 0; padding: 10px 16px; border-radius: 10px; background: #fdf1dc; color: #6b4400; }}
.scroll {{ max-height: 640px; overflow: auto; }}
table {{ width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }}
th, td {{ padding: 5px 10px; border-bottom: 1px solid {RULE}; text-align: right; }}
td {{ white-space: nowrap; }}
th {{ position: sticky; top: 0; background: white; color: {FAINT}; font-weight: 500; vertical-align: bottom; }}
.text {{ text-align: left; white-space: normal; overflow-wrap: anywhere; min-width: 5em; }}
.prose {{ white-space: pre-wrap; }}
.bar {{ display: flex; height: 14px; min-width: 160px; }}
.bar i {{ display: block; }}
.legend {{ display: flex; flex-wrap: wrap; gap: 2px 14px; margin-bottom: 10px; font-size: 13px; }}
.legend span {{ overflow-wrap: anywhere; }}
.legend i {{ display: inline-block; width: 10px; height: 10px; margin-right: 5px; border-radius: 2px; }}
@media print {{ .scroll {{ max-height: none; }} }}
""")


def page(title: str, subtitle: str, record: Mapping[str, Any], *content: object) -> Html:
    """A whole report, which ends with what is needed to repeat the run."""
    given = {**record.get("settings", {}), **{f"{name} version": v for name, v in record["versions"].items()}}
    rows = [
        (name.replace("_", "-"), str(value)) for name, value in given.items() if value not in (None, "", [])
    ]
    details = tag(
        "details", tag("summary", "Settings and versions"), table(["name", "value"], rows, text=(0, 1))
    )
    body = tag("main", tag("h1", title), tag("p", subtitle), content, tag("section", details))
    head = tag("head", HEAD, tag("title", f"umbel: {title}"), tag("style", STYLE))
    return Html("<!doctype html>" + tag("html", head, tag("body", body), lang="en"))


def section(heading: str, note: str, *content: object) -> Html:
    return tag("section", tag("h2", heading), tag("p", note), content)


def tiles(figures: Mapping[str, str]) -> Html:
    cells = (tag("div", tag("b", figure), label, class_="tile") for label, figure in figures.items())
    return tag("div", cells, class_="tiles")


def warnings(messages: Iterable[str]) -> list[Html]:
    return [tag("p", message, class_="warning") for message in messages]


def table(header: Sequence[str], rows: Sequence[Sequence[object]], text: Sequence[int] = (0,)) -> Html:
    """The columns at the positions `text` hold words. The others hold numbers."""

    def line(kind: str, cells: Sequence[object]) -> Html:
        return tag(
            "tr", (tag(kind, cell, class_="text" if i in text else None) for i, cell in enumerate(cells))
        )

    body = tag("tbody", (line("td", row) for row in rows[:MOST_ROWS]))
    rest = len(rows) - MOST_ROWS
    more = tag("p", f"The run's files hold {rest:,} more rows.") if rest > 0 else None
    return tag("div", tag("table", tag("thead", line("th", header)), body), more, class_="scroll")


def bar(parts: Iterable[tuple[float, str, str | None]]) -> Html:
    """Blocks side by side, each from its share of the width, its colour and its tooltip."""
    blocks = (tag("i", style=f"width:{share:.2%};background:{fill}", title=tip) for share, fill, tip in parts)
    return tag("div", blocks, class_="bar")


def legend(colours: Mapping[str, str]) -> Html:
    keys = (tag("span", tag("i", style=f"background:{fill}"), name) for name, fill in colours.items())
    return tag("div", keys, class_="legend")


def colour(index: int) -> str:
    """Past the palette, steps of the golden angle keep neighbours apart."""
    if index < len(PALETTE):
        return PALETTE[index]
    return f"hsl({index * 137.5 % 360:.0f},55%,{(36, 50, 64)[index % 3]}%)"


def picture(width: float, height: float, description: str, *content: object) -> Html:
    """An SVG that also stands alone as a file."""
    look = {"font_family": FONT, "font_size": 12, "fill": INK, "role": "img", "aria_label": description}
    ground = tag("rect", width=width, height=height, fill="white")
    box = f"0 0 {width:g} {height:g}"
    return tag("svg", ground, content, xmlns="http://www.w3.org/2000/svg", viewBox=box, **look)
