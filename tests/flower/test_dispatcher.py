"""What Flower leaves to the ServerApp: matching replies to sites, and noticing a node that is gone."""

import pytest
from direct_grid import DirectGrid
from flwr.app import Message, RecordDict

from umbel.flower.dispatcher import Dispatcher
from umbel.flower.messages import failure_of
from umbel.flower.rounds import task_identity

NODES = {"north": 7, "south": 8}


@pytest.fixture(autouse=True)
def identity():
    with task_identity():
        yield


def failures(grid, timeout=None):
    requests = [Message(RecordDict(), node, "train", group_id=site) for site, node in NODES.items()]
    replies = Dispatcher(grid).send_and_receive(requests, timeout=timeout)
    return [(reply.metadata.group_id, failure_of(reply)) for reply in replies]


def answering(**claims):
    """A grid whose nodes all put these claims in their replies."""

    def app(request, context):
        reply = Message(RecordDict(), reply_to=request)
        reply.metadata.__dict__.update({f"_{name}": value for name, value in claims.items()})
        return reply

    return DirectGrid(app, dict.fromkeys(NODES.values()))


def test_a_reply_belongs_to_the_site_that_was_asked():
    assert failures(answering(group_id="north")) == [("north", ""), ("south", "")]
    assert failures(answering(src_node_id=NODES["north"]), timeout=0.3) == [("north", "")]


def test_a_node_that_goes_offline_is_given_up_without_waiting_for_the_deadline():
    grid = answering()

    def lose_south(ids):
        grid.contexts.pop(NODES["south"], None)
        return grid.replies[:1]

    grid.pull_messages = lose_south
    north, south = failures(grid, timeout=60)
    assert north == ("north", "") and south[0] == "south" and "stopped" in south[1]
