"""Uploads and models as bytes: safetensors, with a JSON header and a checksum. Never a pickle.

The same bytes go into a file or a Flower message.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter
from safetensors import SafetensorError

from umbel.errors import UploadError
from umbel.exchange.totals import Totals
from umbel.exchange.upload import Model, Protocol, Upload, check_summary
from umbel.files import File, atomic
from umbel.summary import Summary

VERSION = 1
LARGEST_FILE = 2**30
EXTRA = "extra/"

T = TypeVar("T", bound=Upload | Model)


@dataclass(frozen=True)
class Header:
    kind: Literal["upload", "model"]
    sites: tuple[str, ...]
    classes: tuple[str, ...]
    protocol: Protocol
    strategy: str = ""
    predictor: str = ""


def encode(item: Upload | Model) -> bytes:
    if isinstance(item, Upload):
        content = item.content
        header = Header("upload", (item.site,), content.classes, item.protocol)
    else:
        content = item.summary
        header = Header("model", item.sites, content.classes, item.protocol, item.strategy, item.predictor)
    arrays = {name: np.require(values, requirements="C") for name, values in named_arrays(content).items()}
    text = json.dumps(asdict(header))
    # One entry, because safetensors writes several in no fixed order.
    metadata = {"umbel": f"{VERSION} {_checksum(text, arrays)} {text}"}
    data = safetensors.numpy.save(arrays, metadata)
    _check_size(len(data))
    return data


def decode(data: bytes, kind: type[T]) -> T:
    """Read an upload or a model. Whatever is wrong with the bytes becomes an `UploadError`."""
    item = decode_either(data)
    if not isinstance(item, kind):
        raise UploadError(
            "it is a model, not an upload" if kind is Upload else "it is an upload, not a model"
        )
    return item


def decode_either(data: bytes) -> Upload | Model:
    _check_size(len(data))
    try:
        preamble = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        version, checksum, text = preamble["__metadata__"]["umbel"].split(" ", 2)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UploadError("it is not one of umbel's files, or only the start of one") from None
    if version != str(VERSION):
        raise UploadError(f"its format version is {version[:9]!r}, and this umbel reads {VERSION}; upgrade")
    try:
        arrays = safetensors.numpy.load(data)
    except (SafetensorError, KeyError, ValueError):
        raise UploadError("it is truncated or damaged; copy it again") from None
    if _checksum(text, arrays) != checksum:
        raise UploadError("its checksum is wrong, so it was damaged on the way; copy it again")
    try:
        return _build(_header_parser().validate_json(text), arrays)
    except (ValueError, KeyError):
        raise UploadError("its header or arrays do not follow the format") from None


def write(path: Path, item: Upload | Model) -> int:
    """Save atomically, and return the number of bytes."""
    with atomic(path) as scratch:
        return scratch.write_bytes(encode(item))


def read_bytes(path: Path) -> bytes:
    _check_size(path.stat().st_size)
    return path.read_bytes()


@contextmanager
def naming(file: File) -> Iterator[None]:
    """Put the file's name into any complaint about its contents."""
    try:
        yield
    except UploadError as error:
        raise UploadError(f"{file} cannot be used: {error}.") from None


def fingerprint(upload: Upload) -> str:
    return hashlib.sha256(encode(replace(upload, site=""))).hexdigest()


def named_arrays(content: Summary | Totals) -> dict[str, np.ndarray]:
    extras = {EXTRA + name: values for name, values in content.extras.items()}
    if isinstance(content, Totals):
        return {"totals": content.table, **extras}
    return {"counts": content.counts, "prototypes": content.prototypes, **extras}


def _build(header: Header, arrays: Mapping[str, np.ndarray]) -> Upload | Model:
    extras = {name.removeprefix(EXTRA): values for name, values in arrays.items() if name.startswith(EXTRA)}
    content: Summary | Totals
    if header.kind == "upload" and "totals" in arrays:
        content = Totals(header.classes, arrays["totals"], extras)
    else:
        content = Summary(header.classes, arrays["counts"], arrays["prototypes"], extras)
        check_summary(content, exact_counts=header.kind == "upload")
    if named_arrays(content).keys() != arrays.keys():
        raise ValueError("unexpected arrays")
    if header.kind == "model" and isinstance(content, Summary):
        return Model(header.protocol, header.strategy, header.predictor, header.sites, content)
    (site,) = header.sites
    return Upload(site, header.protocol, content)


def _checksum(header: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode(errors="replace"))
    for name in sorted(arrays):
        digest.update(repr((name, arrays[name].dtype.str, arrays[name].shape)).encode())
        digest.update(arrays[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _check_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise UploadError(f"it takes {size:,} bytes, and the limit is {LARGEST_FILE:,}")


@cache
def _header_parser() -> TypeAdapter[Header]:
    return TypeAdapter(Header)
