"""Ways to deal one graph's nodes out to simulated sites. Each returns a site number for every node."""

import heapq
import logging
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import sparse

from umbel.errors import SettingsError
from umbel.graph import UNLABELLED, Graph, adjacency_from_edges

log = logging.getLogger(__name__)

EDGES_FOR_COMMUNITIES = 6_000_000  # Past this, communities come from a sample of the edges.
DIRICHLET_SMALLEST_SITE = 10
DIRICHLET_SHARES = 10_000_000  # How many to draw before giving up: under a second.


def partition(graph: Graph, kind: str, sites: int, beta: float, seed: int) -> dict[str, np.ndarray]:
    """The positions of each site's nodes, by site name. `kind` is a method, `column` or a file."""
    if kind in METHODS:
        if sites > graph.num_nodes:
            raise SettingsError(f"{graph.num_nodes} nodes cannot fill {sites} sites. Lower --sites.")
        numbers = METHODS[kind](graph, sites, beta, np.random.default_rng(seed))
        names = [str(number) for number in range(sites)]
    else:
        unique, numbers = np.unique(_given(graph, kind).astype(str), return_inverse=True)
        names = unique.tolist()
    sizes = np.bincount(numbers, minlength=len(names))
    if not sizes.all():
        raise SettingsError(f"{kind} left a site empty. Lower --sites, or use --partition random.")
    return dict(zip(names, np.split(np.argsort(numbers, kind="stable"), np.cumsum(sizes)[:-1]), strict=True))


def _given(graph: Graph, kind: str) -> np.ndarray:
    if kind == "column":
        if graph.sites is None:
            raise SettingsError(f"--partition column needs a 'site' column, and {graph.name} has none.")
        return graph.sites
    if not Path(kind).is_file():
        raise SettingsError(f"The partition '{kind}' is no file, nor one of {', '.join(METHODS)}, column.")
    from umbel.datasets import read_partition

    return read_partition(Path(kind), graph)


def louvain(graph: Graph, sites: int, beta: float, rng: np.random.Generator) -> np.ndarray:
    """Louvain communities, dealt largest first to whichever site is smallest."""
    adjacency = _undirected_sample(graph, rng)
    if not adjacency.nnz:
        return random(graph, sites, beta, rng)
    communities = _cut_large(_communities(adjacency, int(rng.integers(2**31))), adjacency, sites)
    sizes = np.bincount(communities)
    owner, loads = np.empty(len(sizes), int), [(0, site) for site in range(sites)]
    for community in np.argsort(-sizes, kind="stable").tolist():
        load, owner[community] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[community]), loads[0][1]))
    return owner[communities]


def _communities(adjacency: sparse.csr_array, seed: int) -> np.ndarray:
    """By scikit-network, which has no wheel to install by default, or else by Leiden, a refinement of Louvain."""
    if find_spec("sknetwork"):
        from sknetwork.clustering import Louvain

        search = Louvain(
            modularity="newman",
            shuffle_nodes=True,
            random_state=seed,
            return_probs=False,
            return_aggregate=False,
        )
        return search.fit_predict(sparse.csr_matrix(adjacency))
    from graspologic_native import leiden_csr

    log.info("scikit-network is not installed, so the Leiden method finds the communities.")
    parts = (
        adjacency.indptr.astype(np.int64),
        adjacency.indices.astype(np.int32),
        adjacency.data.astype(float),
    )
    _, found = leiden_csr(*parts, adjacency.shape[0], seed=seed)
    return np.unique([found.get(node, -1 - node) for node in range(adjacency.shape[0])], return_inverse=True)[
        1
    ]


def _cut_large(communities: np.ndarray, adjacency: sparse.csr_array, sites: int) -> np.ndarray:
    """Cut, in breadth-first order, each community above two sites' share, and more until all sites get one."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    sizes, share = np.bincount(communities), len(communities) / sites
    pieces = np.where(sizes > 2 * share, np.ceil(sizes / share), 1).astype(int).clip(max=sizes)
    while pieces.sum() < sites:
        pieces[np.argmax(sizes / pieces)] += 1
    communities = communities.copy()
    for large in np.flatnonzero(pieces > 1):
        nodes = np.flatnonzero(communities == large)
        nodes = nodes[reverse_cuthill_mckee(adjacency[nodes][:, nodes], symmetric_mode=True)]
        for piece in np.array_split(nodes, pieces[large])[1:]:
            communities[piece] = communities.max() + 1
    return communities


def metis(graph: Graph, sites: int, beta: float, rng: np.random.Generator) -> np.ndarray:
    """Parts of equal size with few edges between them."""
    if not find_spec("pymetis"):
        raise SettingsError(
            "metis needs pymetis, which has no wheel for Windows, Linux on Arm or Python 3.15. "
            "Use --partition louvain, or build it with a C++ compiler: pip install pymetis"
        )
    import pymetis

    adjacency = _undirected_sample(graph, rng)
    options = pymetis.Options(seed=int(rng.integers(2**31)))
    lists = pymetis.CSRAdjacency(adjacency.indptr, adjacency.indices)
    return np.asarray(pymetis.part_graph(sites, lists, options=options).vertex_part)


def random(graph: Graph, sites: int, beta: float, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(graph.num_nodes) % sites


def dirichlet(graph: Graph, sites: int, beta: float, rng: np.random.Generator) -> np.ndarray:
    """The SPEAR paper's label skew: each class is divided by Dirichlet(β) shares.

    A site that already holds N / K nodes gets no more, and the draw is repeated until each site has
    ten nodes. On a tiny graph that may never happen, and the most even draw then serves, if it
    leaves no site empty. Unlabelled nodes go to sites at random.
    """
    sizes = np.bincount(graph.labels[graph.labels != UNLABELLED])
    draws, shares_left = 1, DIRICHLET_SHARES if sizes.sum() >= sites * DIRICHLET_SMALLEST_SITE else 0
    smallest, best = 0, np.empty((0, sites), int)
    while shares_left > 0 and smallest < DIRICHLET_SMALLEST_SITE:
        dealt = _deal_classes(sizes, sites, beta, draws, rng)
        held = dealt.sum(axis=0)
        least = held.min(axis=1).clip(max=DIRICHLET_SMALLEST_SITE) * (held.sum(axis=1) == sizes.sum())
        if least.max() > smallest:
            smallest, best = least.max(), dealt[:, least.argmax()]
        shares_left -= dealt.size
        draws *= 2 if dealt.size < 500_000 else 1
    if not smallest:
        raise SettingsError(
            f"No Dirichlet draw at beta {beta:g} gives each of {sites} sites {DIRICHLET_SMALLEST_SITE} of the "
            f"{sizes.sum()} labelled nodes. Lower --sites, raise --beta, or use --partition random."
        )
    if smallest < DIRICHLET_SMALLEST_SITE:
        log.warning(
            "No Dirichlet draw gave each site %d nodes; the best gave %d.", DIRICHLET_SMALLEST_SITE, smallest
        )
    numbers = rng.integers(sites, size=graph.num_nodes)
    for label, counts in enumerate(best):
        numbers[rng.permutation(np.flatnonzero(graph.labels == label))] = np.arange(sites).repeat(counts)
    return numbers


def _deal_classes(
    sizes: np.ndarray, sites: int, beta: float, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Several draws at once: (classes, draws, sites), the nodes of each class that each site gets."""
    dealt, held = np.zeros((len(sizes), draws, sites), int), np.zeros((draws, sites), int)
    for label, size in enumerate(sizes):
        shares = np.cumsum(rng.gamma(beta, size=(draws, sites)) * (held < sizes.sum() / sites), axis=1)
        cuts = size * np.divide(shares, shares[:, -1:], out=shares.copy(), where=shares[:, -1:] > 0)
        dealt[label] = np.diff(cuts.astype(int), prepend=0, axis=1)
        held += dealt[label]
    return dealt


def _undirected_sample(graph: Graph, rng: np.random.Generator) -> sparse.csr_array:
    adjacency = graph.adjacency
    if not graph.as_stored and adjacency.nnz <= 2 * EDGES_FOR_COMMUNITIES:
        return adjacency
    kept = np.arange(adjacency.nnz)
    if adjacency.nnz > 2 * EDGES_FOR_COMMUNITIES:
        kept = np.sort(rng.integers(adjacency.nnz, size=EDGES_FOR_COMMUNITIES))
    sources = np.searchsorted(adjacency.indptr, kept, side="right") - 1
    return adjacency_from_edges(sources, adjacency.indices[kept], graph.num_nodes)


METHODS: dict[str, Callable[[Graph, int, float, np.random.Generator], np.ndarray]] = {
    "louvain": louvain,
    "metis": metis,
    "random": random,
    "dirichlet": dirichlet,
}
