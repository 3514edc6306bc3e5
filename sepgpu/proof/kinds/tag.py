"""The rows that carry one tag against those that are known not to."""

from collections.abc import Collection, Sequence

from sepgpu.data.dataset import Dataset
from sepgpu.proof.kinds.rest import Rest
from sepgpu.proof.problem import Comparison


class Tag(Rest, frozen=True):
    """The only member is a tag. Each distinct set of tags is a class."""

    tagged = True

    @classmethod
    def labels(cls, data: Dataset) -> Sequence[str]:
        return tuple(data.tags)

    def positive_classes(self, data: Dataset) -> Collection[int]:
        return set(data.tags[self.labels(data)[self.members[0]]])

    def comparisons(self, data: Dataset) -> list[Comparison]:
        unknown = set(data.unknown.get(self.labels(data)[self.members[0]], ()))
        return [own for own in super().comparisons(data) if own[0] not in unknown]

    def only_side(self, data: Dataset) -> int:
        carrying, known = data.tag_counts[self.members[0]], data.known_counts[self.members[0]]
        return (carrying == known) - (carrying == 0)
