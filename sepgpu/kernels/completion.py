"""Completing a core that cancels only up to the data's rounding.

A rotation of categorical data has such cores: a few lines that would cancel, but for their last
digits. What they leave over is cancelled in turn by tiny weights on other lines. This is one step
of iterative refinement, for a linear program.
"""

import numpy as np
from numpy.typing import NDArray

from sepgpu.data.matrix import Index

Doubles = NDArray[np.float64]


def missing_lines(lines: Doubles, core: Index, left_over: Doubles) -> Index:
    """Which other `lines`, (m, d), cancel `left_over`, (d,), under positive weights.

    The `core`'s own weights may move either way, so only what lies outside its span counts.
    """
    from scipy.optimize import nnls

    outside = np.linalg.svd(lines[core])[2][len(core) - 1 :]
    others, target = np.setdiff1d(np.arange(len(lines)), core), -outside @ left_over
    if not target.any() or not len(others):
        return core[:0]
    try:
        weights, _ = nnls(outside @ lines[others].T, target / abs(target).max())
    except RuntimeError:  # too many steps
        return core[:0]
    return others[weights > 0]
