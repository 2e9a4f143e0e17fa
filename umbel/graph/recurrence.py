"""Σ Mʰ term(h) by Horner's rule: the one recurrence behind all smoothing along edges.

It goes a block of rows at a time, and each block is finished while it is in the processor's cache.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from umbel.graph.products import add_product, add_transposed_product
from umbel.graph.threads import WORTH_A_THREAD, in_row_blocks

T = TypeVar("T")
Term = Callable[[int, slice], np.ndarray]  # Makes some rows of a hop's term, as a new array.


class Step(NamedTuple):
    """M = diag(share) (A + diag(loop)) diag(say). The diagonals are (N, 1), or None for ones."""

    adjacency: sparse.csr_array
    share: np.ndarray | None
    loop: np.ndarray | None
    say: np.ndarray | None
    transposed: bool = False  # Whether Aᵀ stands in for A.


def horner[T](
    step: Step, term: Term, hops: int, columns: int, use: Callable[[slice, np.ndarray], T]
) -> list[T]:
    """`use` takes each block of the result, so that a caller who only sums it need not hold it."""
    shape = (step.adjacency.shape[0], columns)
    # Aᵀ has no blocks of rows.
    work = 0 if step.transposed else (len(step.adjacency.data) + shape[0]) * columns
    said = spare = None  # The last hop's result, times `say`, and the array that held the one before.
    for hop in range(hops, 0, -1):
        if work < WORTH_A_THREAD:  # One block.
            said = _advance(step, said, term(hop, everyone := slice(0, shape[0])), everyone)
            said = said if step.say is None else np.multiply(said, step.say, out=said)
            continue
        result = np.empty(shape, term(hop, slice(0, 1)).dtype) if spare is None else spare
        in_row_blocks(partial(_keep, step, said, partial(term, hop), result), shape, work)
        said, spare = result, said
    return in_row_blocks(lambda rows: use(rows, _advance(step, said, term(0, rows), rows)), shape, work)


def whole(step: Step, term: Term, hops: int, columns: int, dtype: Any = np.float32) -> np.ndarray:
    result = np.empty((step.adjacency.shape[0], columns), dtype)
    horner(step, term, hops, columns, result.__setitem__)
    return result


def _keep(
    step: Step, said: np.ndarray | None, term: Callable[[slice], np.ndarray], result: np.ndarray, rows: slice
) -> None:
    np.multiply(
        _advance(step, said, term(rows), rows), 1 if step.say is None else step.say[rows], out=result[rows]
    )


def _advance(step: Step, said: np.ndarray | None, block: np.ndarray, rows: slice) -> np.ndarray:
    """block + diag(share) (A + diag(loop)) said, for these rows."""
    if said is None:
        return block
    total = said[rows].copy() if step.loop is None else said[rows] * step.loop[rows]
    if step.transposed:
        add_transposed_product(step.adjacency, said, total)
    else:
        add_product(step.adjacency, said, total, rows.start)
    if step.share is not None:
        total *= step.share[rows]
    return np.add(block, total, out=block)
