"""Can one linear layer give every row's own class the highest score?"""

from collections.abc import Sequence
from itertools import permutations
from typing import Self

from sepgpu.data.dataset import Dataset
from sepgpu.errors import InputError
from sepgpu.proof.problem import Comparison, Problem

_MOST_NAMED = 8  # classes in a title


class Softmax(Problem, frozen=True):
    """Member k has score k. Only differences of scores matter, so the first may be 0."""

    kind = "softmax"
    option = "softmax"
    help = "Can one linear layer score every row's own class highest?"

    @classmethod
    def pose(cls, data: Dataset, split: str | None, chosen: Sequence[int]) -> list[Self]:
        if len(chosen) < 2:
            raise InputError("a softmax needs two classes or more: name another --class")
        return [cls(split, tuple(chosen))]

    @property
    def planes(self) -> int:
        return len(self.members) - 1

    def comparisons(self, data: Dataset) -> list[Comparison]:
        scores = permutations(range(len(self.members)), 2)
        return [(self.members[own], own, rival) for own, rival in scores]

    def title(self, data: Dataset) -> str:
        count = len(self.members)
        if count == len(data.classes):
            return f"softmax over {count:,} classes"
        labels = [data.classes[code] for code in self.members[:_MOST_NAMED]]
        named = ", ".join([*labels, "…"] if count > _MOST_NAMED else labels)
        return f"softmax over {count:,} of the {len(data.classes):,} classes ({named})"
