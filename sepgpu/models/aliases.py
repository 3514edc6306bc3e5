"""Terms that are combinations of earlier ones, but for the rounding of sepgpu's own functions.

Shares such as a/n and b/n, or sqrt(x) and sqrt(2x), are rounded one by one. An exact proof would
take what is left between them for a column of its own, and could separate rows by it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from msgspec import structs

from sepgpu.data.formulas.coding import without
from sepgpu.data.noise import DOUBLE
from sepgpu.models import doubt
from sepgpu.proof.models import finiteness
from sepgpu.proof.models.constraints import Constraints


def left_out(constraints: Constraints, check: doubt.Check) -> Constraints:
    """The same model, in whose specification and design any such term is left out."""
    regression, names = constraints.regression, constraints.names
    named = list(names)
    rounded = np.zeros(constraints.matrix.shape[1], bool)
    rounded[[j for j in named if names[j].term in regression.design.rounded]] = True
    if not rounded.any():
        return constraints
    lines, noise = doubt.in_own_units(constraints.matrix.values, DOUBLE * rounded)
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
