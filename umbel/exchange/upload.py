"""Everything that leaves a site, and the model that comes back. Nothing else crosses."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from typing import Literal, Self

import numpy as np
from pydantic import TypeAdapter

from umbel.errors import UploadError
from umbel.exchange import codec
from umbel.exchange.checks import check_summary
from umbel.exchange.protocol import UploadProtocol
from umbel.exchange.totals import Totals
from umbel.files import File, as_path, atomic
from umbel.summary import Summary

EXTRA = "extra/"
FINGERPRINT_DIGITS = 24


@dataclass(frozen=True)
class Header:
    kind: Literal["upload", "model"]
    sites: tuple[str, ...]
    classes: tuple[str, ...]
    protocol: UploadProtocol
    strategy: str = ""
    predictor: str = ""
    uploads: tuple[str, ...] = ()
    rare_below: int = 1


class Stored:
    """Converts to and from bytes and files. Bad ones raise `UploadError`."""

    def _parts(self) -> tuple[Header, Summary | Totals]:
        raise NotImplementedError

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """Every number in it, under its stored name."""
        return named_arrays(self._parts()[1])

    def to_bytes(self) -> bytes:
        header = self._parts()[0]
        return codec.pack(json.dumps(asdict(header)), self.arrays, thin=bool(header.protocol.space.blocks))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise UploadError(f"from_bytes takes bytes, not {type(data).__name__}.")
        if not isinstance(item := decode(bytes(data)), cls):
            raise UploadError(
                "it is a model, not an upload" if cls is Upload else "it is an upload, not a model"
            )
        return item

    def write(self, path: File) -> None:
        """The file appears whole or not at all."""
        with atomic(as_path(path, "path")) as scratch:
            scratch.write_bytes(self.to_bytes())

    @classmethod
    def read(cls, path: File) -> Self:
        with codec.naming(path):
            return cls.from_bytes(codec.read_bytes(as_path(path, "path")))


@dataclass(frozen=True, eq=False)
class Upload(Stored):
    """All that one site sends."""

    site: str
    protocol: UploadProtocol
    content: Summary | Totals  # Totals if it is masked or noisy.
    rare_below: int = 1  # Values that fewer of the site's nodes share were left out.

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything but the site's name."""
        return codec.checksum_of(repr((self.protocol, self.content.classes)), self.arrays)[
            :FINGERPRINT_DIGITS
        ]

    def _parts(self) -> tuple[Header, Summary | Totals]:
        header = Header(
            "upload", (self.site,), self.content.classes, self.protocol, rare_below=self.rare_below
        )
        return header, self.content


@dataclass(frozen=True, eq=False)
class Model(Stored):
    """The global model, which the server makes from the uploads and sends back."""

    protocol: UploadProtocol
    strategy: str
    predictor: str  # The rule's `model_format`.
    sites: tuple[str, ...]
    summary: Summary
    uploads: tuple[str, ...] = ()  # The fingerprint of each site's upload. Format 1 has none.
    rare_below: int = 1  # The lowest of any upload's.

    def with_extras(self, extras: dict[str, np.ndarray]) -> Self:
        return (
            replace(self, summary=replace(self.summary, extras={**self.summary.extras, **extras}))
            if extras
            else self
        )

    def _parts(self) -> tuple[Header, Summary]:
        header = Header(
            "model",
            self.sites,
            self.summary.classes,
            self.protocol,
            self.strategy,
            self.predictor,
            self.uploads,
            self.rare_below,
        )
        return header, self.summary


@dataclass(frozen=True)
class Tally:
    """All that a site reports of its predictions: totals over its test nodes."""

    tested: int
    correct: int


def decode(data: bytes) -> Upload | Model:
    header, arrays = codec.unpack(data)
    try:
        return _build(_header_parser().validate_json(header), arrays)
    except ValueError, KeyError:
        if header.startswith('{"kind": "site model"'):
            raise UploadError(
                "it is a site model, which stays at its site and is only for `predict`"
            ) from None
        raise UploadError("its header or arrays do not follow the format") from None


def named_arrays(content: Summary | Totals) -> dict[str, np.ndarray]:
    extras = {EXTRA + name: values for name, values in content.extras.items()}
    if isinstance(content, Totals):
        return {"totals": content.table, **extras}
    means = {} if content.means is None else {"means": content.means}
    return {"counts": content.counts, "prototypes": content.prototypes, **means, **extras}


def _build(header: Header, arrays: dict[str, np.ndarray]) -> Upload | Model:
    extras = {name.removeprefix(EXTRA): values for name, values in arrays.items() if name.startswith(EXTRA)}
    content: Summary | Totals
    if header.kind == "upload" and "totals" in arrays:
        content = Totals(header.classes, arrays["totals"], extras)
    else:
        content = Summary(header.classes, arrays["counts"], arrays["prototypes"], extras, arrays.get("means"))
        check_summary(content, exact_counts=header.kind == "upload")
    if named_arrays(content).keys() != arrays.keys():
        raise ValueError("unexpected arrays")
    if header.kind == "model" and isinstance(content, Summary):
        return Model(
            header.protocol,
            header.strategy,
            header.predictor,
            header.sites,
            content,
            header.uploads,
            header.rare_below,
        )
    (site,) = header.sites
    return Upload(site, header.protocol, content, header.rare_below)


@cache
def _header_parser() -> TypeAdapter[Header]:
    return TypeAdapter(Header)
