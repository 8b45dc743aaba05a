"""Batched Cholesky algebra on LAPACK, in place.

Arrays are C-ordered float64, [batch, rows, columns]. Of a symmetric matrix only the lower triangle
is read or written; the upper holds finite leftovers. SciPy's LAPACK is called through its Cython
table, because its Python wrappers hold the interpreter lock and so would keep threads waiting.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from scipy.linalg import cython_blas, cython_lapack, lapack

from kohlab.arrays import Array
from kohlab.parallel import map_threads

__all__ = [
    "add_products",
    "cholesky",
    "diagonal",
    "gaussian_adjoint",
    "gaussian_log_density",
    "invert",
    "root",
    "seconds",
    "solve",
    "symmetric",
]

# Nominal speeds of one core: flops in a second, and the seconds of a kernel's entry and of a call.
_FLOPS, _ENTRY, _CALL = 35e9, 5e-9, 5e-6
_READING = 16  # rows that take as long to solve as a factor takes to read


def seconds(flops: float = 0.0, elements: float = 0.0, calls: float = 0.0) -> float:
    """Nominal time of matrix work, kernel entries and LAPACK calls.

    Plans use it, since a clock would not repeat.
    """
    return flops / _FLOPS + elements * _ENTRY + calls * _CALL


def diagonal(matrices: Array) -> Array:
    """A writable view of each diagonal."""
    return np.einsum("...ii->...i", matrices)


def symmetric(lower: Array) -> Array:
    return np.where(np.tri(lower.shape[-1], dtype=bool), lower, lower.swapaxes(-1, -2))


def cholesky(matrices: Array) -> Array:
    """Overwrite with L, where L Lᵀ = K, and return log |K|.

    A matrix that is not positive definite gives +inf and is replaced by the identity, so that its
    density is zero and all later steps stay finite.
    """
    size, status = _integer(matrices.shape[-1]), ctypes.c_int()
    failed = np.zeros(len(matrices), dtype=bool)
    for index, address in enumerate(_addresses(matrices)):
        _potrf(b"U", size, address, size, ctypes.byref(status))
        failed[index] = status.value != 0
    log_determinant = 2 * np.log(np.abs(diagonal(matrices)) + 1e-300).sum(-1)
    failed |= ~np.isfinite(log_determinant)
    if failed.any():
        matrices[failed] = np.eye(matrices.shape[-1])
        log_determinant[failed] = np.inf
    return log_determinant


def solve(factors: Array, rows: Array, *, transposed: bool = False) -> Array:
    """Overwrite each row b with L⁻¹b, or L⁻ᵀb. One factor may serve the whole batch."""
    size = factors.shape[-1]
    blocks = rows.reshape(len(factors), -1, size, copy=False)
    n, count = _integer(size), _integer(blocks.shape[1])
    form, one = b"N" if transposed else b"T", _real(1.0)

    def solve_one(pair: tuple[int, int]) -> None:
        _trsm(b"L", b"U", form, b"N", n, count, one, pair[0], n, pair[1], n)

    pairs = zip(_addresses(factors), _addresses(blocks), strict=True)
    map_threads(solve_one, pairs, seconds(size**2 * (_READING + blocks.shape[1])))
    return rows


def invert(factors: Array) -> Array:
    """Overwrite L with K⁻¹."""
    size, status = _integer(factors.shape[-1]), ctypes.c_int()
    for address in _addresses(factors):
        _potri(b"U", size, address, size, ctypes.byref(status))
    return factors


def add_products(
    matrices: Array, weight: float, left: Array, right: Array | None = None, *, keep: float = 1.0
) -> Array:
    """Overwrite M with keep M + weight AᵀA, or with keep M + weight (AᵀB + BᵀA)."""
    n, count = _integer(matrices.shape[-1]), _integer(left.shape[1])
    head, beta = (b"U", b"N", n, count, _real(weight)), _real(keep)
    others = _addresses(left if right is None else right)
    for matrix, a, b in zip(_addresses(matrices), _addresses(left), others, strict=True):
        if right is None:
            _syrk(*head, a, n, beta, matrix, n)
        else:
            _syr2k(*head, a, n, b, n, beta, matrix, n)
    return matrices


def root(covariance: Array) -> Array:
    """R [n, rank] with R Rᵀ = covariance, by pivoted Cholesky, which a singular one survives."""
    factor, pivots, rank, _ = lapack.dpstrf(covariance, lower=True)
    return np.tril(factor)[np.argsort(pivots), :rank]


def gaussian_log_density(log_determinant: Array, whitened: Array) -> Array:
    """log N(d | 0, K), summed over the independent rows of `whitened` = L⁻¹d."""
    _, rows, size = whitened.shape
    squares = np.einsum("brn,brn->b", whitened, whitened)
    return -0.5 * (squares + rows * (log_determinant + size * np.log(2 * np.pi)))


def gaussian_adjoint(factors: Array, weights: Array, power: float = 1.0) -> Array:
    """Overwrite L with ∂ log N / ∂K = (ααᵀ − K⁻¹) / 2, summed over the rows α = K⁻¹d.

    The determinant in N is raised to `power`.
    """
    return add_products(invert(factors), 0.5, weights, keep=-0.5 * power * weights.shape[1])


def _addresses(array: Array) -> range:
    if array.dtype != np.float64 or not array.flags.c_contiguous:
        raise ValueError("LAPACK needs a contiguous float64 array")
    start, stride = array.ctypes.data, max(1, array[0].nbytes)
    return range(start, start + stride * len(array), stride)


@cache
def _integer(value: int) -> Any:
    return ctypes.byref(ctypes.c_int(value))


@cache
def _real(value: float) -> Any:
    return ctypes.byref(ctypes.c_double(value))


def _routine(module: ModuleType, name: str, arguments: int) -> Callable[..., None]:
    capsule, api = module.__pyx_capi__[name], ctypes.pythonapi
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)
    return signature(pointer_of(capsule, name_of(capsule)))


_potrf = _routine(cython_lapack, "dpotrf", 5)
_potri = _routine(cython_lapack, "dpotri", 5)
_trsm = _routine(cython_blas, "dtrsm", 11)
_syrk = _routine(cython_blas, "dsyrk", 10)
_syr2k = _routine(cython_blas, "dsyr2k", 12)
