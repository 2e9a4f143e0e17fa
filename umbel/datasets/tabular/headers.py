"""What a column's name says about its role."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

# In order of preference. Names that start with a colon are Neo4j's; `labelv` is TinkerPop's.
IDS = (":id", "id", "~id", "node_id", "node id", "nodeid", "node", "vertex")
CLASSES = ("label", "class", ":label", "~label", "labelv")
MASKS = ("train_mask", "val_mask", "test_mask")
NEVER_FEATURES = {*IDS, *CLASSES, *MASKS, "split", "site", "timeset"}
ENDS = (
    ("source", "target"),
    (":start", ":end"),
    ("src", "dst"),
    ("src", "dest"),
    ("source", "destination"),
    ("from", "to"),
    ("~from", "~to"),
    ("fromnode", "tonode"),
    ("node1", "node2"),
    ("node_1", "node_2"),
    ("id1", "id2"),
    ("id_1", "id_2"),
    ("head", "tail"),
    ("u", "v"),
)

_NEO4J_ROLE = re.compile(r".*(:(?:id|start_id|end_id|label|type))(?:\(.*\))?(?:\{.*\})?")
_NEO4J_TYPE = re.compile(r":(?:int|long|short|byte|float|double|boolean|char|string|date|datetime)(?:\[\])?$")
_UNNAMED = re.compile(r"unnamed: \d+|__index_level_\d+__|.*:ignore")


def fold(text: str) -> str:
    """Text without its letter case, its odd spacing or its choice of Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(1024)
def column_name(heading: str) -> str:
    """The name under which sites match a column. It is empty for a column that has none."""
    name = fold(heading)
    if role := _NEO4J_ROLE.fullmatch(name):
        return role[1]
    return "" if _UNNAMED.fullmatch(name) else _NEO4J_TYPE.sub("", name)


def find_id(names: Collection[str]) -> str | None:
    return next((name for name in IDS if name in names), None)


def find_ends(names: Collection[str]) -> tuple[str, str] | None:
    """The columns of an edge's source and target, which may be spelt `source_id` and `target_id`."""
    stems = {re.sub(r"[ _]?id$", "", name): name for name in names} | {name: name for name in names}
    pairs = ((a, b) for a, b in ENDS if a in stems and b in stems)
    # In id1, id2, id3, … each column is a node of a matrix.
    return next(((stems[a], stems[b]) for a, b in pairs if f"{b.removesuffix('2')}3" not in names), None)
