"""Two layers of GCN, SAGE or GAT, over one kind of node or many."""

from collections.abc import Mapping

from torch import Tensor, nn

from umbel.bosq.convolutions import CONVOLUTIONS
from umbel.bosq.network import Network
from umbel.bosq.sampling import Block

LAYERS = 2
States = Mapping[str, Tensor]  # By kind of node.


class PlainGnn(nn.Module):
    """Features → hidden → outputs, as in the papers that named each convolution."""

    def __init__(self, name: str, network: Network, hidden: int, outputs: int) -> None:
        super().__init__()
        (self.relation,) = network.links
        widths = [(network.features[network.entity].shape[1], hidden), (hidden, outputs)]
        self.convolutions = nn.ModuleList(CONVOLUTIONS[name](*pair) for pair in widths)
        self.dropout = nn.Dropout(0.5)

    def layer(self, depth: int, states: States, block: Block) -> States:
        ((kind, count),) = block.outputs.items()
        edges, weights = block.edges[self.relation], block.weights[self.relation]
        state = self.convolutions[depth](states[kind], states[kind][:count], edges, weights)
        return {kind: state if depth == LAYERS - 1 else self.dropout(state.relu())}


class HeteroGnn(nn.Module):
    """A linear map for each kind, a convolution for each relation summed over relations, and a linear head."""

    def __init__(self, name: str, network: Network, hidden: int, outputs: int) -> None:
        super().__init__()
        # Lists and not dicts, because a table's name need not be a legal name for a module.
        self.kinds, self.relations = list(network.features), list(network.links)
        self.inlets = nn.ModuleList(nn.Linear(rows.shape[1], hidden) for rows in network.features.values())
        self.convolutions = nn.ModuleList(
            nn.ModuleList(CONVOLUTIONS[name](hidden, hidden) for _ in self.relations) for _ in range(LAYERS)
        )
        self.head = nn.Linear(hidden, outputs)
        nn.init.zeros_(self.head.weight)  # Training starts from the best constant.
        nn.init.zeros_(self.head.bias)
        # Counts and ages grow from one cut-off to the next. The norm keeps outputs from growing with them.
        self.activation = nn.Sequential(
            nn.ReLU(), nn.LayerNorm(hidden, elementwise_affine=False), nn.Dropout(0.2)
        )

    def layer(self, depth: int, states: States, block: Block) -> States:
        if depth == 0:
            states = {kind: self.inlets[self.kinds.index(kind)](rows) for kind, rows in states.items()}
        own = {kind: states[kind][:count] for kind, count in block.outputs.items()}
        sums = dict(own)
        for relation, edges in block.edges.items():
            source, _, target = relation
            convolution = self.convolutions[depth][self.relations.index(relation)]
            heard = convolution(states[source], own[target], edges, block.weights[relation])
            sums[target] = sums[target] + heard
        states = {kind: self.activation(total) for kind, total in sums.items()}
        return {kind: self.head(state) for kind, state in states.items()} if depth == LAYERS - 1 else states
