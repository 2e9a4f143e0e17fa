"""The contents of Flower messages between the server and a site."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, Message, RecordDict
from flwr.common.constant import ErrorCode

from umbel.errors import UploadError


def as_arrays(data: bytes) -> ArrayRecord:
    """An encoded upload or model, as an array, which Flower sends in chunks."""
    return ArrayRecord({"bytes": Array(np.frombuffer(data, np.uint8))})


def from_arrays(arrays: ArrayRecord | None) -> bytes:
    """The bytes back. They follow NumPy's header, and no shape that a sender claims is trusted."""
    if arrays is None or "bytes" not in arrays:
        raise UploadError("its reply holds no upload")
    return arrays["bytes"].data.partition(b"\n")[2]


def as_record(arrays: Mapping[str, np.ndarray]) -> ArrayRecord:
    return ArrayRecord({name: Array(np.asarray(values)) for name, values in arrays.items()})


def from_record(record: ArrayRecord) -> dict[str, np.ndarray]:
    return {name: array.numpy() for name, array in record.items()}


def content(config: Mapping[str, Any], arrays: ArrayRecord | None = None) -> RecordDict:
    records = RecordDict({"config": ConfigRecord(dict(config))})
    if arrays:
        records["arrays"] = arrays
    return records


def with_sealed(records: RecordDict, sealed: Mapping[str, bytes]) -> RecordDict:
    """Add the census's sealed messages, by site."""
    records["census"] = ConfigRecord(dict(sealed))
    return records


def sealed_of(message: Message) -> dict[str, bytes]:
    record = message.content.config_records.get("census", ConfigRecord())
    return {site: sealed for site, sealed in record.items() if isinstance(sealed, bytes)}


def config_of(message: Message) -> Mapping[str, Any]:
    return message.content.config_records.get("config", {})


def arrays_of(message: Message) -> ArrayRecord | None:
    return message.content.array_records.get("arrays")


def failure_of(reply: Message) -> str:
    """Why a reply carries no answer; empty if it does. Flower's own error text may quote data, and is dropped."""
    if reply.has_error() and reply.error.code == ErrorCode.CLIENT_APP_RAISED_EXCEPTION:
        return "its app raised or would not load. If umbel 0.1.0 set it up, it needs `umbel deploy upgrade`"
    if reply.has_error():
        return f"its node or its app stopped (Flower error {reply.error.code})"
    return "".join(filter(str.isprintable, str(config_of(reply).get("failure", ""))[:1000]))
