"""The sparse product for large graphs, compiled by Numba and cached on disk.

On a large graph nearly every edge misses the processor's cache, so the loop asks for each
neighbour's row several edges before it needs it. Without that it is no faster than SciPy's.
It adds in SciPy's order, so the two give the same numbers.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

EDGES_AHEAD = 16
FLOATS_IN_A_LINE = 16


@intrinsic
def _prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [address, *map(cgutils.int32_t, (0, 3, 1))])  # A read of data, to be kept.
        return context.get_dummy_value()

    return numba.void(array, numba.intp), build


def _compiled(function: Any) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # No folder for the cache is writable.
        return numba.njit(function, nogil=True)


@_compiled
def add_product(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, dense: np.ndarray, out: np.ndarray
) -> None:
    """out += the first len(out) rows of a CSR matrix, times `dense`. Positions are unsigned, to skip checks."""
    columns, last = dense.shape[1], indptr[len(out)] - 1
    for row in range(len(out)):
        total = out[row]
        for edge in range(indptr[row], indptr[row + 1]):
            ahead = np.intp(indices[np.uintp(min(edge + EDGES_AHEAD, last))]) * columns
            for offset in range(0, columns + FLOATS_IN_A_LINE - 1, FLOATS_IN_A_LINE):
                _prefetch(dense, ahead + min(offset, columns - 1))  # type: ignore[call-arg]
            weight, neighbour = data[np.uintp(edge)], dense[np.uintp(indices[np.uintp(edge)])]
            for column in range(columns):
                total[column] += weight * neighbour[column]
