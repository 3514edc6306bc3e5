"""Which coefficients would diverge but for the rounding that a computation left in the data.

This asks in floats what `proof.models.finiteness` asks exactly: the directions that are flat on
the tied constraints span the diverging ones, once the aliased coefficients are left out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import diags_array

from sepgpu.data.noise import SINGLE
from sepgpu.engine import flat
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.proof.exact import Floats
from sepgpu.proof.models.constraints import Constraints, Mask

Check = Callable[[], None]


def diverging(constraints: Constraints, separated: Mask, check: Check) -> list[int]:
    """The named entries of β that can grow, if the `separated` constraints are taken as strict."""
    named = list(constraints.names)
    lines, noise = in_own_units(constraints.matrix.values, constraints.matrix.noise[0])
    aliased = last_entries(entries(lines, noise, named, check))
    free = entries(lines[~separated], noise, named, check)
    if aliased:
        held = np.linalg.qr(free[aliased].T)[0]
        free -= free @ held @ held.T
    return [named[k] for k in np.flatnonzero(np.linalg.norm(free, axis=1) > 1).tolist()]


def in_own_units(matrix: Any, relative: Floats) -> tuple[Any, Floats]:
    """A CSR matrix whose columns' entries have a mean size of 1, and their noise."""
    filled = np.maximum(np.bincount(matrix.indices, minlength=matrix.shape[1]), 1)
    sizes = np.bincount(matrix.indices, np.abs(matrix.data) / filled[matrix.indices], len(filled))
    lines = matrix @ diags_array(1 / np.where(sizes > 0, sizes, 1))
    return lines.tocsr(), np.minimum(relative, SINGLE)


def entries(lines: Any, noise: Floats, named: list[int], check: Check) -> Floats:
    """The flat directions' `named` entries, (named, k), in units in which 1 is more than noise."""
    basis = flat.directions(lines, noise, check)
    least = tol.SURE_ENTRY * flat.noise_along(basis, noise) + tol.SIMPLE_FACTOR
    found = (basis.tocsr()[named] @ diags_array(1 / least)).tocsc()
    return found[:, np.flatnonzero(np.diff(found.indptr))].toarray()


def last_entries(free: Floats) -> list[int]:
    """The rows at which some direction ends: those columns are combinations of earlier ones."""
    free, last = free.copy(), []
    for k in reversed(range(len(free))):
        if (size := np.linalg.norm(free[k])) > tol.ENDING_ENTRY:
            last.append(k)
            free -= np.outer(free @ (free[k] / size), free[k] / size)
    return last[::-1]
