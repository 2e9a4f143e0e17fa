"""Create a deployment, and add and revoke its sites. The files in `members/` are the record."""

import logging
from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from umbel.deploy.control import Control, NotRunningError
from umbel.deploy.coordinator import ROSTER_FILE, Coordinator, DeploymentOptions
from umbel.deploy.credentials import Member, key, site_name
from umbel.deploy.folders import MASKS_ON, write_coordinator, write_rosters, write_site
from umbel.errors import SettingsError
from umbel.files import check_writable

log = logging.getLogger(__name__)

type File = str | PathLike[str]
REVOKED = "unregistered"  # Flower's word.


def init(host: str, sites: Sequence[File], out: File = "deployment", **options: Any) -> Coordinator:
    """Write a folder for the coordinator and one for each site: a name, or the path of its own `.pub` file."""
    settings, folder = DeploymentOptions.parse({"host": host, **options}), Path(out).expanduser().resolve()
    if not sites or isinstance(sites, str):
        raise SettingsError("Give a list of one or more sites.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingsError(f"{folder} is not empty, and keys are never overwritten. Choose another --out.")
    check_writable(folder.parent)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".umbel-", dir=folder.parent) as scratch:
        draft = Coordinator(Path(scratch, "draft", "coordinator"), settings)
        draft.folder.parent.mkdir(0o700)
        write_coordinator(draft)
        for site in sites:
            _admit(draft, site)
        write_rosters(draft)
        draft.folder.parent.replace(folder)
    return Coordinator(folder / "coordinator", settings)


def add(site: File, folder: File | None = None) -> Path:
    """Admit one more site, and return the folder to send to it."""
    coordinator = Coordinator.find(folder)
    was_masked = coordinator.masked
    member = _admit(coordinator, site)
    _publish(coordinator)
    if coordinator.masked and not was_masked:
        log.warning("Runs are masked from now on. Every site.toml needs these lines:\n%s", MASKS_ON.strip())
    return coordinator.site_folder(member.name)


def revoke(site: str, folder: File | None = None) -> None:
    """Shut a site out. Its key can never join again."""
    coordinator = Coordinator.find(folder)
    was_masked, members = coordinator.masked, {member.name: member for member in coordinator.members}
    if site not in members:
        raise SettingsError(f"There is no site {site!r}. The sites are: {', '.join(members)}.")
    record = coordinator.folder / "members" / f"{site}.pub"
    record.rename(record.with_name(f"{site}.{members[site].mask_key[:8]}.revoked"))
    _publish(coordinator)
    if was_masked and not coordinator.masked:
        log.warning(
            "Too few sites are left for masks. They will refuse to run until another is added, or until "
            "each removes `key` and `roster` from its site.toml."
        )


def sync(folder: File | None = None) -> dict[str, int]:
    """Make the running SuperLink admit the members and nobody else. Returns each site's node id."""
    control = Control(coordinator := Coordinator.find(folder))
    members, nodes = {member.node_key_pem: member for member in coordinator.members}, control.nodes()
    for public in nodes.keys() - members.keys():
        if nodes[public].status != REVOKED:
            control.unregister(nodes[public].node_id)
    for public in members.keys() - nodes.keys():
        control.register(members[public])
    nodes = control.nodes()
    return {member.name: nodes[public].node_id for public, member in members.items()}


def status(folder: File | None = None) -> dict[str, str]:
    """Each site's state: online, offline, registered (it has never connected) or unregistered."""
    nodes = Control(coordinator := Coordinator.find(folder)).nodes()
    return {
        member.name: nodes[member.node_key_pem].status if member.node_key_pem in nodes else REVOKED
        for member in coordinator.members
    }


def _admit(coordinator: Coordinator, site: File) -> Member:
    records = coordinator.folder / "members"
    own = Member.read(Path(site)) if Path(site).suffix in (".pub", ".key") else None
    name = own.name if own else site_name(fspath(site))
    if name.lower() in (member.name.lower() for member in coordinator.members):
        raise SettingsError(f"There is already a site named {name!r}.")
    known = [Member.read(path) for path in records.iterdir() if path.suffix in (".pub", ".revoked")]
    for other in known:
        if own and (own.node_key == other.node_key or own.mask_key == other.mask_key):
            raise SettingsError(
                f"{site} has a key that {other.name!r} has used. The site must make new keys."
            )
    if (folder := coordinator.site_folder(name)).exists():
        raise SettingsError(f"{folder} exists, and is never overwritten. Move it away first.")
    write_site(folder, name, coordinator)
    member = own or Member.read(key(name, folder / "keys"))
    member.write(records)
    if own:
        log.info("%s brings its own keys, and must put them into its folder's keys/.", name)
    return member


def _publish(coordinator: Coordinator) -> None:
    write_rosters(coordinator)
    if coordinator.masked:
        log.warning("Every site needs the new %s before the next run.", coordinator.folder / ROSTER_FILE)
    try:
        sync(coordinator.folder)
    except NotRunningError:
        log.warning(
            "No coordinator is running on this machine. The change applies when this folder's starts."
        )
