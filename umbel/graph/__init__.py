"""The graph type and the propagation kernels."""

from umbel.graph.adjacency import adjacency_from_edges
from umbel.graph.features import FeatureSpace, Matrix
from umbel.graph.graph import UNLABELLED, Graph, Split

__all__ = ["UNLABELLED", "FeatureSpace", "Graph", "Matrix", "Split", "adjacency_from_edges"]
