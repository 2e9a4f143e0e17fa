"""A site's connection to the SuperLink. This is all that a site uses of Flower's internals.

Flower's SuperNode fetches each run's bundle and launches the code in it, with no switch to prevent that.
This takes its place. It uses Flower's own client to join and to pass messages, but it never asks for the
bundle and has no launcher, so a change in Flower can break it but cannot make it run another's code.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NoReturn

import httpx
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from flwr.app import Message, RecordDict
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.inflatable.inflatable_utils import (
    ObjectPullError,
    ObjectPushError,
    pull_and_inflate_object_from_tree,
    push_objects,
)
from flwr.supercore.run import RunNotRunningException
from flwr.supernode.fleet_http_connection import http_request_response

from umbel.errors import RunError

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
RETRY_SECONDS = 3
RUNS_REMEMBERED = 16


@dataclass
class Run:
    """A run as the coordinator describes it, and what the site keeps between its requests."""

    id: int
    app: str
    version: str
    state: RecordDict


def serve(
    address: str,
    authority: bytes,
    key: EllipticCurvePrivateKey,
    answer: Callable[[Message, Run], RecordDict],
    connected: Callable[[], object],
) -> NoReturn:
    """Join the SuperLink and answer its requests, one at a time. `connected` is called after each poll."""
    with http_request_response(address, False, authority, (key, key.public_key())) as (_, *calls):
        receive, send, get_run, _get_bundle, pull, push, confirm = map(_retrying, calls)
        log.info("Joined %s.", address)

        @lru_cache(RUNS_REMEMBERED)
        def run_of(run_id: int) -> Run:
            described = get_run(run_id)
            return Run(run_id, described.fab_id, described.fab_version, RecordDict())

        def reply_to(tree: Any, run_id: int) -> None:
            try:
                request = pull_and_inflate_object_from_tree(
                    tree, partial(pull, run_id), lambda _: None, return_type=Message
                )
            finally:  # Until then Flower offers this request again, and none behind it.
                confirm(run_id, tree.object_id)
            request.metadata.__dict__["_message_id"] = tree.object_id
            started = time.monotonic()
            reply = Message(answer(request, run_of(run_id)), reply_to=request)
            reply.metadata.__dict__["_message_id"] = reply.object_id
            with no_object_id_recompute():
                wanted, session = send(reply, get_object_tree(reply), time.monotonic() - started)
                push_objects(
                    get_all_nested_objects(reply), partial(push, run_id, session), object_ids_to_push=wanted
                )

        while True:
            waiting = receive()
            connected()
            if not waiting:
                time.sleep(POLL_SECONDS)
                continue
            notice, tree = waiting
            try:
                reply_to(tree, notice.metadata.run_id)
            except RunNotRunningException, ObjectPullError, ObjectPushError, httpx.HTTPStatusError:
                log.warning("Run %d no longer takes this site's answer.", notice.metadata.run_id)
    raise RunError(f"This site has left {address}, for the reason above.")  # Flower logs it, and swallows it.


def _retrying(call: Any) -> Any:
    """Flower gives up on any error that mentions TLS, even a handshake that a cut link made time out."""

    def patient(*arguments: Any) -> Any:
        while True:
            try:
                return call(*arguments)
            except httpx.TransportError as error:
                log.warning("Cannot reach the coordinator (%s). Trying again.", error)
                time.sleep(RETRY_SECONDS)

    return patient
