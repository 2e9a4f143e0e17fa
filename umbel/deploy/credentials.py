"""The coordinator's certificate, and each site's keys."""

import ipaddress
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from os import PathLike
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_ssh_public_key,
)

from umbel.errors import SettingsError
from umbel.exchange.privacy.keys import PUBLIC, keys
from umbel.files import atomic

LIFETIME = timedelta(days=5 * 365)
SITE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
PUBLIC_FILE = re.compile(rf"(ecdsa-sha2-\S+\s+\S+)\s+{PUBLIC}\s+([0-9a-f]{{64}})\s+(\S+)")


@dataclass(frozen=True)
class Member:
    """A site's public half: the key that admits it to Flower, and the one that its masks derive from."""

    name: str
    node_key: str  # An OpenSSH line.
    mask_key: str

    @classmethod
    def read(cls, path: Path) -> Member:
        text = path.read_text("utf-8-sig", "replace")
        if "private" in text.lower().partition("\n")[0][:40]:
            raise SettingsError(f"{path} is a private key, which must stay at its site. Give the .pub file.")
        try:
            if not (found := PUBLIC_FILE.fullmatch(text.strip())):
                raise ValueError("it does not hold the two public keys")
            node_key = load_ssh_public_key(" ".join(found[1].split()).encode())
        except (ValueError, UnsupportedAlgorithm) as error:
            raise SettingsError(f"{path} is not a .pub file from `umbel deploy key`: {error}.") from None
        line = node_key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
        return cls(site_name(found[3]), line, found[2])

    def write(self, folder: Path) -> Path:
        with atomic(path := folder / f"{self.name}.pub") as scratch:
            scratch.write_text(f"{self.node_key}\n{self.roster_line}", "utf-8")
        return path

    @property
    def roster_line(self) -> str:
        return f"{PUBLIC} {self.mask_key} {self.name}\n"

    @property
    def node_key_pem(self) -> bytes:
        """The form in which Flower keeps it."""
        public = load_ssh_public_key(self.node_key.encode())
        return public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def site_name(name: str) -> str:
    if not SITE_NAME.fullmatch(name):
        raise SettingsError(f"{name!r} cannot name a site. Use up to 40 ASCII letters, digits, - and _.")
    return name


def key(site: str, out: str | PathLike[str] = "keys") -> Path:
    """Make a site's private keys in the folder `out`, and return the file that holds their public halves."""
    name, folder = site_name(site), Path(out)
    if (folder / "node.key").exists():
        raise SettingsError(f"{folder} already holds a site's keys, which are never overwritten.")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with (folder / ".gitignore").open("a", encoding="utf-8") as ignored:
        ignored.write("\n*.key\n")
    _, public = keys("mask", folder)
    node = ec.generate_private_key(ec.SECP384R1())
    _write_secret(
        folder / "node.key", node.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    )
    node_key = node.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
    mask_key = public.read_text("utf-8").split()[1]
    public.unlink()
    return Member(name, node_key, mask_key).write(folder)


def write_certificates(folder: Path, host: str) -> None:
    """A private authority signs one certificate, for `host` and loopback. Its own key is then forgotten."""
    authority_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    authority_name, server_name = (
        x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"umbel {role}")])
        for role in ("authority", "coordinator")
    )
    now = datetime.now(UTC)

    def certificate(name: x509.Name, private: ec.EllipticCurvePrivateKey, *more: x509.ExtensionType) -> bytes:
        is_authority = private is authority_key
        builder = x509.CertificateBuilder(
            authority_name, name, private.public_key(), x509.random_serial_number()
        )
        builder = builder.not_valid_before(now - timedelta(days=1)).not_valid_after(now + LIFETIME)
        for extension in (
            x509.BasicConstraints(ca=is_authority, path_length=0 if is_authority else None),
            x509.KeyUsage(True, False, False, False, False, is_authority, False, False, False),
            x509.SubjectKeyIdentifier.from_public_key(private.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
            *more,
        ):
            builder = builder.add_extension(
                extension, isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            )
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(Encoding.PEM)

    names = x509.SubjectAlternativeName(map(_general_name, dict.fromkeys([host, "localhost", "127.0.0.1"])))
    usage = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH])
    folder.mkdir(0o700)
    (folder / "ca.crt").write_bytes(certificate(authority_name, authority_key))
    (folder / "server.crt").write_bytes(certificate(server_name, server_key, names, usage))
    _write_secret(
        folder / "server.key", server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _write_secret(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.touch(0o600)
        scratch.write_bytes(content)
