"""Terms that are combinations of earlier ones, but for the rounding of sepgpu's own functions.

Shares such as a/n and b/n, or sqrt(x) and sqrt(2x), are rounded one by one. An exact proof would
take what is left between them for a column of its own, and could separate rows by it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs
from scipy.sparse import csr_array, diags_array

from sepgpu.data.formulas.coding import without
from sepgpu.data.noise import DOUBLE
from sepgpu.data.regression import Specification
from sepgpu.kernels.sparse_tolerances import ABOVE_NOISE
from sepgpu.kernels.subtables import unit_powers
from sepgpu.models import doubt
from sepgpu.proof.models import finiteness
from sepgpu.proof.models.constraints import Constraints, Mask
from sepgpu.proof.notation import Refused


def confirmed(read: Callable[[Specification], Constraints], asked: Specification) -> Constraints:
    """A certificate's constraints. Raises `Refused` unless it leaves out just such terms."""
    if not asked.left_out:
        return read(asked)
    made = left_out(read(structs.replace(asked, left_out=())), lambda: None)
    if made.regression.specification.left_out != asked.left_out:
        raise Refused("it leaves out a term that is no combination of the others")
    return made


def left_out(constraints: Constraints, check: doubt.Check) -> Constraints:
    """The same model, in whose specification and design any such term is left out."""
    regression, names = constraints.regression, constraints.names
    named = list(names)
    rounded = np.zeros(constraints.matrix.shape[1], bool)
    rounded[[j for j in named if names[j].term in regression.design.rounded]] = True
    if not rounded.any():
        return constraints
    all_noise = rounded & _is_all_noise(constraints)
    lines, noise = _levelled(constraints.matrix.values * ~all_noise), DOUBLE * rounded
    if not (ending := doubt.last_entries(doubt.entries(lines, noise, named, check))):
        return constraints
    others = (lines * ~rounded).tocsr()
    others.eliminate_zeros()
    unrounded = doubt.last_entries(doubt.entries(others, 0 * noise, named, check))
    suspects = {named[k] for k in ending} - {named[k] for k in unrounded if not rounded[named[k]]}
    if suspects:
        none = np.zeros(len(constraints.rows), bool)
        suspects -= set(finiteness.of(constraints, none, check).aliased)
    found = {names[j].term for j in suspects}
    if not (terms := tuple(term for term in regression.design.terms if term in found)):
        return constraints
    notice = "{} is a combination of other columns, up to the last digits, so it is left out."
    return Constraints.of(
        replace(
            regression,
            specification=structs.replace(regression.specification, left_out=terms),
            design=without(regression.design, terms),
            notices=(*regression.notices, *map(notice.format, terms)),
        )
    )


def _is_all_noise(constraints: Constraints) -> Mask:
    """Which columns are no larger than their noise, on any row, as sqrt(x)^2 - x is."""
    matrix = constraints.matrix
    even = matrix.magnitudes <= ABOVE_NOISE * doubt.mean_sizes(matrix.values)
    return even & (doubt.inherited_noise(constraints) >= 1)


def _levelled(matrix: Any) -> Any:
    """With columns of like size, and then lines too, since each entry has its own rounding."""
    lines = csr_array(matrix)
    lines.eliminate_zeros()
    filled = np.maximum(np.bincount(lines.indices, minlength=lines.shape[1]), 1)
    logarithms = np.bincount(lines.indices, np.log2(np.abs(lines.data)), len(filled))
    lines = lines @ diags_array(np.exp2(-np.rint(logarithms / filled)))
    return (diags_array(unit_powers(lines, 1)) @ lines).tocsr()
