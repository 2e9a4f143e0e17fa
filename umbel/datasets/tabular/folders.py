"""Which file in a folder holds the nodes, which the edges, and which the features."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from umbel.datasets.tabular.formats import TABLES, WORKBOOKS, read_table, sheet_names
from umbel.datasets.tabular.headers import column_name, find_ends, find_id
from umbel.datasets.tabular.layout import suffix
from umbel.datasets.tabular.table import Database
from umbel.errors import DataError

log = logging.getLogger(__name__)

MATRICES = (".npy", ".npz", ".mtx")
WORDS = {
    "edges": {"edge", "edges", "edgelist", "links", "relationships", "rels", "cites"},
    "features": {"features", "feature", "feats", "feat", "embeddings", "x"},
    "nodes": {"node", "nodes", "nodelist", "vertices", "content"},
}
NOT_DATA = {"readme", "license", "licence", "notes", "requirements", "predictions", "partition"}
# How sure a file's role is.
EXACT_NAME, WORD_IN_NAME, HEADER, GUESS = range(4)


def find_files(db: Database, folder: Path, given: dict[str, Path], key: str | None) -> dict[str, Path]:
    """The file of each role that the folder fills. Roles in `given` are settled already."""
    taken = {path.resolve() for path in given.values()}
    files = [path for path in data_files(folder, (*TABLES, *MATRICES)) if path.resolve() not in taken]
    by_name = {path: _role_by_name(path) for path in files}
    found = dict(given)
    _take_best(found, by_name, folder)
    spare = [path for path in files if by_name[path] is None and suffix(path) in TABLES]
    if not found.keys() >= {"nodes", "edges"}:  # Only now is any file opened.
        by_content = {path: role_by_header(db, path, key) for path in spare}
        _take_best(found, by_content, folder)
        if len(missing := [role for role in ("edges", "nodes") if role not in found]) == 1 or len(spare) == 1:
            unclear = [path for path in spare if by_content[path] is None]
            _take_best(found, {path: (role, GUESS) for path in unclear for role in missing[:1]}, folder)
    if "nodes" not in found and "features" in found and suffix(found["features"]) in TABLES:
        found["nodes"] = found.pop("features")
    if found and (unread := [path.name for path in files if path not in found.values()]):
        log.info("%s: not read: %s.", folder, ", ".join(unread[:8]))
    return found


def data_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if path.is_file()
        and suffix(path) in suffixes
        and not path.name.startswith((".", "~$"))
        and not NOT_DATA.intersection(_words(path)[:1])
    )


def role_by_header(db: Database, path: Path, key: str | None) -> tuple[str, int] | None:
    if suffix(path) in WORKBOOKS and {"nodes", "edges"} <= set(sheet_names(path)):
        return "graph", HEADER
    try:
        names = read_table(db, path, key=key).columns
    except DataError:
        return None  # If the file is chosen all the same, its fault is reported then.
    if find_ends(names):
        return "edges", HEADER
    if names.keys() >= {"prediction", "confidence"} or names.keys() == {"id", "site"}:
        return "other", HEADER
    if find_id(names) or "label" in names or column_name(key or "") in names:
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
