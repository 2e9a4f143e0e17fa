"""Which file in a folder holds the nodes, which the edges, and which the features."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from umbel.datasets.options import DataOptions
from umbel.datasets.tabular.beside import MATRICES, is_feature_json
from umbel.datasets.tabular.formats import TABLES, WORKBOOKS, column_names, sheet_names
from umbel.datasets.tabular.headers import column_name, find_ends, find_id
from umbel.datasets.tabular.neo4j import APOC
from umbel.datasets.tabular.table import Database
from umbel.datasets.tabular.text import is_prose, suffix
from umbel.errors import DataError

log = logging.getLogger(__name__)

ADJACENCY = {"adj", "adjacency", "adjlist"}
WORDS = {
    "edges": {"edge", "edges", "edgelist", "links", "relationships", "rels", "cites", "sif"},
    "features": {"features", "feature", "feats", "feat", "embeddings", "x"},
    "nodes": {"node", "nodes", "nodelist", "vertices", "content"},
}
NOT_DATA = {"readme", "license", "licence", "notes", "requirements", "predictions", "partition"}
# How sure a file's role is.
EXACT_NAME, WORD_IN_NAME, HEADER, GUESS = range(4)


def find_files(db: Database, folder: Path, given: dict[str, Path], options: DataOptions) -> dict[str, Path]:
    """The file of each role that the folder fills. Roles in `given` are settled already."""
    taken, found = {path.resolve() for path in given.values()}, dict(given)
    files = [
        path
        for path in data_files(folder, (*TABLES, *MATRICES, ".adjlist"))
        if path.resolve() not in taken and (suffix(path) != ".json" or is_feature_json(path))
    ]
    by_name = {path: _role_by_name(path) for path in files}
    for path, role in by_name.items():  # Predictions may have been saved as nodes_scored.csv.
        if role == ("nodes", WORD_IN_NAME) and role_by_header(db, path, options) == ("other", HEADER):
            by_name[path] = ("other", HEADER)
    _take_best(found, by_name, folder)
    if found.keys() >= {"nodes", "edges"}:
        return found

    matrices = [path for path in files if by_name[path] is None and ADJACENCY.intersection(_words(path))]
    spare = [
        path for path in files if by_name[path] is None and suffix(path) in TABLES and path not in matrices
    ]
    spare = [path for path in spare if suffix(path) != ".txt" or not is_prose(path, db.encoding)]
    by_content = {path: role_by_header(db, path, options) for path in spare}
    _take_best(found, by_content | dict.fromkeys(matrices, ("edges", GUESS)), folder)
    if "graph" in found:
        return found
    if len(missing := [role for role in ("edges", "nodes") if role not in found]) == 1 or len(spare) == 1:
        unclear = [path for path in spare if by_content[path] is None]
        _take_best(found, {path: (role, GUESS) for path in unclear for role in missing[:1]}, folder)
    if "nodes" not in found and "features" in found and suffix(found["features"]) in TABLES:
        found["nodes"] = found.pop("features")
    return found


def data_files(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if path.is_file()
        and (suffixes is None or suffix(path) in suffixes)
        and not path.name.startswith((".", "~$"))
        and not NOT_DATA.intersection(_words(path)[:1])
    )


def left_unread(folder: Path, read: Collection[Path]) -> tuple[str, ...]:
    """The folder's other files. Those that seem to hold features or labels earn a warning."""
    taken = {path.resolve() for path in read}
    others = [path for path in data_files(folder) if path.resolve() not in taken]
    for path in others:
        is_features = _role_by_name(path) in (("features", EXACT_NAME), ("features", WORD_IN_NAME))
        if (is_features and suffix(path) in TABLES) or suffix(path) in (".npy", ".mtx"):
            log.warning("%s was not read. If it holds the features, pass --features %s.", path, path.name)
        elif is_features or _words(path)[:-1] in (["labels"], ["label"], ["classes"]):
            log.warning("%s was not read. If it is needed, add its columns to the node table.", path)
    return tuple(path.name for path in others)


def role_by_header(db: Database, path: Path, options: DataOptions) -> tuple[str, int] | None:
    if suffix(path) in WORKBOOKS and {"nodes", "edges"} <= set(sheet_names(path)):
        return "graph", HEADER
    try:
        names = set(column_names(db, path, options.id))
    except DataError:
        return None  # If the file is chosen all the same, its fault is reported then.
    if names >= APOC and suffix(path) == ".csv":
        return "graph", HEADER
    if find_ends(names) or column_name(options.source or "") in names:
        return "edges", HEADER
    if names >= {"prediction", "confidence"} or names == {"id", "site"}:
        return "other", HEADER
    if find_id(names) or "label" in names or column_name(options.id or "") in names:
        return "nodes", HEADER
    return ("nodes", HEADER) if {"label", "labels", "classes"}.intersection(_words(path)) else None


def _role_by_name(path: Path) -> tuple[str, int] | None:
    words = _words(path)
    for role, known in WORDS.items():
        if suffix(path) in MATRICES and role != "features":
            continue
        if words[:-1] == [role] or (role == "features" and words[:-1] == ["x"]):
            return role, EXACT_NAME
        if (known - {"x"}).intersection(words):
            return role, WORD_IN_NAME
    return None


def _take_best(found: dict[str, Path], roles: dict[Path, tuple[str, int] | None], folder: Path) -> None:
    ranked: defaultdict[tuple[str, int], list[Path]] = defaultdict(list)
    for path, role in roles.items():
        if role and role[0] != "other":
            ranked[role].append(path)
    for (name, _), paths in sorted(ranked.items()):
        if name not in found and len(paths) > 1:
            fix = "Pass one of them as the data." if name == "graph" else f"Choose one with --{name}."
            raise DataError(f"{folder}: the {name} could be in {' or '.join(p.name for p in paths)}. {fix}")
        found.setdefault(name, paths[0])


def _words(path: Path) -> list[str]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.name).lower().removesuffix(".gz")
    return re.findall(r"[^\W_]+", name)
