"""Planes that keep ever further from the rows, in units of each column's uncertainty.

This follows the path of the squared hinge loss under a shrinking ridge, which is heaviest on the
least certain columns. If some plane has margins of 1 that the uncertainty moves by less than 1,
the path ends on one like it.
"""

from collections.abc import Iterator

import numpy as np

from sepgpu.kernels import newton
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.backend import HostArray
from sepgpu.kernels.cpu import CPU

MAX_STEPS = 100
LINE_SEARCH_STEPS = 12  # under a slight ridge, a rough line search stalls at each new line
WHOLE_STEP = 0.5  # after a shorter one, a steady loss is no sign of convergence
NO_CHANGE = 1e-10  # unless it is as steady as this
SHRINK = 0.1  # of the ridge, in a step that still lowers the loss,
LEAP = 1e-3  # and in one that does not
HOPELESS = 0.01  # a bound on any margin, over its uncertainty, at which the search ends
LAST_PENALTY = 0.05  # for an uncertainty of 1 in the margins
RESIDUAL, MOST_GRADIENTS = 1e-3, 500  # for lines too wide for a Gram matrix
LEAST_RIDGE = 1e-14  # for each line: what keeps a Gram matrix definite


def planes(lines: newton.Lines, count: int, uncertainty: HostArray) -> Iterator[HostArray]:
    """For `count` lines with entries of about 1, and the `uncertainty` of each of their columns."""
    weights, shortfalls = np.zeros((1, len(uncertainty))), np.ones((1, count))
    last = np.maximum(LAST_PENALTY * uncertainty**2, LEAST_RIDGE * count)
    ridge, least = np.maximum(last, 1), np.maximum(uncertainty, np.sqrt(LEAST_RIDGE))
    for _ in range(MAX_STEPS):
        step = newton.step(CPU, lines, weights, shortfalls, ridge[None], LINE_SEARCH_STEPS)
        weights, shortfalls = step.weights, 1 - lines.times(step.weights)
        yield weights[0]
        change = abs(step.former_loss - step.loss)
        if step.length < WHOLE_STEP and change > NO_CHANGE * step.loss:
            continue
        steady = change <= tol.STEADY_LOSS * step.loss
        # At a minimum, the shortfalls weigh the lines so that they add up to ridge·w.
        hopeless = np.linalg.norm(ridge * weights / least) < HOPELESS * shortfalls.clip(0).sum()
        if steady and (hopeless or (ridge == last).all()):
            return
        ridge = np.maximum(ridge * (LEAP if steady else SHRINK), last)
