"""Sites' X25519 keys, and the roster of public halves that they exchange once, at set-up."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from umbel.errors import PolicyError, SettingsError
from umbel.exchange.privacy.ledger import MARK
from umbel.files import File, as_path, atomic

FEWEST_SITES = 3  # Of two sites, each could subtract its own upload from the sum.
PUBLIC, PRIVATE = "umbel-public-1", "umbel-private-1"


@dataclass(frozen=True)
class Keys:
    """One site's private key, and every site's public key by name. All are 32 bytes, in hex."""

    private: str = field(repr=False)
    roster: Mapping[str, str]

    def __post_init__(self) -> None:
        if len(self.roster) < FEWEST_SITES:
            raise PolicyError(
                f"Masks need {FEWEST_SITES} sites or more, and the roster has {len(self.roster)}."
            )
        if len(set(self.roster.values())) < len(self.roster):
            raise PolicyError("Two sites on the roster have the same key.")
        if _public(self.private) not in self.roster.values():
            raise PolicyError("This site's key is not on the roster.")

    @classmethod
    def read(cls, key: Path, roster: Path) -> Keys:
        members: dict[str, str] = {}
        for file in sorted(roster.glob("*.pub")) if roster.is_dir() else [roster]:
            for public, name in _read_lines(file, PUBLIC):
                if members.setdefault(name, public) != public:
                    raise SettingsError(f"{file} gives the site '{name}' a second key.")
        return cls(_read_lines(key, PRIVATE)[0][0], members)

    @cached_property
    def site(self) -> str:
        own = _public(self.private)
        return next(name for name, public in self.roster.items() if public == own)

    @property
    def fingerprint(self) -> str:
        """A digest of the roster, which sites can compare by another channel."""
        return hashlib.sha256(json.dumps(sorted(self.roster.items())).encode()).hexdigest()

    def derive(self, peer: str, binding: bytes, purpose: bytes) -> bytes:
        """32 bytes that only this site and `peer` can compute, new for each binding and purpose."""
        return HKDF(SHA256(), length=32, salt=binding, info=purpose).derive(self._secrets[peer])

    @cached_property
    def _secrets(self) -> dict[str, bytes]:
        private = X25519PrivateKey.from_private_bytes(bytes.fromhex(self.private))
        return {
            name: private.exchange(X25519PublicKey.from_public_bytes(bytes.fromhex(public)))
            for name, public in self.roster.items()
        }


def keys(site: str, out: File = ".") -> tuple[Path, Path]:
    """Make `SITE.key`, which stays here, and `SITE.pub`, which goes to every other site."""
    if (
        not isinstance(site, str)
        or not site.isprintable()
        or site != site.strip()
        or not site
        or Path(site).name != site
    ):
        raise SettingsError(f"{site!r} cannot name a site: it must be able to name a file.")
    key, public = (as_path(out, "out") / f"{site}{suffix}" for suffix in (".key", ".pub"))
    if key.exists():
        raise SettingsError(f"{key} exists, and a key is never overwritten. Move it away first.")
    private = _new_private()
    with atomic(key) as scratch:
        scratch.touch(0o600)
        scratch.write_text(f"{PRIVATE} {private} {site}\n", "utf-8")
    with atomic(public) as scratch:
        scratch.write_text(f"{PUBLIC} {_public(private)} {site}\n", "utf-8")
    return key, public


def throwaway_keys(sites: Sequence[str]) -> dict[str, Keys]:
    """Fresh keys for each site of a simulation."""
    private = {site: _new_private() for site in sites}
    roster = {site: _public(key) for site, key in private.items()}
    return {site: Keys(key, roster) for site, key in private.items()}


def _new_private() -> str:
    return X25519PrivateKey.generate().private_bytes_raw().hex()


def _public(private: str) -> str:
    return X25519PrivateKey.from_private_bytes(bytes.fromhex(private)).public_key().public_bytes_raw().hex()


def _read_lines(path: Path, kind: str) -> list[tuple[str, str]]:
    """The key and the site's name on each line."""
    found = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").strip().split("\n"), start=1):
        match line.strip().split(maxsplit=2):
            case [tag, key, name] if tag == kind and len(key) == 64 and set(key) <= set("0123456789abcdef"):
                found.append((key, name))
            case [] if found:
                continue
            case [tag, *_] if found and tag == MARK:
                continue
            case _:
                raise SettingsError(f"{path}, line {number}, is not an '{kind}' line from `umbel keys`.")
    return found
