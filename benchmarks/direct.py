"""SPEAR as its paper states it: dense features, smoothed through `torch.sparse.mm`. The yardstick for speed.

As a script, it is a whole experiment under the paper's protocol:

python benchmarks/direct.py GRAPH.npz         with torch alone
python benchmarks/direct.py GRAPH.npz --pyg   with PyG's Data and subgraph, as research code usually has it
"""

import sys
import warnings

import numpy as np
import torch
from torch.nn.functional import normalize

ALPHA, HOPS, GAMMA = 0.15, 2, 0.5
warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def smooth(x, edges, layout=torch.sparse_coo):
    nodes = len(x)
    edges = torch.cat([edges, torch.arange(nodes).repeat(2, 1)], dim=1)
    weights = 1 / torch.bincount(edges[0], minlength=nodes)[edges[0]]
    walk = torch.sparse_coo_tensor(edges, weights, (nodes, nodes), check_invariants=False).coalesce()
    walk = walk.to_sparse(layout=layout)
    smoothed = x = normalize(x)
    for _ in range(HOPS):
        smoothed = (1 - ALPHA) * x + ALPHA * torch.sparse.mm(walk, smoothed)
    return smoothed


def spear(sites, x, edges, layout=torch.sparse_coo):
    """Each site is (x, edges, y), with y of -1 outside its training set. Returns a class for each row of x."""
    held = {}
    for site_x, site_edges, y in sites:
        smoothed = smooth(site_x, site_edges, layout)
        for label in y[y >= 0].unique().tolist():
            held.setdefault(label, []).append((smoothed[y == label].mean(dim=0), (y == label).sum()))
    prototypes = []
    for label in sorted(held):
        means, counts = map(torch.stack, zip(*held[label], strict=True))
        peers = (means.sum(dim=0) - means) / (len(means) - 1) if len(means) > 1 else means
        shrink = 1 / (1 + GAMMA * counts[:, None])
        prototypes.append((counts[:, None] * ((1 - shrink) * means + shrink * peers)).sum(0) / counts.sum())
    scores = normalize(smooth(x, edges, layout)) @ normalize(torch.stack(prototypes)).T
    return torch.tensor(sorted(held))[scores.argmax(dim=1)]


def dirichlet(y, sites=10, beta=0.05):
    rng = np.random.default_rng(42)
    while True:
        parts = [[] for _ in range(sites)]
        for label in np.unique(y):
            nodes = rng.permutation(np.flatnonzero(y == label))
            shares = rng.dirichlet([beta] * sites) * [len(part) < len(y) / sites for part in parts] + 1e-12
            cuts = (np.cumsum(shares / shares.sum()) * len(nodes)).astype(int)[:-1]
            parts = [part + more.tolist() for part, more in zip(parts, np.split(nodes, cuts), strict=True)]
        if min(map(len, parts)) >= 10:
            return [torch.tensor(part) for part in parts]


def main(path, pyg):
    arrays = {name: torch.from_numpy(values) for name, values in np.load(path).items()}
    if "x" not in arrays:
        parts = (arrays["x_indptr"].long(), arrays["x_indices"].long(), arrays["x_data"].float())
        shape = arrays["x_shape"].tolist()
        arrays["x"] = torch.sparse_csr_tensor(*parts, shape, check_invariants=False).to_dense()
    x, edges, y = arrays["x"], arrays["edge_index"].long(), arrays["y"].long()
    known, sites = torch.where(arrays["train_mask"], y, -1), []
    for nodes in dirichlet(y.numpy()):
        if pyg:
            from torch_geometric.data import Data

            part = Data(x, edges, y=known).subgraph(nodes)
            sites.append((part.x, part.edge_index, part.y))
        else:
            renamed = torch.full_like(y, -1).index_put_((nodes,), torch.arange(len(nodes)))[edges]
            sites.append((x[nodes], renamed[:, (renamed >= 0).all(dim=0)], known[nodes]))
    print(f"{(spear(sites, x, edges) == y)[arrays['test_mask']].float().mean():.1%}")


if __name__ == "__main__":
    main(sys.argv[1], "--pyg" in sys.argv)
