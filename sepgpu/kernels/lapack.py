"""SciPy's BLAS and LAPACK, called in place and without the GIL.

`scipy.linalg.lapack` holds the GIL in most routines, which would serialise the worker threads.
`cython_blas` and `cython_lapack` publish the same routines as C function pointers.

Arrays are C-ordered, so Fortran sees their transposes: its lower triangle is our upper one.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cython_blas, cython_lapack

Reals = NDArray[Any]  # float32 or float64


@cache
def _routine(name: str, arguments: int) -> Callable[..., None]:
    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = get_name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def call(name: str, dtype: Any, *arguments: bytes | int | float | Reals, stack: int = 0) -> None:
    """Call `name` in `dtype`'s precision; with `stack`, once along each array's first axis."""
    single = dtype == np.float32
    real = ctypes.c_float if single else ctypes.c_double
    routine = _routine(("s" if single else "d") + name, len(arguments))
    pointers: list[Any] = []
    strides = []
    for value in arguments:
        if isinstance(value, np.ndarray):
            assert (value[:1] if stack else value).flags.c_contiguous
            assert value.dtype in (dtype, np.intc)
            strides.append((len(pointers), value.strides[0]))
            pointers.append(value.ctypes.data)
        elif isinstance(value, bytes):
            pointers.append(value)
        else:
            scalar = real(value) if isinstance(value, float) else ctypes.c_int(value)
            pointers.append(ctypes.byref(scalar))
    for _ in range(stack or 1):
        routine(*pointers)
        for k, stride in strides:
            pointers[k] += stride


def gram(rows: Reals, dual: bool = False) -> Reals:
    """The upper triangles of AᵀA, or of AAᵀ if `dual`, for a stack (b, m, d) of matrices A."""
    count, m, d = rows.shape
    size, inner, mode = (m, d, b"T") if dual else (d, m, b"N")
    out = np.zeros((count, size, size), rows.dtype)
    rows = np.ascontiguousarray(rows)
    call("syrk", rows.dtype, b"L", mode, size, inner, 1.0, rows, d, 0.0, out, size, stack=count)
    return out


def add_gram(gram: Reals, rows: Reals, sign: float) -> None:
    """Add ±AᵀA, for `rows` A, to the upper triangle of one Gram matrix."""
    m, d = rows.shape
    call("syrk", rows.dtype, b"L", b"N", d, m, sign, np.ascontiguousarray(rows), d, 1.0, gram, d)


def subtract_product(target: Reals, left: Reals, right: Reals) -> None:
    """Subtract `left @ right` from `target`, for stacks of matrices that are each contiguous."""
    (count, m, inner), d = left.shape, right.shape[2]
    sizes = d, m, inner, -1.0, right, d, left, inner, 1.0, target, d
    call("gemm", target.dtype, b"N", b"N", *sizes, stack=count)


def cholesky(matrices: Reals) -> NDArray[np.bool_]:
    """Overwrite the upper triangles of (b, k, k) with their factors, and say which failed."""
    count, k, _ = matrices.shape
    failed = np.zeros(count, np.intc)
    call("potrf", matrices.dtype, b"L", k, matrices, k, failed, stack=count)
    return failed != 0


def cho_solve(factors: Reals, right: Reals) -> Reals:
    """Solve UᵀUx = r for factors (b, k, k) and right-hand sides (b, k)."""
    count, k = right.shape
    out = right.copy()
    for mode in (b"N", b"T"):
        call("trsv", out.dtype, b"L", mode, b"N", k, factors, k, out, 1, stack=count)
    return out


def cho_solve_many(factor: Reals, right: Reals) -> Reals:
    """The same for one factor, (k, k), and many right-hand sides."""
    count, k = right.shape
    out, info = right.copy(), np.zeros(1, np.intc)
    call("potrs", out.dtype, b"L", k, count, factor, k, out, k, info)
    return out


def in_terms_of_pivot_rows(columns: Reals) -> NDArray[np.intp]:
    """Gaussian elimination with partial pivoting, for tall matrices given as `columns`, (b, d, m).

    It reorders each one's rows, and returns that order, (b, m). The first d are the pivots' rows.
    Each of the others is overwritten by the multiples of those that add up to it.
    """
    count, d, m = columns.shape
    swaps, info = np.zeros((count, d), np.intc), np.zeros(count, np.intc)
    call("getrf", columns.dtype, m, d, columns, m, swaps, info, stack=count)
    others = columns.reshape(count, -1)[:, d:]
    sizes = m - d, d, 1.0, columns, m, others, m
    call("trsm", columns.dtype, b"R", b"L", b"N", b"U", *sizes, stack=count)
    order, problems = np.tile(np.arange(m), (count, 1)), np.arange(count)
    for k, other in enumerate(swaps.T - 1):
        order[problems, other], order[:, k] = order[:, k], order[problems, other]
    return order


def pivoted_cholesky(matrix: Reals, tolerance: float) -> tuple[Reals, NDArray[np.intp]]:
    """From a Gram matrix's upper triangle: the factor of its independent columns, and those."""
    k = len(matrix)
    order, (rank, info) = np.zeros(k, np.intc), np.zeros((2, 1), np.intc)
    work = np.empty(2 * k)
    call("pstrf", matrix.dtype, b"L", k, matrix, k, order, rank, tolerance, work, info)
    size = int(rank[0])
    return np.ascontiguousarray(matrix[:size, :size]), order[:size].astype(np.intp) - 1
