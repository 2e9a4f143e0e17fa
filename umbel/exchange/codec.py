"""The container of uploads and models: safetensors, with a version, a checksum and a JSON header.

It is never a pickle, and the same bytes go into a file or a Flower message. Only this module knows
the versions: `unpack` returns the current one's header and arrays.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from umbel.errors import UploadError
from umbel.files import File

VERSION = 2
READABLE = ("1", "2")  # A field that format 1 lacks has a default, which says how format 1 did it.
LARGEST_FILE = 2**30
FILLED = "/filled"  # Beside a thinned matrix: a bit for each of its columns, and then a last 1.


def pack(header: str, arrays: Mapping[str, np.ndarray], *, thin: bool = False) -> bytes:
    """With `thin`, a matrix is stored without its columns of zeros, of which a table's words leave many."""
    arrays = _thinned(arrays) if thin else arrays
    arrays = {name: np.require(values, requirements="C") for name, values in arrays.items()}
    # One entry, because safetensors writes several in no fixed order.
    metadata = {"umbel": f"{VERSION} {checksum_of(header, arrays)} {header}"}
    data = safetensors.numpy.save(arrays, metadata)
    _check_size(len(data))
    return data


def unpack(data: bytes) -> tuple[str, dict[str, np.ndarray]]:
    """The header and the arrays. Whatever is wrong with the bytes becomes an `UploadError`."""
    _check_size(len(data))
    try:
        version, checksum, header = _metadata(data)
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise UploadError("it is not one of umbel's files, or only the start of one") from None
    if version not in READABLE:
        raise UploadError(f"its format version is {version[:9]!r}, and this umbel reads {VERSION}; upgrade")
    try:
        arrays = safetensors.numpy.load(data)
    except SafetensorError, KeyError, ValueError:
        raise UploadError("it is truncated or damaged; copy it again") from None
    if checksum_of(header, arrays) != checksum:
        raise UploadError("its checksum is wrong, so it was damaged on the way; copy it again")
    return header, _widened(arrays)


def version_of(data: bytes) -> int:
    """The format of bytes that `unpack` accepts."""
    return int(_metadata(data)[0])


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


def checksum_of(header: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode(errors="replace"))
    for name in sorted(arrays):
        digest.update(repr((name, arrays[name].dtype.str, arrays[name].shape)).encode())
        digest.update(np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _metadata(data: bytes) -> list[str]:
    preamble = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return preamble["__metadata__"]["umbel"].split(" ", 2)


def _thinned(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    stored = dict(arrays)
    for name, values in arrays.items():
        if values.ndim == 2 and values.size and (filled := values.any(axis=0)).mean() < 0.75:
            stored[name], stored[name + FILLED] = values[:, filled], np.packbits(np.append(filled, True))
    return stored


def _widened(stored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    for name in [name.removesuffix(FILLED) for name in stored if name.endswith(FILLED)]:
        try:
            *columns, width = np.unpackbits(stored.pop(name + FILLED)).nonzero()[0]
            _check_size(int(width) * len(stored[name]) * stored[name].itemsize)
            values, stored[name] = stored[name], np.zeros((len(stored[name]), width), stored[name].dtype)
            stored[name][:, columns] = values
        except KeyError, TypeError, ValueError:
            raise UploadError("its arrays do not follow the format") from None
    return stored


def _check_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise UploadError(f"it takes {size:,} bytes, and the limit is {LARGEST_FILE:,}")
