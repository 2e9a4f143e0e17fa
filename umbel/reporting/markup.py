"""HTML and SVG from function calls. Whatever these did not build is text, and is escaped."""

import re
from collections.abc import Iterable
from html import escape

# Characters that XML or UTF-8 cannot hold, and those that would reverse the text around them.
UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, *children: object, **attributes: object) -> Html:
    """An element. `class_` becomes `class`, and `font_size` becomes `font-size`. None is left out."""
    written = "".join(
        f' {key if key == "viewBox" else key.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{join(children)}</{name}>")


def join(content: object) -> Html:
    """Text, markup and nested lists of them, one after another."""
    if isinstance(content, Html):
        return content
    if isinstance(content, Iterable) and not isinstance(content, str):
        return Html("".join(map(join, content)))
    return Html("" if content is None else _escaped(content))


def _escaped(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else escape(UNPRINTABLE.sub("\ufffd", str(value)))
