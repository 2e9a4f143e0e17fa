"""Named benchmarks, users' files, splits and partitions. Every reader yields the one graph type."""

from umbel.datasets.loading import load, read, read_partition
from umbel.datasets.options import DataOptions

__all__ = ["DataOptions", "load", "read", "read_partition"]
