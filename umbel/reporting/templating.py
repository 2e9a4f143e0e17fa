"""The Jinja environment of every page. Whatever a template does not write itself is text, and is escaped.

Templates end in `.md` only because a Flower bundle carries no `.html` or `.svg` file.
"""

import re
from functools import cache
from pathlib import Path

import jinja2

from umbel.reporting import figures

# Characters that XML or UTF-8 cannot hold, and those that would reverse the text around them.
UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
FILTERS = ("percent", "points", "size", "duration", "counted")


def render(template: str, **context: object) -> str:
    return UNPRINTABLE.sub("\ufffd", _environment().get_template(f"{template}.md").render(context))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(figures, name) for name in FILTERS}
    return environment
