"""The exchange of a trained rule: rounds of its own Flower strategy come between the upload and the model."""

from collections.abc import Iterable, Iterator, Mapping

from flwr.app import ArrayRecord, ConfigRecord, Message, MessageType, RecordDict
from flwr.serverapp import Grid

from umbel.exchange.codec import encode
from umbel.exchange.outcome import Outcome
from umbel.flower.exchange import Address, Spear
from umbel.flower.messages import as_arrays
from umbel.flower.rounds import Rounds
from umbel.flower.trained import TrainedRule
from umbel.settings import Method
from umbel.strategies import find_rule


class Trained(Spear):
    def exchange(self, grid: Grid, deadline: float) -> Outcome:
        self._deadline = deadline
        outcome = super().exchange(grid, deadline)
        return self._rounds.added_to(outcome)

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        assert self.model
        everyone, classes = self._asked, list(self.model.summary.classes)

        def courier(requests: Mapping[str, RecordDict]) -> Iterator[tuple[str, RecordDict]]:
            self._asked = list(requests)
            messages = self._requests(f"{MessageType.TRAIN}.round")
            for message, request in zip(messages, requests.values(), strict=True):
                message.content.config_records["config"]["classes"] = classes
                message.content.update({f"strategy/{name}": record for name, record in request.items()})
            replies = grid.send_and_receive(messages, timeout=self._deadline)
            return ((site, reply.content) for site, reply in self._answers(replies, self.server.left_out))

        self._rounds = Rounds(self.server, self.model, courier, self.quorum)
        self.model, self._asked = self._rounds.train(), everyone
        return super().configure_evaluate(server_round, as_arrays(encode(self.model)), config, grid)


def strategy_for(method: Method, sites: Mapping[str, Address], quorum: int) -> Spear:
    return (Trained if isinstance(find_rule(method), TrainedRule) else Spear)(method, sites, quorum)
