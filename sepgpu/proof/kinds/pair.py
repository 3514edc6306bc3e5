"""One class against another."""

from collections.abc import Sequence
from itertools import combinations
from typing import Self

from sepgpu.data.dataset import Dataset
from sepgpu.errors import InputError
from sepgpu.proof.problem import Comparison, Names, Problem


class Pair(Problem, frozen=True):
    """The members are the positive class and the negative one."""

    kind = "pair"
    option = "all_pairs"
    help = "Every pair of classes (the default)."

    @classmethod
    def pose(cls, data: Dataset, split: str | None, chosen: Sequence[int]) -> list[Self]:
        if len(chosen) < 2:
            raise InputError("a pair needs two classes: name another --class, or use --one-vs-rest")
        if len(data.classes) == 2:  # the later class is positive, as in logistic regression
            return [cls(split, (1, 0))]
        return [cls(split, pair) for pair in combinations(chosen, 2)]

    def well_formed(self) -> bool:
        return len(self.members) == 2

    def comparisons(self, data: Dataset) -> list[Comparison]:
        positive, negative = self.members
        return [(positive, 1, 0), (negative, 0, 1)]

    def names(self, data: Dataset) -> Names:
        positive, negative = self.members
        return Names(data.classes[positive], data.classes[negative])

    def title(self, data: Dataset) -> str:
        return " vs ".join(data.classes[code] for code in self.members)

    def file_words(self, words: Sequence[str]) -> list[str]:
        return [words[code] for code in self.members]
