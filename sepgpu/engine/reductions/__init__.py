"""Changes that make lines easier to search. Each has an `apply`, and a `lift` that undoes it."""

from typing import Any, Protocol

from numpy.typing import NDArray


class Reduction(Protocol):
    def lift(self, weights: NDArray[Any]) -> NDArray[Any]:
        """From weights on the lines that `apply` gave, weights with the same signs on the old."""
