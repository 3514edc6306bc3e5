"""Which coefficients would diverge but for the rounding that a computation left in the data.

This asks in floats what `proof.models.finiteness` asks exactly: the directions that are flat on
the tied constraints span the diverging ones, once the aliased coefficients are left out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import diags_array

from sepgpu.data.noise import DOUBLE, SINGLE
from sepgpu.engine import flat
from sepgpu.engine.analyses.near_separation import NearlySeparated, nearly_separated
from sepgpu.engine.findings import Finding
from sepgpu.engine.reductions.scaling import Scaling
from sepgpu.engine.runtime.clock import Clock
from sepgpu.engine.system import System
from sepgpu.kernels import sparse_tolerances as tol
from sepgpu.proof.exact import Floats
from sepgpu.proof.lines import Lines
from sepgpu.proof.models.constraints import Constraints, Mask

Check = Callable[[], None]


def of(
    constraints: Constraints, finding: Finding, strict: Mask, clock: Clock
) -> tuple[Mask, list[int]]:
    """The other constraints that could be strict but for rounding, and the entries that diverge."""
    nearly, inherited = np.zeros(len(strict), bool), inherited_noise(constraints)
    found = finding.section(NearlySeparated)
    if inherited.max(initial=0) > DOUBLE:
        found = _under(inherited, constraints, finding, clock) or found
    if found is not None:  # the constraints are the posed problem's first lines
        nearly[found.lines[found.lines < len(nearly)]] = True
    if not nearly.any():
        return nearly, []
    relative = np.maximum(np.minimum(constraints.matrix.noise[0], SINGLE), inherited)
    return nearly, _diverging(constraints, nearly | strict, relative, clock.check)


def inherited_noise(constraints: Constraints) -> Floats:
    """For each entry of β. scale(x) of a float32 column shows 17 digits, and has 7."""
    design, noise = constraints.regression.design, np.zeros(constraints.matrix.shape[1])
    by_term = {design.terms[j]: level for j, level in design.noise.items() if j < len(design.terms)}
    for j, name in constraints.names.items():
        noise[j] = by_term.get(name.term, 0)
    return noise


def _under(
    inherited: Floats, constraints: Constraints, finding: Finding, clock: Clock
) -> NearlySeparated | None:
    """Search again, with noise that the posed problem's numbers do not show."""
    dataset, problem, _ = constraints.posed
    matrix = dataset.matrix
    system = System(Lines.of(dataset, problem), Scaling.of(matrix))
    # The posed columns are the constraints' last ones: the bias stands for the first.
    absolute = (inherited * mean_sizes(constraints.matrix.values))[-matrix.shape[1] :]
    noise = system.in_search_units(absolute)
    return nearly_separated(system, finding, np.maximum(noise, system.noise(SINGLE)), clock)


def _diverging(
    constraints: Constraints, separated: Mask, relative: Floats, check: Check
) -> list[int]:
    """The named entries of β that can grow, if the `separated` constraints are taken as strict."""
    named, matrix = list(constraints.names), constraints.matrix.values
    lines = (matrix @ diags_array(1 / mean_sizes(matrix))).tocsr()
    noise = np.minimum(relative, tol.MOST_NOISE)
    aliased = last_entries(entries(lines, noise, named, check))
    free = entries(lines[~separated], noise, named, check)
    if aliased:
        held = np.linalg.qr(free[aliased].T)[0]
        free -= free @ held @ held.T
    return [named[k] for k in np.flatnonzero(np.linalg.norm(free, axis=1) > 1).tolist()]


def mean_sizes(matrix: Any) -> Floats:
    """Of each column's stored entries in a CSR matrix; 1 if it has none."""
    filled = np.maximum(np.bincount(matrix.indices, minlength=matrix.shape[1]), 1)
    sizes = np.bincount(matrix.indices, np.abs(matrix.data) / filled[matrix.indices], len(filled))
    return np.where(sizes > 0, sizes, 1.0)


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
