"""A site's record for its auditor: one line of JSON for each request, with the decision and all that was sent."""

import hashlib
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from flwr.app import ArrayRecord, Message, RecordDict

from umbel.deploy.fleet import Run
from umbel.flower.messages import from_arrays


def record(path: Path, run: Run, request: Message, reply: RecordDict) -> None:
    """Append the line and see it onto the disk, so that nothing is sent unrecorded."""
    sent = _describe(reply)
    entry = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "run": str(run.id),  # As text, since many JSON readers round a 64-bit number.
        "app": f"{run.app} {run.version}",
        "request": request.metadata.message_type,
        "received": _describe(request.content if request.has_content() else RecordDict()),
        "decision": _decision(sent.get("config", {})),
        "sent": sent,
    }
    with path.open("a", encoding="ascii") as file:
        file.write(json.dumps(entry, default=_digest) + "\n")
        file.flush()
        os.fsync(file.fileno())


def _decision(reply: dict[str, Any]) -> str:
    if "failure" not in reply:
        return "answered"
    return "refused" if reply.get("refused") else "failed"


def _describe(content: RecordDict) -> dict[str, Any]:
    """Plain values as they are, and arrays as bytes."""
    return {
        name: _bytes_of(part) if isinstance(part, ArrayRecord) else dict(part)
        for name, part in content.items()
    }


def _bytes_of(arrays: ArrayRecord) -> bytes:
    """An upload or a model as its file would hold it, and other arrays end to end."""
    return from_arrays(arrays) if list(arrays) == ["bytes"] else b"".join(a.data for a in arrays.values())


def _digest(data: bytes) -> dict[str, object]:
    return {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
