"""Write each party's self-contained folder from the templates."""

import os
import platform
import shutil
from importlib import metadata
from pathlib import Path
from string import Template

import tomli_w
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from umbel.about import PACKAGE, VERSION
from umbel.deploy.coordinator import ROSTER_FILE, SETTINGS_FILE, Coordinator
from umbel.deploy.credentials import write_certificates
from umbel.files import atomic

TEMPLATES = Path(__file__).with_name("templates")
IMAGE_USER = 10001  # As in the Dockerfile.
FIRST_NODE_PORT = 9094
MASKS_OFF, MASKS_ON = (
    '# key = "keys/mask.key"\n# roster = "roster.pub"\n',
    'key = "keys/mask.key"\nroster = "roster.pub"\n',
)


class _Template(Template):
    delimiter = "@"  # Compose and nginx both give $ a meaning.


def write_coordinator(coordinator: Coordinator) -> None:
    folder, options = coordinator.folder, coordinator.options
    _start(folder, "members", "runs", "state/proxy")
    write_certificates(folder / "tls", options.host)
    (folder / SETTINGS_FILE).write_text(tomli_w.dumps(options.model_dump()), "utf-8")
    listen = [f"{'127.0.0.1' if options.is_local else '0.0.0.0'}:{options.port}"]
    if ":" in options.host:
        listen.append(f"[{'::1' if options.is_local else '::'}]:{options.port}")
    values = {**options.model_dump(), "listen": "\n        ".join(f"listen {at} ssl;" for at in listen)}
    _render("coordinator.yaml", folder / "compose.yaml", values)
    _render("nginx.conf", folder / "nginx.conf", values)


def write_site(folder: Path, name: str, coordinator: Coordinator, number: int) -> None:
    """Everything but the keys and the roster. `number` keeps apart the ports of sites on one machine."""
    _start(folder, "data", "keys", "out", "state")
    (folder / "state" / "ledger.sqlite").touch(0o600)  # A read-only key is refused where there is none.
    shutil.copyfile(coordinator.authority, folder / "ca.crt")
    values = {
        "name": name,
        "project": name.lower(),
        "address": coordinator.options.address,
        "node_port": FIRST_NODE_PORT + number,
        "network": "host" if coordinator.options.is_local else "bridge",
        "masks": MASKS_OFF.strip(),
    }
    _render("site.yaml", folder / "compose.yaml", values)
    _render("site.toml", folder / "site.toml", values)


def write_rosters(coordinator: Coordinator) -> None:
    """Put the roster in the coordinator's folder, and in those sites' folders that are still beside it.

    This turns a site's masks on, and never off: only the site itself may choose to reveal more.
    """
    sites = [coordinator.site_folder(member.name) for member in coordinator.members]
    roster, masked = coordinator.roster, coordinator.masked
    for folder in filter(Path.is_dir, [coordinator.folder, *sites]):
        with atomic(folder / ROSTER_FILE) as scratch:
            scratch.write_bytes(roster)
        if masked and (settings := folder / "site.toml").exists():
            with atomic(settings) as scratch:
                scratch.write_text(settings.read_text("utf-8").replace(MASKS_OFF, MASKS_ON), "utf-8")
        _hand_over(folder)


def _start(folder: Path, *subfolders: str) -> None:
    folder.mkdir(0o700, parents=True)
    (folder / ".gitignore").write_text("*\n")
    for name in subfolders:
        (folder / name).mkdir(0o700, parents=True)
    _write_image(folder / "image")


def _render(template: str, target: Path, values: dict[str, object]) -> None:
    user, group = _owner()
    common = {"user": f"{user}:{group}", "python": platform.python_version()}
    target.write_text(
        _Template((TEMPLATES / template).read_text("utf-8")).substitute(common | values), "utf-8"
    )


def _owner() -> tuple[int, int]:
    """Containers run as the folder's owner, who alone can read its secrets, but never as root."""
    return (os.getuid(), os.getgid()) if os.getuid() else (IMAGE_USER, IMAGE_USER)


def _hand_over(folder: Path) -> None:
    if os.getuid() == 0 and folder.stat().st_uid in (0, IMAGE_USER):
        for path in (folder, *folder.rglob("*")):
            if folder / "data" not in path.parents:
                os.chown(path, *_owner(), follow_symlinks=False)


def _write_image(folder: Path) -> None:
    """A build context: the package, and the versions of the libraries that are installed beside it here."""
    package = PACKAGE
    for source in (*package.rglob("*.py"), *TEMPLATES.iterdir()):
        target = folder / "umbel" / source.relative_to(package)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    shutil.copyfile(TEMPLATES / "Dockerfile", folder / "Dockerfile")
    needs = _requirements("umbel", set())
    for need in needs:
        need.extras -= {"simulation"}  # A deployment has no use for Ray.
    project = {
        "name": "umbel",
        "version": VERSION,
        "dependencies": list(map(str, needs)),
        "scripts": {"umbel": "umbel.cli.main:main"},
    }
    build = {"requires": ["hatchling"], "build-backend": "hatchling.build"}
    (folder / "pyproject.toml").write_text(
        tomli_w.dumps({"build-system": build, "project": project}), "utf-8"
    )
    (folder / "constraints.txt").write_text("".join(f"{pin}\n" for pin in _pins(needs)), "utf-8")


def _requirements(distribution: str, extras: set[str]) -> list[Requirement]:
    return [
        need
        for need in map(Requirement, metadata.requires(distribution) or [])
        if not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in {"", *extras})
    ]


def _pins(needs: list[Requirement]) -> list[str]:
    pins, seen, waiting = set(), set(), list(needs)
    while waiting:
        need = waiting.pop()
        if (entry := (canonicalize_name(need.name), frozenset(need.extras))) not in seen:
            seen.add(entry)
            pins.add(f"{entry[0]}=={metadata.version(need.name).partition('+')[0]}")
            waiting += _requirements(need.name, need.extras)
    return sorted(pins)
