"""One class against all the others."""

from collections.abc import Sequence
from typing import Self

from sepgpu.data.dataset import Dataset
from sepgpu.proof.problem import Comparison, Names, Problem


class Rest(Problem, frozen=True):
    """The only member is the positive class."""

    kind = "rest"
    option = "one_vs_rest"
    help = "Each class against all the others."

    @classmethod
    def pose(cls, data: Dataset, split: str | None, chosen: Sequence[int]) -> list[Self]:
        return [cls(split, (code,)) for code in chosen]

    def well_formed(self) -> bool:
        return len(self.members) == 1

    def comparisons(self, data: Dataset) -> list[Comparison]:
        present = data.counts.nonzero()[0].tolist()
        return [(code, 1, 0) if code in self.members else (code, 0, 1) for code in present]

    def only_side(self, data: Dataset) -> int:
        return 0 if data.counts[self.members[0]] else -1

    def names(self, data: Dataset) -> Names:
        return Names(self.labels(data)[self.members[0]])

    def title(self, data: Dataset) -> str:
        return f"{self.names(data).positive} vs the rest"

    def file_words(self, words: Sequence[str]) -> list[str]:
        return [words[self.members[0]], "rest"]
