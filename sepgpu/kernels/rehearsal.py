"""Small problems with known answers, which test a GPU as it opens.

They also make it load its libraries and compile most of its kernels, side by side, while the host
is still importing and reading.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sepgpu.kernels import caratheodory, newton
from sepgpu.kernels.backend import Backend, DeviceArray
from sepgpu.kernels.batch import Batch, Spans
from sepgpu.kernels.resident import Resident


def rehearse(gpu: Backend, each: Callable[..., Iterable[Any]] = map) -> None:
    """Raise unless every answer is right. `each` maps over the problems."""

    def is_right(problem: Callable[[Backend], tuple[DeviceArray, Any]]) -> bool:
        with gpu.active():
            found, expected = problem(gpu)
            return np.allclose(found, expected, atol=1e-5)

    if not all(list(each(is_right, (_regression, _core, _step, _margins, _choice)))):
        raise RuntimeError("it solved a small problem wrongly")


def _twice(values: Any, dtype: Any = np.float32) -> Any:
    """A batch of one problem would need kernels of its own."""
    return np.array([values, values], dtype)


def _regression(gpu: Backend) -> tuple[Any, Any]:
    stack, none = gpu.put(_twice([[2, 0], [0, 4], [1, 2]])), gpu.filled(2, 0)
    solve = gpu.cholesky(gpu.gram(stack), none, none)
    return gpu.get(solve(gpu.combine(gpu.put(_twice([1, 1, 1])), stack))), [0.5, 0.25]


def _core(gpu: Backend) -> tuple[Any, Any]:
    """Only the last two lines can cancel."""
    rows = gpu.put(_twice([[0, 1], [1, 1], [2, 1], [1, 0], [1, 0]]))
    signs, weights = _twice([1, 1, 1, 1, -1], float), _twice([0.1, 0.1, 0.1, 1, 1], float)
    return caratheodory.vertices(gpu, rows, signs, weights, lambda: None) > 0, [0, 0, 0, 1, 1]


class _Identity:
    def times(self, weights: DeviceArray) -> DeviceArray:
        return weights

    def solve(self, shortfalls: DeviceArray, weights: DeviceArray, ridge: DeviceArray) -> Any:
        """Twice the step that a ridge of 1 calls for, which the line search must halve."""
        return shortfalls


def _step(gpu: Backend) -> tuple[Any, Any]:
    weights, shortfalls = gpu.put(_twice([0, 0])), gpu.put(_twice([1, 2]))
    step = newton.step(gpu, _Identity(), weights, shortfalls, gpu.filled(2, 1))
    return gpu.get(step.weights), [0.5, 1]


def _margins(gpu: Backend) -> tuple[Any, Any]:
    values = np.array([[1, 0], [2, 0], [4, 0], [8, 0]], np.uint8)
    resident = Resident(gpu, len(values), values.__getitem__, np.zeros(2), np.ones(2))
    spans = Spans(*np.array([[0, 0, 1, 1], [0, 2, 0, 2], [2, 2, 2, 2], [1, -1, 1, -1]]))
    batch = Batch(resident, spans)
    margins = batch.padding() + batch.margins(gpu.put(_twice([-1, 0, 3])))
    return np.hstack([*map(gpu.get, gpu.least_on_sides(margins, batch.splits))]), [1, 1]


def _choice(gpu: Backend) -> tuple[Any, Any]:
    return np.sort(gpu.get(gpu.smallest(gpu.put(_twice([4, 2, 5, -1])), 2))), [1, 3]
