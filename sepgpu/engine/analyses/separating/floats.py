"""Whether some direction is positive on all of a few sparse lines, in floats."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import diags_array

from sepgpu.data.matrix import Index
from sepgpu.engine.runtime.clock import Clock
from sepgpu.engine.working_set import covering
from sepgpu.kernels.centre import centre
from sepgpu.kernels.peeling import peel, restore
from sepgpu.kernels.subtables import unit_powers
from sepgpu.proof.exact import Floats


def separate(lines: Any, far: float, clock: Clock) -> tuple[Floats | None, Index]:
    """Weights that seem positive on all of a CSR array's lines, or else lines that seem to cancel.

    `far` is as for `centre`.
    """
    units = unit_powers(lines, 0)
    lines = lines @ diags_array(units)
    lines = (diags_array(unit_powers(lines, 1)) @ lines).tocsr()
    left, rounds = peel(lines)
    positions, weights = np.flatnonzero(left), np.zeros(lines.shape[1])
    working = positions[covering(lines[positions])] if len(positions) else positions
    while len(working):
        found = centre(lines[working], far, clock.check)
        if len(found.tied):
            return None, working[found.tied]
        weights, margins = found.direction, lines[positions] @ found.direction
        wrong = positions[np.argsort(margins)[: np.count_nonzero(~(margins > 0))]]
        if np.isin(wrong, working).any():
            return None, working
        if not len(wrong):
            break
        working = np.append(working, wrong[: len(working)])
    weights = restore(lambda some: lines[some], rounds, weights, np.ones(len(weights))) * units
    return weights if np.isfinite(weights).all() else None, positions[:0]
