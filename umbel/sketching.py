"""The leading directions of a symmetric matrix, from its products with a few random vectors."""

import hashlib
from collections.abc import Callable
from functools import lru_cache

import numpy as np

Operator = Callable[[np.ndarray], np.ndarray]


@lru_cache(maxsize=8)
def probes(rows: int, columns: int) -> np.ndarray:
    """Random signs that are the same at every site and in every release: they come from SHAKE-128."""
    stream = hashlib.shake_128(b"umbel probes").digest(rows * columns // 8 + 1)
    bits = np.unpackbits(np.frombuffer(stream, np.uint8), count=rows * columns)
    return (2 * bits.astype(np.float32) - 1).reshape(rows, columns)


def nystrom(
    probe: np.ndarray, product: np.ndarray, dtype: type = np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvectors (F, r) and eigenvalues (r,) of Σ, from `probe` and Σ @ probe."""
    values, vectors = _positive_part(probe.T @ product, dtype)
    factor = product @ (vectors / np.sqrt(values))  # Σ ≈ factor @ factorᵀ
    values, vectors = _positive_part(factor.T @ factor, dtype)
    return factor @ (vectors / np.sqrt(values)), values


def leading_eigenpairs(
    covariance: Operator, size: int, rank: int, steps: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Nyström's method after some power steps. It is exact if `rank` reaches `size`."""
    if rank >= size:
        values, vectors = _positive_part(covariance(np.eye(size, dtype=np.float32)))
        return vectors, values
    basis = probes(size, rank)
    for _ in range(steps):
        rough = covariance(basis)
        values, vectors = _positive_part(rough.T.astype(float) @ rough, floor=1e-10)
        basis = rough @ (vectors / np.sqrt(values))
    return nystrom(basis, covariance(basis))


def _positive_part(
    matrix: np.ndarray, dtype: type = np.float32, floor: float = 1e-6
) -> tuple[np.ndarray, np.ndarray]:
    """A symmetric matrix's eigenvalues and eigenvectors, without those that are lost in rounding."""
    values, vectors = np.linalg.eigh(matrix.astype(float))
    kept = values > max(floor * values.max(initial=0), 1e-30)
    return values[kept].astype(dtype), vectors[:, kept].astype(dtype)
