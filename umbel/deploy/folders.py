"""Write each party's self-contained folder from the templates, and upgrade it."""

import os
import re
import shutil
import tomllib
from datetime import date
from pathlib import Path
from string import Template
from tempfile import mkdtemp

import tomli_w

from umbel.deploy.coordinator import LOOPBACK, ROSTER_FILE, SETTINGS_FILE, Coordinator
from umbel.deploy.credentials import site_name, write_certificates
from umbel.deploy.image import PYTHON, TEMPLATES, write_image
from umbel.deploy.site import SITE_FILE
from umbel.errors import SettingsError
from umbel.files import File, atomic

IMAGE_USER = 10001  # As in the Dockerfile.
COMPOSE_FILE = "compose.yaml"
LEDGER_FILE = "state/ledger.sqlite"  # A read-only masking key is refused where there is none.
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
    _write_coordinator_services(coordinator)


def write_site(folder: Path, name: str, coordinator: Coordinator) -> None:
    """Everything but the keys and the roster."""
    _start(folder, "data", "keys", "out", "state")
    (folder / LEDGER_FILE).touch(0o600)
    shutil.copyfile(coordinator.authority, folder / "ca.crt")
    _render(SITE_FILE, folder / SITE_FILE, name=name, masks=MASKS_OFF.strip())
    _write_site_services(folder, name, coordinator.options.address)


def write_rosters(coordinator: Coordinator) -> None:
    """Put the roster in the coordinator's folder, and in those sites' folders that are still beside it.

    This turns a site's masks on, and never off: only the site itself may choose to reveal more.
    """
    roster, masked = coordinator.roster, coordinator.masked
    for folder in (coordinator.folder, *_sites_beside(coordinator)):
        with atomic(folder / ROSTER_FILE) as scratch:
            scratch.write_bytes(roster)
        if masked and (settings := folder / SITE_FILE).exists():
            with atomic(settings) as scratch:
                scratch.write_text(settings.read_text("utf-8").replace(MASKS_OFF, MASKS_ON), "utf-8")
        _hand_over(folder)


def upgrade(folder: File | None = None) -> list[Path]:
    """Give a site's or a coordinator's folder the umbel that is installed here, and return the folders changed.

    Keys, settings, data and records stay. What is replaced is kept in the folder, under `replaced/`.
    """
    if ((site := Path(folder or ".").expanduser().resolve()) / SITE_FILE).is_file():
        _upgrade_site(site)
        return [site]
    coordinator = Coordinator.find(folder)
    _set_aside(coordinator.folder, COMPOSE_FILE, "nginx.conf")
    _write_coordinator_services(coordinator)
    for site in (sites := _sites_beside(coordinator)):
        _upgrade_site(site)
    return [coordinator.folder, *sites]


def _upgrade_site(folder: Path) -> None:
    compose, text = (folder / COMPOSE_FILE).read_text("utf-8"), (folder / SITE_FILE).read_text("utf-8-sig")
    try:
        name = tomllib.loads(text).get("name")
    except ValueError as error:
        raise SettingsError(f"{folder / SITE_FILE}: {error}") from None
    address = re.search(r'(?:--superlink=|join, ")([\w.:\[\]-]+)', compose)
    heading = re.search(r"# The site (\S+)\.", compose)
    if not address:
        raise SettingsError(f"{folder / COMPOSE_FILE} no longer names the coordinator as it was written.")
    if not name:  # Release 0.1.0 wrote no name, and made the ledger at its first use.
        if not heading:
            raise SettingsError(f'Put the site\'s name at the top of {folder / SITE_FILE}: name = "north".')
        name = site_name(heading[1])
        (folder / LEDGER_FILE).touch(0o600)
        with atomic(folder / SITE_FILE) as scratch:
            scratch.write_text(f'name = "{name}"\n{text}', "utf-8")
    name = site_name(str(name))
    _set_aside(folder, COMPOSE_FILE)
    _write_site_services(folder, name, address[1])


def _set_aside(folder: Path, *files: str) -> None:
    """Keep these files and the image's context, any of which the party may have edited."""
    (folder / "replaced").mkdir(exist_ok=True)
    kept = Path(mkdtemp(prefix=f"{date.today()}-", dir=folder / "replaced"))
    for name in files:
        shutil.copy(folder / name, kept)
    if (folder / "image").exists():
        (folder / "image").rename(kept / "image")


def _write_coordinator_services(coordinator: Coordinator) -> None:
    folder, options = coordinator.folder, coordinator.options
    addresses = [f"{'127.0.0.1' if options.is_local else '0.0.0.0'}:{options.port}"]
    if ":" in options.host:
        addresses.append(f"[{'::1' if options.is_local else '::'}]:{options.port}")
    listen = "\n        ".join(f"listen {address} ssl;" for address in addresses)
    _render("nginx.conf", folder / "nginx.conf", listen=listen, **options.model_dump())
    _write_services("coordinator.yaml", folder, **options.model_dump())


def _write_site_services(folder: Path, name: str, address: str) -> None:
    network = "host" if address.rpartition(":")[0].strip("[]") in LOOPBACK else "bridge"
    _write_services("site.yaml", folder, name=name, project=name.lower(), address=address, network=network)


def _write_services(template: str, folder: Path, **values: object) -> None:
    user, group = _owner(folder)
    _render(template, folder / COMPOSE_FILE, user=f"{user}:{group}", python=PYTHON, **values)
    write_image(folder / "image")
    _hand_over(folder)


def _sites_beside(coordinator: Coordinator) -> list[Path]:
    return [site for member in coordinator.members if (site := coordinator.site_folder(member.name)).is_dir()]


def _start(folder: Path, *subfolders: str) -> None:
    folder.mkdir(0o700, parents=True)
    (folder / ".gitignore").write_text("*\n")
    for name in subfolders:
        (folder / name).mkdir(0o700, parents=True)


def _render(template: str, target: Path, **values: object) -> None:
    text = _Template((TEMPLATES / template).read_text("utf-8")).substitute(values)
    with atomic(target) as scratch:
        scratch.write_text(text, "utf-8")


def _owner(folder: Path) -> tuple[int, int]:
    """Containers run as the folder's owner, who alone can read its secrets, but never as root."""
    status = folder.stat()
    return (status.st_uid, status.st_gid) if status.st_uid else (IMAGE_USER, IMAGE_USER)


def _hand_over(folder: Path) -> None:
    """What root writes into a folder goes to the folder's owner."""
    if hasattr(os, "getuid") and os.getuid() == 0:
        owner = _owner(folder)
        for path in (folder, *folder.rglob("*")):
            if folder / "data" not in path.parents:
                os.chown(path, *owner, follow_symlinks=False)
