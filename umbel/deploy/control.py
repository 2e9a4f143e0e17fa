"""Flower's Control API, on the coordinator's loopback. Its command line does not show nodes' keys."""

import ssl
from typing import TypeVar

import httpx
from flwr.proto import control_pb2 as api
from flwr.proto.node_pb2 import NodeInfo
from google.protobuf.message import Message

from umbel.deploy.coordinator import Coordinator
from umbel.deploy.credentials import Member
from umbel.errors import RunError

Reply = TypeVar("Reply", bound=Message)


class NotRunningError(RunError):
    """Nothing listens on the control port."""


class Control:
    def __init__(self, coordinator: Coordinator) -> None:
        self.coordinator = coordinator
        self.address = f"127.0.0.1:{coordinator.options.control_port}"

    def nodes(self) -> dict[bytes, NodeInfo]:
        """Every node that was ever registered, by its public key."""
        listing = self._call("list-nodes", api.ListNodesRequest(), api.ListNodesResponse)
        return {node.public_key: node for node in listing.nodes_info}

    def register(self, member: Member) -> None:
        request = api.RegisterNodeRequest(public_key=member.node_key_pem, name=member.name)
        self._call("register-node", request, api.RegisterNodeResponse)

    def unregister(self, node: int) -> None:
        self._call("unregister-node", api.UnregisterNodeRequest(node_id=node), api.UnregisterNodeResponse)

    def run_status(self, run: int) -> str:
        listing = self._call("list-runs", api.ListRunsRequest(run_id=run), api.ListRunsResponse)
        return listing.run_dict[run].status.status

    def stop(self, run: int) -> None:
        self._call("stop-run", api.StopRunRequest(run_id=run), api.StopRunResponse)

    def _call(self, route: str, request: Message, reply: type[Reply]) -> Reply:
        try:
            response = httpx.post(
                f"https://{self.address}/v1/control/{route}",
                content=request.SerializeToString(),
                headers={"content-type": "application/protobuf"},
                verify=ssl.create_default_context(cafile=self.coordinator.authority),
                trust_env=False,
                timeout=60,
            )
        except httpx.HTTPError as error:
            if isinstance(error, httpx.ConnectError) and "SSL" not in str(error):
                raise NotRunningError(
                    f"The coordinator is not running: nothing answers on {self.address}. "
                    f"On its machine, run `docker compose up --detach --wait` in {self.coordinator.folder}."
                ) from None
            raise RunError(
                f"What listens on {self.address} does not answer as this coordinator: {error}"
            ) from None
        if response.is_error:
            raise RunError(f"The SuperLink refused {route} ({response.status_code}): {response.text[:300]}")
        return reply.FromString(response.content)
