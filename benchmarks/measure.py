"""Time a command, and make the graphs that the timing scripts share."""

import compileall
import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import numpy as np

import umbel
from umbel.datasets.synthetic import synthetic_arrays

UMBEL = [Path(sys.executable).with_name("umbel")]

compileall.compile_dir(Path(umbel.__file__).parent, quiet=1)  # As installing it would.


def run(*command, repeats=1, **options):
    """The least wall seconds of a whole process, and its peak memory in bytes."""
    best = (np.inf, 0)
    for _ in range(repeats):
        started = perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            sys.exit(f"Failed: {command}")
        best = min(best, (perf_counter() - started, 1024 * usage.ru_maxrss))
    return best


def write_graph(path, nodes, edges, features, classes, *, hubs=False, density=1.0):
    """A generated graph as an uncompressed `.npz`. With `hubs`, a third of the edges end at five nodes."""
    arrays = synthetic_arrays(nodes, edges, features, classes, signal=2.5, seed=7)
    if hubs:
        arrays["edge_index"][1, ::3] %= 5
    if density < 1:
        from scipy import sparse, special

        x = arrays.pop("x")
        x = sparse.csr_array(x > -special.ndtri(density), dtype=np.float32)
        arrays |= {"x_data": x.data, "x_indices": x.indices, "x_indptr": x.indptr, "x_shape": x.shape}
    np.savez(path, **arrays)
    return path
