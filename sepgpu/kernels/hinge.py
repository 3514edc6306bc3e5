"""The squared hinge loss, Σ cost·max(0, 1 - margin)², for the searches that weigh their lines."""

import numpy as np

from sepgpu.kernels import degree_tolerances as steer
from sepgpu.kernels import tolerances as tol
from sepgpu.kernels.batch import Singles

LINE_SEARCH_STEPS = 5


def step_length(shortfalls: Singles, slopes: Singles, pull: Singles, stiffness: Singles) -> Singles:
    """The t that minimises Σ max(0, shortfall - t·slope)² + 2t·pull + t²·stiffness.

    The sum is over the last axis. Lines with a cost come multiplied by its square root.
    """
    length = np.ones_like(pull)
    for _ in range(LINE_SEARCH_STEPS):
        acting = slopes * (shortfalls > length[..., None] * slopes)
        gain, curvature = np.vecdot(acting, shortfalls), np.vecdot(acting, slopes)
        best = (gain - pull) / (curvature + stiffness + tol.TINY)
        length = np.clip(best, length / 8, length * 4)
    return length


def fading(shortfalls: Singles, progress: float) -> Singles:
    """The square roots of costs that give up on lines which fall far short.

    A line's pull then fades as its shortfall grows, so the loss comes to count the wrong lines in
    place of measuring them. It fades sooner as `progress` runs from 0 to 1.
    """
    reaches = np.log(steer.REACHES)
    reach = np.float32(np.exp(np.interp(progress, [0, steer.SHARPENING, 1], reaches)))
    return np.square(reach / (reach + np.maximum(shortfalls, 0)))
