"""The rows that carry one tag against those that are known not to."""

from collections.abc import Sequence

import numpy as np

from sepgpu.data.dataset import Dataset
from sepgpu.data.matrix import Index
from sepgpu.proof.kinds.rest import Rest
from sepgpu.proof.problem import Comparison


class Tag(Rest, frozen=True):
    """The only member is a tag. Each distinct set of tags is a class."""

    tagged = True

    @classmethod
    def labels(cls, data: Dataset) -> Sequence[str]:
        return tuple(data.tags)

    def comparisons(self, data: Dataset) -> list[Comparison]:
        return list(zip(*self.comparison_table(data).T.tolist(), strict=True))

    def comparison_table(self, data: Dataset) -> Index:
        tag = self.labels(data)[self.members[0]]
        carried, known = np.zeros(len(data.classes), np.intp), data.counts > 0
        carried[list(data.tags[tag])] = 1
        known[list(data.unknown.get(tag, ()))] = False
        codes = np.flatnonzero(known)
        return np.column_stack([codes, carried[codes], 1 - carried[codes]])

    def only_side(self, data: Dataset) -> int:
        carrying, known = data.tag_counts[self.members[0]], data.known_counts[self.members[0]]
        return (carrying == known) - (carrying == 0)
