"""The directions along which some lines are 0, but for the noise in their columns.

This is the numerical null space of a sparse matrix. Elimination offers the candidates, and a
singular value decomposition, in units of the noise, keeps those that hold nothing more.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csc_array, diags_array, eye_array, hstack

from sepgpu.engine.span import Span, span
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.kernels.normal import NormalEquations
from sepgpu.proof.exact import Floats

REWEIGHINGS = 3
FEW_ENTRIES = 2000  # up to which one dense look is quicker than elimination


def directions(lines: Any, noise: Floats, check: Callable[[], None]) -> Any:
    """Their basis, as the columns of a CSC array, for CSR `lines` whose entries are about 1."""
    count, width = lines.shape
    if width <= count and count * width <= FEW_ENTRIES:
        least = np.linalg.svd(lines.toarray(), compute_uv=False)[-1] / np.sqrt(count)
        if least > tol.ABOVE_NOISE * max(noise.max(), tol.FLAT):
            return csc_array((width, 0))
    every = eye_array(width, format="csc")
    # Elimination judges each column by its own size, and so would miss one that is all noise.
    if lines.nnz and not (loud := _largest(lines) > tol.WITHIN_NOISE * noise).all():
        lines = (lines @ diags_array(loud.astype(float))).tocsr()
        lines.eliminate_zeros()
    if not lines.nnz:
        return every
    found = span(lines, check, max(tol.FLAT, tol.WITHIN_NOISE * noise.max()))
    untouched = np.setdiff1d(np.arange(width), np.append(found.pivots, found.flat))
    offered = _without_dust(found.directions)
    exact = np.diff(heights(lines, offered, 0 * noise).tocsc().indptr) == 0
    basis = [every[:, untouched], offered[:, np.flatnonzero(exact)]]
    if not exact.all():
        others = _refined(lines, found, offered[:, np.flatnonzero(~exact)].toarray(), noise, check)
        basis.append(csc_array(_quiet(lines, others, noise)))
    return hstack(basis, format="csc")


def noise_along(basis: Any, noise: Floats) -> Floats:
    """How far the columns' `noise` may move a line's product with each direction."""
    return np.sqrt(noise**2 @ basis.power(2))


def heights(lines: Any, basis: Any, noise: Floats) -> Any:
    """`lines @ basis`, as a CSR array, less what noise or this search's rounding could make."""
    products = (lines @ basis).tocsr()
    if products.nnz:
        least = tol.ABOVE_NOISE * noise_along(basis, noise) + tol.NO_FACTOR * _largest(basis)
        products.data[np.abs(products.data) <= least[products.indices]] = 0
        products.eliminate_zeros()
    return products


def _largest(basis: Any) -> Floats:
    return abs(basis).max(axis=0).toarray().ravel()


def _without_dust(basis: Any) -> Any:
    """Without the entries that only this search's rounding made."""
    if basis.nnz:
        basis = (basis @ diags_array(1 / _largest(basis))).tocsc()
        basis.data[np.abs(basis.data) < tol.NO_ENTRY] = 0
        basis.eliminate_zeros()
    return basis


def _refined(
    lines: Any, found: Span, basis: Floats, noise: Floats, check: Callable[[], None]
) -> Floats:
    """Elimination can magnify the noise, which least squares on all the lines evens out."""
    levels = np.linalg.norm(basis * noise[:, None], axis=0) * np.sqrt(lines.shape[0])
    loud = np.flatnonzero(np.linalg.norm(lines @ basis, axis=0) > levels)
    if len(loud) and len(found.pivots):
        equations, ones = NormalEquations(lines[:, found.pivots], check), np.ones(lines.shape[0])
        for k in loud.tolist():
            step = equations.solve(ones, lines @ basis[:, k], fine=True)
            basis[found.pivots[equations.used], k] -= step
    return basis


def _quiet(lines: Any, basis: Floats, noise: Floats) -> Floats:
    """The combinations of a dense `basis` along which no line is above the noise."""
    root = np.sqrt(lines.shape[0])
    triangle = np.linalg.qr(basis * (noise[:, None] + tol.NO_ENTRY), mode="r")
    basis = solve_triangular(triangle, basis.T, trans="T").T  # each has a noise of 1
    products = lines @ basis
    for _ in range(REWEIGHINGS):
        padded = np.vstack([np.linalg.qr(products, mode="r"), np.zeros((basis.shape[1],) * 2)])
        _, sizes, turns = np.linalg.svd(padded, full_matrices=False)
        kept = turns[sizes <= tol.WITHIN_NOISE * root].T
        # A few loud lines must count for as much among many lines as among few.
        loud = np.abs(products @ kept).max(axis=1, initial=0) > tol.ABOVE_NOISE
        if not loud.any():
            break
        products[loud] *= root
    return _without_dust(csc_array(basis @ kept))
