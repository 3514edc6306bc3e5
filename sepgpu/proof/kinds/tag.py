"""The rows that carry one tag against those that do not."""

from collections.abc import Collection, Sequence

from sepgpu.data.dataset import Dataset
from sepgpu.proof.kinds.rest import Rest


class Tag(Rest, frozen=True):
    """The only member is a tag. Each distinct set of tags is a class."""

    tagged = True

    @classmethod
    def labels(cls, data: Dataset) -> Sequence[str]:
        return tuple(data.tags)

    def positive_classes(self, data: Dataset) -> Collection[int]:
        return set(data.tags[self.labels(data)[self.members[0]]])
