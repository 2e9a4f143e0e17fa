"""The context from which a party builds its image: this package, with the libraries pinned as they are here."""

import shutil
import tomllib
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import tomli_w
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from umbel.about import PACKAGE, VERSION
from umbel.deploy.requirements import for_image

TEMPLATES = Path(__file__).with_name("templates")
PYTHON = "3.14"  # As in the Dockerfile, whichever Python runs here.


def write_image(folder: Path) -> None:
    shutil.copytree(PACKAGE, folder / "umbel", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copyfile(TEMPLATES / "Dockerfile", folder / "Dockerfile")
    needs = for_image(map(str, _requirements("umbel", set())))
    project = {
        "name": "umbel",
        "version": VERSION,
        "dependencies": needs,
        "scripts": {"umbel": "umbel.cli.main:main"},
    }
    build = {"requires": ["hatchling"], "build-backend": "hatchling.build"}
    (folder / "pyproject.toml").write_text(
        tomli_w.dumps({"build-system": build, "project": project}), "utf-8"
    )
    (folder / "constraints.txt").write_text("".join(f"{pin}\n" for pin in _pins([*needs, "numba"])), "utf-8")


def version_of_image(folder: Path) -> str:
    return str(tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]["version"])


def _requirements(distribution: str, extras: set[str]) -> list[Requirement]:
    return [
        need
        for need in map(Requirement, metadata.requires(distribution) or [])
        if not need.marker
        or any(need.marker.evaluate({"extra": extra, "python_version": PYTHON}) for extra in {"", *extras})
    ]


def _pins(needs: list[str]) -> list[str]:
    """The installed version of each need, and of all that those need in turn."""
    pins, seen, waiting = set(), set(), list(map(Requirement, needs))
    while waiting:
        need = waiting.pop()
        if (entry := (canonicalize_name(need.name), frozenset(need.extras))) not in seen:
            seen.add(entry)
            with suppress(metadata.PackageNotFoundError):  # Inside an image, a few have been removed.
                pins.add(f"{entry[0]}=={metadata.version(need.name).partition('+')[0]}")
                waiting += _requirements(need.name, need.extras)
    return sorted(pins)
