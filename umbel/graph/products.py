"""A large matrix, sparse or dense, times a thin dense one.

Sparse products call SciPy's compiled loops directly. On a site's small matrices, the checks that `@` and
`.T` make take longer than the product. The loops also add into an array in place, and can fill any block of its rows.
"""

from functools import cache, reduce
from importlib.util import find_spec

import numpy as np
from scipy import sparse
from scipy.sparse import _sparsetools as loops

from umbel.graph.features import Matrix
from umbel.graph.threads import in_row_blocks, one_blas_thread

# With so few columns and so many cells, a pass for each column is quicker: its sum stays in a register.
FEW_COLUMNS, MANY_CELLS = 4, 50_000
LARGE = 2_000_000  # Multiplications. In a smaller product the compiled loop gains nothing.
WORTH_COMPILING = 500_000_000  # SciPy takes as long over so many as Numba takes to load.


class _Loader:
    """Loads the compiled loop once large products have taken, or are about to take, as long as that would."""

    spent = 0

    @classmethod
    def pays(cls, whole_product: int, this_part: float) -> bool:
        if whole_product < LARGE:
            return False
        cls.spent += int(this_part * whole_product)
        return cls.spent + whole_product > WORTH_COMPILING and _has_numba()


@cache
def _has_numba() -> bool:
    return find_spec("numba") is not None  # It has no build for some platforms.


def add_product(matrix: sparse.csr_array, dense: np.ndarray, out: np.ndarray, first_row: int = 0) -> None:
    """out += matrix[first_row : first_row + len(out)] @ dense. `out` must be contiguous."""
    rows, columns = out.shape
    if dense.shape != (matrix.shape[1], columns) or first_row + rows > matrix.shape[0]:  # The loops trust us.
        raise ValueError(f"{matrix.shape} @ {dense.shape} does not fit {out.shape}")
    parts = matrix.indptr[first_row:], matrix.indices, matrix.data
    if (
        dense.dtype == np.float32
        and rows
        and _Loader.pays(len(matrix.data) * columns, rows / matrix.shape[0])
    ):
        from umbel.graph import compiled

        compiled.add_product(*parts, dense, out)
    elif columns == 1:
        loops.csr_matvec(rows, len(dense), *parts, dense, out)
    else:
        loops.csr_matvecs(rows, len(dense), columns, *parts, dense, out)


def add_transposed_product(matrix: sparse.csr_array, dense: np.ndarray, out: np.ndarray) -> None:
    """out += matrixᵀ @ dense. `out` must be contiguous."""
    rows, columns = out.shape
    if dense.shape != (matrix.shape[0], columns) or rows != matrix.shape[1]:
        raise ValueError(f"{matrix.shape}ᵀ @ {dense.shape} does not fit {out.shape}")
    loops.csc_matvecs(rows, len(dense), columns, matrix.indptr, matrix.indices, matrix.data, dense, out)


def product(matrix: Matrix, dense: np.ndarray) -> np.ndarray:
    """matrix @ dense."""
    shape, dtype = (matrix.shape[0], dense.shape[1]), np.promote_types(matrix.dtype, dense.dtype)
    if isinstance(matrix, np.ndarray):
        out = np.empty(shape, dtype)
        with one_blas_thread():
            in_row_blocks(
                lambda rows: np.matmul(matrix[rows], dense, out=out[rows]), matrix.shape, matrix.size
            )
        return out
    if 1 < shape[1] <= FEW_COLUMNS and MANY_CELLS < len(matrix.data) < LARGE:
        return np.hstack([product(matrix, column[:, None]) for column in dense.T])
    dense, out = np.ascontiguousarray(dense), np.zeros(shape, dtype)
    in_row_blocks(
        lambda rows: add_product(matrix, dense, out[rows], rows.start), shape, len(matrix.data) * shape[1]
    )
    return out


def rows_times(matrix: Matrix, rows: slice, dense: np.ndarray) -> np.ndarray:
    """matrix[rows] @ dense, with no copy of the rows."""
    if isinstance(matrix, np.ndarray):
        return matrix[rows] @ dense
    out = np.zeros((min(rows.stop, matrix.shape[0]) - rows.start, dense.shape[1]), dense.dtype)
    add_product(matrix, dense, out, rows.start)
    return out


def transposed_product(matrix: Matrix, dense: np.ndarray) -> np.ndarray:
    """matrixᵀ @ dense."""
    if isinstance(matrix, np.ndarray):  # Blocks sized by the thin side keep the partial sums few.
        with one_blas_thread():
            parts = in_row_blocks(lambda rows: dense[rows].T @ matrix[rows], (len(matrix), 1), matrix.size)
        return reduce(np.add, parts).T
    out = np.zeros((matrix.shape[1], dense.shape[1]), np.promote_types(matrix.dtype, dense.dtype))
    add_transposed_product(matrix, dense, out)
    return out


def row_sums(matrix: sparse.csr_array) -> np.ndarray:
    """(N, 1). A large adjacency is mostly ones, which are quicker to count than to add."""
    if len(matrix.data) > MANY_CELLS and matrix.data.min() == 1 == matrix.data.max():
        return (matrix.indptr[1:] - matrix.indptr[:-1]).astype(np.float32)[:, None]
    sums = np.zeros((matrix.shape[0], 1), np.float32)
    add_product(matrix, np.ones((matrix.shape[1], 1), np.float32), sums)
    return sums


def squared_lengths(matrix: Matrix) -> np.ndarray:
    """Of each row. One too long for the matrix's type is infinite."""
    squares = np.zeros(matrix.shape[0], matrix.dtype)

    def fill(rows: slice) -> None:
        with np.errstate(over="ignore"):  # Here, since each thread has its own state.
            if isinstance(matrix, np.ndarray):
                np.vecdot(matrix[rows], matrix[rows], out=squares[rows])
                return
            starts = matrix.indptr[rows.start : rows.stop + 1]
            cells, filled = np.square(matrix.data[starts[0] : starts[-1]]), starts[1:] > starts[:-1]
            squares[rows][filled] = np.add.reduceat(cells, starts[:-1][filled] - starts[0])

    in_row_blocks(
        fill, (len(squares), 1), matrix.size // 4 if isinstance(matrix, np.ndarray) else matrix.size
    )
    return squares
