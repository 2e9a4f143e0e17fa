"""The coordinator's folder: where the deployment is, and who belongs to it."""

import hashlib
import ipaddress
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

from pydantic import Field, field_validator, model_validator

from umbel.deploy.credentials import Member
from umbel.errors import SettingsError
from umbel.exchange.privacy.keys import FEWEST_SITES
from umbel.files import parse_toml
from umbel.options import Options

SETTINGS_FILE = "deployment.toml"
ROSTER_FILE = "roster.pub"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
HOST_NAME = re.compile(r"(?!-)[a-z0-9-]{1,63}(\.(?!-)[a-z0-9-]{1,63})*")


class DeploymentOptions(Options):
    host: str = Field(description="The name or address at which the sites reach the coordinator.")
    port: int = Field(8443, ge=1024, le=65535, description="The public port, which serves only the sites.")
    control_port: int = Field(8093, ge=1024, le=65535, description="Flower's own port, on loopback.")
    masks: bool = Field(
        True, description="Mask the uploads of three or more sites. A quorum or 'robust' needs --no-masks."
    )

    @field_validator("host")
    @classmethod
    def _is_host(cls, host: str) -> str:
        host = host.strip().lower()
        if re.fullmatch(r"[0-9.]+|[0-9a-f.]*:[0-9a-f.]*:[0-9a-f:.]*", host):
            return str(ipaddress.ip_address(host))
        if not HOST_NAME.fullmatch(host):
            raise ValueError("give a bare host name or IP address, with no scheme, port or path")
        return host

    @model_validator(mode="after")
    def _ports_differ(self) -> Self:
        if self.port == self.control_port:
            raise ValueError("The public port and the control port must differ.")
        return self

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_local(self) -> bool:
        return self.host in LOOPBACK


@dataclass(frozen=True)
class Coordinator:
    folder: Path
    options: DeploymentOptions

    @classmethod
    def find(cls, folder: str | PathLike[str] | None) -> Coordinator:
        """The coordinator in this folder or under it, or by default under the working directory."""
        start = Path(folder or ".").expanduser().resolve()
        for place in (start, start / "coordinator", start / "deployment" / "coordinator"):
            if (path := place / SETTINGS_FILE).is_file():
                try:
                    return cls(place, DeploymentOptions.parse(parse_toml(path.read_text("utf-8-sig"))))
                except (ValueError, SettingsError) as error:
                    raise SettingsError(f"{path}: {error}") from None
        raise SettingsError(
            f"{start} holds no deployment. Name one with --folder, or run `umbel deploy init`."
        )

    @property
    def authority(self) -> Path:
        return self.folder / "tls" / "ca.crt"

    @property
    def members(self) -> list[Member]:
        return [Member.read(path) for path in sorted((self.folder / "members").glob("*.pub"))]

    @property
    def masked(self) -> bool:
        return self.options.masks and len(self.members) >= FEWEST_SITES

    @property
    def roster(self) -> bytes:
        return "".join(member.roster_line for member in self.members).encode()

    @property
    def roster_digest(self) -> str:
        """What `sha256sum` prints for a site's copy."""
        return hashlib.sha256(self.roster).hexdigest()

    def site_folder(self, name: str) -> Path:
        """Where a site's folder waits to be sent to it."""
        return self.folder.parent / "sites" / name
